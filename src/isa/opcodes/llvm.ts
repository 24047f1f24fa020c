// LLVM's disassembler as an oracle, for the generator of the opcode table and for tests. Not part of the product.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Target } from "../instruction.ts";

export interface Listed {
  address: number;
  words: number[];
  /** The whole instruction, such as "v_mov_b32_e32 v0, s1". */
  text: string;
}

export interface Printed {
  mnemonic: string;
  operands: string[];
  modifiers: string[];
}

export function targetOptions(target: Target, waveSize: 32 | 64): string[] {
  const features = [`+wavefrontsize${waveSize}`, ...(target.generation >= 11 ? ["+real-true16"] : [])];
  return [`--mcpu=${target.name}`, `--mattr=${features.join(",")}`];
}

/** Undefined for a line of the listing that is no instruction. */
export function parseListingLine(line: string): Listed | undefined {
  const comment = line.lastIndexOf("// ");
  if (line[0] !== "\t" || comment < 0 || line[1] === "." || line[1] === "<") return undefined;
  const [address, ...words] = line.slice(comment + 3).match(/^[0-9A-F]+|(?<= )[0-9A-F]{8}\b/g) ?? [];
  return {
    address: Number.parseInt(address ?? "", 16),
    words: words.map((word) => Number.parseInt(word, 16)),
    text: line.slice(1, comment).trim(),
  };
}

/** What LLVM makes of the start of each group of dwords. */
export function disassemble(target: Target, waveSize: 32 | 64, samples: Uint32Array[]): (Listed | undefined)[] {
  const folder = mkdtempSync(join(tmpdir(), "hipsan-llvm-"));
  try {
    const object = join(folder, "samples.o");
    const input = samples.map((words, at) => `p${at}: .long ${words.join(",")}\n`).join("");
    const args = ["-triple=amdgcn-amd-amdhsa", `-mcpu=${target.name}`, "-filetype=obj", "-o", object];
    execFileSync("llvm-mc-22", args, { input });
    const options = { encoding: "utf8", maxBuffer: 2 ** 29, stdio: "pipe" } as const;
    const listing = execFileSync("llvm-objdump-22", ["-d", "-z", ...targetOptions(target, waveSize), object], options);
    const results = new Array<Listed | undefined>(samples.length).fill(undefined);
    for (const [, at, line] of listing.matchAll(/<p(\d+)>:\n(.*)/g)) results[Number(at)] = parseListingLine(line);
    return results;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The dwords of each line of assembly, or undefined where LLVM refuses it. */
export function assemble(target: Target, waveSize: 32 | 64, lines: string[]): (number[] | undefined)[] {
  const input = lines.map((line, at) => `p${at}:\n${line}\n`).join("");
  const args = ["-triple=amdgcn-amd-amdhsa", "-show-encoding", ...targetOptions(target, waveSize)];
  const { stdout, error, signal } = spawnSync("llvm-mc-22", args, { input, encoding: "utf8", maxBuffer: 2 ** 29 });
  if (error || signal) throw error ?? new Error(`llvm-mc-22 ended with ${signal}`);
  const results = new Array<number[] | undefined>(lines.length).fill(undefined);
  for (const [, at, bytes] of stdout.matchAll(/^p(\d+):\n.*; encoding: \[(.*)\]/gm)) {
    results[Number(at)] = [...new Uint32Array(Uint8Array.from(bytes.split(","), Number).buffer)];
  }
  return results;
}

/** Splits one operation's text. The mnemonic loses its encoding suffix. */
export function parseOperation(text: string): Printed {
  const [first, ...tokens] = text.replace(/\/\*.*?\*\//g, "").match(/(?:[^\s([]|\([^)]*\)|\[[^\]]*\])+/g) ?? [""];
  const mnemonic = first.replace(/(_e32|_e64)?(_sdwa|_dpp)?$/, "");
  const commas = tokens.findLastIndex((token) => token.endsWith(",")) + 1;
  const isOperand = (token: string): boolean => !/^(\w+:|gds|glc|slc|dlc|scc|nt|sc[01]|lds|clamp)/.test(token);
  const count = commas + Number(commas < tokens.length && isOperand(tokens[commas]));
  const operands = tokens.slice(0, count).map((token) => token.replace(/,$/, ""));
  return { mnemonic, operands, modifiers: tokens.slice(count) };
}
