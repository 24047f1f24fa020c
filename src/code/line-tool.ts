// Asks llvm-symbolizer or addr2line for source lines.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join, normalize } from "node:path";
import { orElse } from "../base/or-else.ts";
import { hex } from "../base/text.ts";
import { inRocm, pathFolders } from "../os/executables.ts";
import type { Frame } from "../report/finding.ts";

const TIME_LIMIT_MS = 120_000;

/** The newest llvm-symbolizer, which reads the most forms of debug information, or else addr2line. */
export function findLineTool(): string | undefined {
  if (process.env.HIPSAN_SYMBOLIZER !== undefined) return process.env.HIPSAN_SYMBOLIZER || undefined;
  const rocm = inRocm("llvm/bin");
  let best: { path?: string; rank: number } = { rank: 0 };
  for (const folder of new Set([rocm, ...pathFolders()])) {
    for (const name of orElse([], () => readdirSync(folder))) {
      const match = /^llvm-symbolizer(?:-(\d+))?$/.exec(name);
      const rank = match ? Number(match[1] ?? (folder === rocm ? 1000 : 2)) : Number(name === "addr2line");
      if (rank > best.rank) best = { path: join(folder, name), rank };
    }
  }
  return best.path;
}

function parseFrame(name: string, place: string): Frame {
  const frame: Frame = name === "??" ? {} : { function: name };
  const [, file, line, column] = /^(.+?):(\d+|\?)(?::(\d+))?(?: \(discriminator \d+\))?$/.exec(place) ?? [];
  if (!file || file === "??") return frame;
  frame.file = normalize(file);
  if (Number(line) > 0) frame.line = Number(line);
  if (Number(column) > 0) frame.column = Number(column);
  return frame;
}

/** Each address's frames, innermost first; none where the tool failed. `binary` is a path or an open descriptor. */
export function lookUpLines(tool: string, binary: string | number, addresses: number[]): Frame[][] {
  const isOpen = typeof binary === "number";
  const { stdout } = spawnSync(tool, ["-a", "-f", "-i", "-C", "-e", isOpen ? "/proc/self/fd/3" : binary], {
    input: addresses.map((address) => `${hex(address)}\n`).join(""),
    stdio: ["pipe", "pipe", "ignore", isOpen ? binary : "ignore"],
    // With a debuginfod server set, the tools would go to the network for each system library.
    env: { ...process.env, DEBUGINFOD_URLS: "", LLVM_SYMBOLIZER_OPTS: "", LC_ALL: "C" },
    encoding: "utf8",
    maxBuffer: 1 << 28,
    timeout: TIME_LIMIT_MS,
  });
  const answers = (stdout ?? "").split(/^0x[0-9a-f]+\n/m).slice(1);
  return addresses.map((_, index) => {
    const lines = (answers[index] ?? "").split("\n").filter((line) => line !== "");
    return Array.from({ length: lines.length >> 1 }, (_, at) => parseFrame(lines[2 * at], lines[2 * at + 1]));
  });
}
