// Seeded random instructions: a real opcode, with each other field random or left at a value that LLVM accepts.
import { read, write } from "../../src/isa/encodings/encoding.ts";
import { encodingsOf } from "../../src/isa/encodings/index.ts";
import type { Target } from "../../src/isa/instruction.ts";
import { encodeOpcode } from "../../src/isa/opcodes/encode.ts";
import { assemble, disassemble } from "../../src/isa/opcodes/llvm.ts";
import { listOpcodes } from "../../src/isa/opcodes/table.ts";
import { opcodeSetOf } from "../../src/isa/targets.ts";

export function randomWords(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b9) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state >>> 0;
  };
}

/** Source codes that bring a further dword: DPP8, SDWA, DPP and a literal. */
const EXTENSIONS = [233, 234, 249, 250, 255];

/** LLVM 22's disassembler crashes on these, none of which is a valid instruction. */
function crashesLlvm({ generation }: Target, words: Uint32Array) {
  const reservedSelector = [40, 48, 56].some((start) => read(words, [start, 3]) === 7) || read(words, [43, 2]) === 3;
  if (words[0] >>> 31 === 0) return (words[0] & 511) === 249 && reservedSelector;
  const isLong = words[0] >>> 27 === 0b11010 || words[0] >>> 24 === 0xcc;
  const badCodes = generation === 9 ? [249, 255] : [249];
  if (isLong) return [32, 41, 50].some((start) => badCodes.includes(read(words, [start, 9])));
  return (
    generation === 12 && words[0] >>> 23 === 0b101111101 && read(words, [8, 8]) >= 0x4e && (words[0] & 255) === 255
  );
}

/** The samples that are safe to show LLVM, which goes on to read each later dword as an instruction too. */
function safeForLlvm(target: Target, samples: Uint32Array[]) {
  const nop = 0xbf800000;
  const padded = samples.map((words) => Uint32Array.of(...words, nop, nop));
  return padded.filter((words) => !words.some((_, at) => crashesLlvm(target, words.subarray(at))));
}

/** Finds the rarer samples that crash LLVM by halving, and leaves them out. */
function disassembleAroundCrashes(target: Target, waveSize: 32 | 64, samples: Uint32Array[]) {
  try {
    return disassemble(target, waveSize, samples);
  } catch (error) {
    if (!error.signal) throw error;
    const half = samples.length >> 1;
    const parts = half === 0 ? [] : [samples.slice(0, half), samples.slice(half)];
    return parts.flatMap((part) => disassembleAroundCrashes(target, waveSize, part));
  }
}

export function randomInstructions(target: Target, seed: number, perOpcode: number): Uint32Array[] {
  const random = randomWords(seed);
  const pick = (list) => list[random() % list.length];
  const samples = [];
  for (const encoding of encodingsOf(target)) {
    const opcodes = listOpcodes(opcodeSetOf(target), encoding.name);
    for (const opcode of opcodes) {
      for (let turn = 0; turn < perOpcode; turn++) {
        const base = encodeOpcode(encoding, opcode.number, pick(encoding.probes ?? [{}]));
        const words = Uint32Array.from({ length: 4 }, (_, at) => (at < encoding.dwords ? base[at] : random()));
        const { partner } = encoding;
        for (const [part, { number, slots }] of [[encoding, opcode], ...(partner ? [[partner, pick(opcodes)]] : [])]) {
          const [low, high] = part.opcode;
          write(words, low, number);
          if (high) write(words, high, number >> low[1]);
          for (const { field } of slots) {
            if (field === "vcc" || random() % 4 === 0) continue;
            const extended = /src0/.test(field) && random() % 3 === 0;
            write(words, part.operands[field], extended ? pick(EXTENSIONS) : random() & pick([~0, ~3]));
          }
        }
        // Single bits reach fields whether or not the encoding's description knows of them.
        for (let flips = random() % 4; flips > 0; flips--) words[random() % encoding.dwords] ^= 1 << (random() % 32);
        if (random() % 2) words[encoding.dwords] &= random();
        samples.push(words);
      }
    }
  }
  return samples;
}

/** Bits that LLVM prints for gfx12 although only later processors have them. */
const NOT_DECODED = /\b(nv|scale_offset)\b|^s_\w*prefetch.* -0x/;

/** Random instructions as LLVM lists them, kept where its assembler gives back the same bits. */
export function validInstructions(target: Target, waveSize: 32 | 64, seed: number, perOpcode: number) {
  const samples = safeForLlvm(target, randomInstructions(target, seed, perOpcode));
  const listed = disassembleAroundCrashes(target, waveSize, samples).filter(
    (line) => line && !line.text.includes("/*") && !NOT_DECODED.test(line.text),
  );
  const again = assemble(
    target,
    waveSize,
    listed.map(({ text }) => text),
  );
  return listed.filter(({ words }, at) => String(words) === String(again[at]));
}
