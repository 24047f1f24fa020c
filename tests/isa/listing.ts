import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { embeddedBundles } from "../../src/code/bundle.ts";
import type { CodeObject } from "../../src/code/code-object.ts";
import { Elf } from "../../src/code/elf.ts";
import { openFile } from "../../src/code/source.ts";
import { parseListingLine, targetOptions } from "../../src/isa/opcodes/llvm.ts";
import { targetNamed } from "../../src/isa/targets.ts";
import { disagreement } from "./agreement.ts";

export const LIBRARIES = "/usr/lib/x86_64-linux-gnu";

/** The first code object for the processor in each bundle of a program or library. */
export function* codeObjectsIn(path: string, processor: string): Generator<CodeObject> {
  const file = openFile(path);
  try {
    for (const bundle of embeddedBundles(new Elf(file))) {
      const entry = bundle.entries.find(({ target }) => target.processor === processor);
      if (entry) yield entry.load();
    }
  } finally {
    file.close();
  }
}

/** Holds the decoder against llvm-objdump on every instruction of a program or library. */
export async function compareWithObjdump(path: string, processor: string) {
  const target = targetNamed(processor);
  const waveSize = target.generation >= 10 ? 32 : 64;
  const folder = mkdtempSync(join(tmpdir(), "hipsan-listing-"));
  const result = { instructions: 0, disagreements: [] as string[] };
  try {
    for (const { bytes } of codeObjectsIn(path, processor)) {
      const file = join(folder, "code.o");
      writeFileSync(file, bytes);
      // The same bytes always decode alike.
      const seen = new Set<string>();
      const objdump = spawn("llvm-objdump-22", ["-d", ...targetOptions(target, waveSize), file]);
      const status = new Promise((resolve) => objdump.on("close", resolve));
      for await (const line of createInterface(objdump.stdout)) {
        const listed = parseListingLine(line);
        if (!listed) continue;
        result.instructions++;
        const key = String(listed.words);
        if (seen.has(key)) continue;
        seen.add(key);
        const problem = disagreement(target, waveSize, listed);
        if (problem && result.disagreements.length < 20) result.disagreements.push(problem);
      }
      if ((await status) !== 0) throw new Error(`llvm-objdump-22 failed on ${path}`);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  return result;
}
