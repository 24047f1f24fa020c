// Turns host and device addresses into frames. Slow, so it is for findings only; answers are kept.
import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { orElse } from "../base/or-else.ts";
import { hex } from "../base/text.ts";
import { demangle } from "../os/demangle.ts";
import type { Frame } from "../report/finding.ts";
import type { CodeObject } from "./code-object.ts";
import { DeviceLines } from "./device-lines.ts";
import { Elf, type ElfSymbol } from "./elf.ts";
import { importCalledBefore } from "./imported-call.ts";
import { findLineTool, lookUpLines } from "./line-tool.ts";
import { withFile } from "./source.ts";

export interface CodeAddress {
  /** The path of a host program or library, or device code. */
  binary: string | CodeObject;
  /** The ELF virtual address: less the load bias, and for a return address less one, so that it lies in the call. */
  address: number;
  /** For device code, the file that it came from. */
  module?: string;
}

type Binary = CodeAddress["binary"];

/** In bytes, nearest first. */
const LOOK_BACK = Array.from({ length: 64 }, (_, index) => 4 * (index + 1));

/** The file has lost its name before it has contents, so even a killed run leaves nothing behind. */
function withNamelessFile<T>(bytes: Uint8Array, use: (fd: number) => T): T {
  const folder = mkdtempSync(join(tmpdir(), "hipsan-"));
  const fd = openSync(join(folder, "code"), "w+", 0o600);
  rmSync(folder, { recursive: true });
  try {
    writeFileSync(fd, bytes);
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

function inHostBinary<T>(path: string, read: (elf: Elf) => T): T | undefined {
  try {
    return withFile(path, (source) => read(new Elf(source)));
  } catch {
    // A library that was deleted or is damaged costs the report its names, and no more.
    return undefined;
  }
}

function functionsAt(binary: Binary, addresses: number[]): (ElfSymbol | undefined)[] {
  if (typeof binary === "string") return inHostBinary(binary, (elf) => elf.functionsAt(addresses)) ?? [];
  return binary.elf
    .functionsAt(addresses)
    .map((found, index) => found ?? binary.elf.unsizedFunctionAt(addresses[index]));
}

export class Symbolizer {
  readonly #known = new Map<Binary, Map<number, Frame[]>>();
  readonly #entries = new Map<string, string | undefined>();
  readonly #deviceLines = new Map<CodeObject, DeviceLines>();
  #tool?: { path: string | undefined };

  /** The frames of each stack, innermost first, with inlined ones. One call runs the tool once for each binary. */
  symbolize(stacks: CodeAddress[][]): Frame[][] {
    const missing = new Map<Binary, Set<number>>();
    for (const { binary, address } of stacks.flat()) {
      if (!this.#known.get(binary)?.has(address)) missing.set(binary, (missing.get(binary) ?? new Set()).add(address));
    }
    for (const [binary, addresses] of missing) this.#learn(binary, [...addresses]);
    return stacks.map((stack) =>
      stack.flatMap((place, depth) => {
        const frames = this.#framesAt(place);
        return frames.at(-1)?.function ? frames : [...frames, ...this.#entryFrame(place, stack[depth + 1])];
      }),
    );
  }

  /** The function by which a caller entered another host binary, if its call names one. */
  #entryFrame({ binary: module }: CodeAddress, caller?: CodeAddress): Frame[] {
    if (typeof module !== "string" || typeof caller?.binary !== "string" || caller.binary === module) return [];
    const key = `${caller.binary} ${caller.address}`;
    if (!this.#entries.has(key)) {
      this.#entries.set(
        key,
        inHostBinary(caller.binary, (elf) => importCalledBefore(elf, caller.address + 1)),
      );
    }
    const name = this.#entries.get(key);
    return name ? [{ function: demangle(name), module }] : [];
  }

  #framesAt({ binary, address, module = typeof binary === "string" ? binary : undefined }: CodeAddress): Frame[] {
    const frames = this.#known.get(binary)?.get(address) ?? [];
    return frames.map((frame) => (module ? { ...frame, module } : { ...frame }));
  }

  #learn(binary: Binary, addresses: number[]): void {
    const known = this.#known.get(binary) ?? new Map<number, Frame[]>();
    this.#known.set(binary, known);
    const lines = this.#lookUp(binary, addresses);
    this.#borrowLines(binary, addresses, lines);
    const hasLine = (index: number): boolean => lines[index]?.some((frame) => frame.line) ?? false;
    const symbols = addresses.every((_, index) => hasLine(index)) ? [] : functionsAt(binary, addresses);
    addresses.forEach((address, index) => {
      const symbol = symbols[index];
      const offset = hex(address - (symbol?.address ?? 0));
      const frame: Frame = symbol ? { function: demangle(symbol.name), offset } : { offset };
      // A bare name is the symbol table's guess, which the tools make even without debug information.
      const file = lines[index]?.at(-1)?.file;
      if (file?.includes("/")) frame.file = file;
      known.set(address, hasLine(index) ? lines[index] : [frame]);
    });
  }

  /** Where the compiler has merged the code of several lines, it records none. The code just before is the best guide. */
  #borrowLines(binary: Binary, addresses: number[], lines: Frame[][]): void {
    const lacking = lines.flatMap((frames, index) => (frames.some(({ file, line }) => file && !line) ? index : []));
    if (lacking.length === 0) return;
    const before = (index: number): number[] => LOOK_BACK.map((distance) => Math.max(0, addresses[index] - distance));
    const earlier = this.#lookUp(binary, lacking.flatMap(before));
    for (const index of lacking) {
      const candidates = earlier.splice(0, LOOK_BACK.length);
      lines[index] = lines[index].map((frame, depth, frames) => {
        if (frame.line) return frame;
        const inFunction = candidates
          .map((other) => other.at(depth - frames.length))
          .filter((other) => other?.line && other.function === frame.function);
        const near = inFunction.find((other) => other?.file === frame.file) ?? inFunction[0];
        return near ? { function: near.function, file: near.file, line: near.line, approximate: true } : frame;
      });
    }
  }

  #lookUp(binary: Binary, addresses: number[]): Frame[][] {
    this.#tool ??= { path: findLineTool() };
    const tool = this.#tool.path;
    if (!tool) return [];
    if (typeof binary === "string") return lookUpLines(tool, binary, addresses);
    if (!binary.elf.section(".debug_line")) return [];
    const runTool = (asked: number[]) => withNamelessFile(binary.bytes, (fd) => lookUpLines(tool, fd, asked));
    const lines = this.#deviceLines.get(binary) ?? new DeviceLines(runTool);
    this.#deviceLines.set(binary, lines);
    // A temporary folder that is missing, full or read-only costs the report its lines, and no more.
    return orElse([], () => lines.at(addresses));
  }
}
