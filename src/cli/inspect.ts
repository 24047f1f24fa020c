import type { Command } from "commander";
import { printable } from "../base/text.ts";
import type { InspectOptions } from "../host/inspect.ts";

export function addInspectCommand(program: Command): void {
  program
    .command("inspect")
    .description("show a kernel's instructions and what hipsan compiles them to")
    .argument("<file>", "a program, a library or a code object, which is not run")
    .argument("[kernel]", "its name; without one, all names are listed")
    .option("--gpu <model>", "the GPU whose code to take (default: the first that the file has)")
    .option("--wasm", "add the WebAssembly")
    .action(async (file: string, kernel: string | undefined, options: InspectOptions) => {
      const { inspect } = await import("../host/inspect.ts");
      // A reader that has had enough, such as `head`, is no failure.
      process.stdout.on("error", () => {});
      process.stdout.write([...inspect(file, kernel, options)].map((line) => `${printable(line)}\n`).join(""));
    });
}
