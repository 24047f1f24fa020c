// Turns the registers and stack words of a call into a handler's arguments, by the x86-64 System V rules.
import { type Call, type OutType, STREAM_PER_THREAD } from "./call.ts";
import { expect } from "./handles.ts";
import { SCALARS } from "./struct.ts";

const REGISTERS = 6;
const WORD_BYTES = 8;

/** `halves` holds the call's 64-bit words as pairs, and `at` is where the argument's first pair starts. */
type Reader = (halves: Uint32Array, at: number, call: Call) => unknown;

export const wordAt = (halves: Uint32Array, at: number): number => halves[at] + halves[at + 1] * 2 ** 32;

const READERS: Record<string, Reader> = {
  int: (halves, at) => halves[at] | 0,
  uint: (halves, at) => halves[at],
  u8: (halves, at) => halves[at] & 0xff,
  u16: (halves, at) => halves[at] & 0xffff,
  bool: (halves, at) => (halves[at] & 0xff) !== 0,
  size: wordAt,
  ptr: wordAt,
  stream: (halves, at, call) => wordAt(halves, at) || (call.perThread ? STREAM_PER_THREAD : 0),
  u64: (halves, at) => BigInt(halves[at]) | (BigInt(halves[at + 1]) << 32n),
  string: (halves, at, call) => (wordAt(halves, at) ? call.memory.string(wordAt(halves, at)) : undefined),
  dim3: (halves, at) => [halves[at], halves[at + 1], halves[at + 2]],
};

const scratch = new DataView(new ArrayBuffer(WORD_BYTES));

function outputReader(word: string, position: number): Reader {
  const optional = word.endsWith("?");
  const type = word.slice(1, optional ? -1 : undefined) as OutType;
  const encoded = new Uint8Array(scratch.buffer, 0, SCALARS[type].size);
  const complaint = `argument ${position + 1}, which receives the result, is null`;
  return (halves, at, { memory }) => {
    const address = wordAt(halves, at);
    expect(address !== 0 || optional, complaint);
    return (value: number | bigint): void => {
      if (address === 0) return;
      if (type === "u64" || type === "size" || type === "ptr") scratch.setBigUint64(0, BigInt(value), true);
      else SCALARS[type].set(scratch, 0, Number(value));
      memory.write(address, encoded);
    };
  };
}

function describe(word: string, position: number): { bytes: number; read: Reader } {
  if (word.startsWith("&")) return { bytes: WORD_BYTES, read: outputReader(word, position) };
  if (word.startsWith("bytes")) {
    const bytes = Number(word.slice("bytes".length));
    return { bytes, read: (halves, at) => new Uint8Array(halves.buffer, halves.byteOffset + 4 * at, bytes).slice() };
  }
  if (!READERS[word]) throw new Error(`"${word}" is no type of argument`);
  return { bytes: word === "dim3" ? 12 : WORD_BYTES, read: READERS[word] };
}

export interface Parameter {
  /** As the signature has it. */
  readonly type: string;
  /** Among the call's words: six registers, then the stack. */
  readonly word: number;
  readonly read: Reader;
}

export function parseSignature(signature: string): Parameter[] {
  let registers = 0;
  let stackWords = 0;
  return (signature.match(/\S+/g) ?? []).map((type, position) => {
    const { bytes, read } = describe(type, position);
    const words = Math.ceil(bytes / WORD_BYTES);
    const inRegisters = words <= 2 && registers + words <= REGISTERS;
    const word = inRegisters ? registers : REGISTERS + stackWords;
    if (inRegisters) registers += words;
    else stackWords += words;
    return { type, word, read };
  });
}
