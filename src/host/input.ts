// Gives every schedule of a search the same standard input.
import type { ChildProcess } from "node:child_process";
import { closeSync, createReadStream, fstatSync, openSync } from "node:fs";
import type { Readable, Writable } from "node:stream";

export class RepeatedInput {
  private readonly kind: "file" | "stream" | "device";
  private readonly history: Buffer[] = [];
  private source: Readable | undefined;

  constructor(private readonly descriptor: number) {
    const status = fstatSync(descriptor);
    this.kind = status.isFile() ? "file" : status.isFIFO() || status.isSocket() ? "stream" : "device";
  }

  /** A terminal is not repeated: each schedule reads on. */
  feed(start: (input: number | "pipe") => ChildProcess): ChildProcess {
    if (this.kind === "device") return start(this.descriptor);
    const file = this.kind === "file" ? openSync(`/proc/self/fd/${this.descriptor}`, "r") : undefined;
    const child = start(file ?? "pipe");
    if (file !== undefined) closeSync(file);
    if (child.stdin) this.replay(child.stdin);
    return child;
  }

  close(): void {
    this.source?.destroy();
  }

  private replay(pipe: Writable): void {
    pipe.on("error", () => {});
    for (const chunk of this.history) pipe.write(chunk);
    this.source ??= this.open().on("data", (chunk: Buffer) => this.history.push(chunk));
    this.source.pipe(pipe);
  }

  private open(): Readable {
    return this.descriptor === 0 ? process.stdin : createReadStream("", { fd: this.descriptor, autoClose: false });
  }
}
