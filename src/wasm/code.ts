// WebAssembly code as trees: an instruction is its operands followed by its own bytes. Branches name their label,
// and depths are worked out when the tree is written.

export const I32 = 0x7f;
export const I64 = 0x7e;
export const F32 = 0x7d;
export const F64 = 0x7c;
export const V128 = 0x7b;
export type WasmType = typeof I32 | typeof I64 | typeof F32 | typeof F64 | typeof V128;

const NO_RESULT = 0x40;
const END = 0x0b;

export class Label {}

class Scope {
  constructor(
    readonly opcode: number,
    readonly result: number,
    readonly label: Label,
    readonly body: Code,
  ) {}
}

class Sized {
  constructor(readonly content: Code) {}
}

const SIZE_BYTES = 4;

/** The content after its length. */
export const sized = (content: Code): Code => new Sized(content);

/** A number is a byte, or up to three from its lowest on, with how many follow the first in its fourth. */
export type Code = number | Scope | Sized | Label | Uint8Array | readonly Code[];

const ONE_MORE = 1 << 24;
const CONTINUED_THRICE = 0x808080;

/** The low 21 bits in three groups of seven. */
const threeGroups = (value: number): number =>
  2 * ONE_MORE + ((value & 0x7f) | ((value & 0x3f80) << 1) | ((value & 0x1fc000) << 2));
const twoGroups = (value: number): number => ONE_MORE + ((value & 0x7f) | 0x80 | ((value & 0x3f80) << 1));

export function unsigned(value: number): Code {
  if (value < 0x80) return value;
  if (value < 0x4000) return twoGroups(value);
  if (value < 0x200000) return threeGroups(value) | 0x8080;
  return [threeGroups(value) | CONTINUED_THRICE, unsigned(Math.floor(value / 0x200000))];
}

export function signed(value: number | bigint): Code {
  if (typeof value === "bigint") {
    if (BigInt.asIntN(32, value) === value) return signed(Number(value));
    return [threeGroups(Number(value & 0x1fffffn)) | CONTINUED_THRICE, signed(value >> 21n)];
  }
  if (value >= -0x40 && value < 0x40) return value & 0x7f;
  if (value >= -0x2000 && value < 0x2000) return twoGroups(value);
  if (value >= -0x100000 && value < 0x100000) return threeGroups(value) | 0x8080;
  return [threeGroups(value) | CONTINUED_THRICE, signed(Math.floor(value / 0x200000))];
}

/** Spares an array where both fit in one number. */
export function joinBytes(first: number, rest: Code): Code {
  if (typeof rest !== "number" || rest >= 2 * ONE_MORE) return [first, rest];
  return (rest & ONE_MORE) + ONE_MORE + (first | ((rest & 0xffff) << 8));
}

/** A branch to `label` leaves the block. */
export const labelled = (label: Label, body: Code, result?: WasmType): Code =>
  new Scope(0x02, result ?? NO_RESULT, label, body);

export function block(body: (exit: Label) => Code, result?: WasmType): Code {
  const exit = new Label();
  return labelled(exit, body(exit), result);
}

/** A branch to `again` repeats the body; falling off its end leaves the loop. */
export function loop(body: (again: Label) => Code): Code {
  const again = new Label();
  return new Scope(0x03, NO_RESULT, again, body(again));
}

export const when = (condition: Code, then: Code, otherwise?: Code, result?: WasmType): Code => [
  condition,
  new Scope(0x04, result ?? NO_RESULT, new Label(), otherwise === undefined ? then : [then, 0x05, otherwise]),
];

export const br = (label: Label): Code => [0x0c, label];
export const brIf = (label: Label, condition: Code): Code => [condition, 0x0d, label];
export const brTable = (index: Code, labels: Label[], fallback: Label): Code => [
  index,
  0x0e,
  unsigned(labels.length),
  labels,
  fallback,
];
export const ret = (value: Code = []): Code => [value, 0x0f];
export const drop = (value: Code): Code => [value, 0x1a];
export const unreachable: Code = 0x00;
/** Evaluates both choices. */
export const select = (condition: Code, ifTrue: Code, ifFalse: Code): Code => [ifTrue, ifFalse, condition, 0x1b];

// One buffer serves all writing, since an array of bytes takes longer to make than to fill.
let buffer = new Uint8Array(2 ** 20);
const openLabels: Label[] = [];

/** Returns where it has ended. What lies past the buffer's end is lost. */
function writeAll(parts: readonly Code[], start: number): number {
  let at = start;
  for (let index = 0; index < parts.length; index++) {
    const part = parts[index];
    if (typeof part === "number") {
      buffer[at++] = part;
      if (part < ONE_MORE) continue;
      buffer[at++] = part >> 8;
      if (part >= 2 * ONE_MORE) buffer[at++] = part >> 16;
    } else at = Array.isArray(part) ? writeAll(part, at) : writeObject(part, at);
  }
  return at;
}

function writeObject(code: Scope | Sized | Label | Uint8Array, at: number): number {
  if (code instanceof Scope) {
    openLabels.push(code.label);
    const end = writeAll([code.opcode, code.result, code.body, END], at);
    openLabels.pop();
    return end;
  }
  if (code instanceof Sized) {
    const end = writeAll([code.content], at + SIZE_BYTES);
    const size = end - at - SIZE_BYTES;
    writeAll([threeGroups(size) | CONTINUED_THRICE, size >> 21], at);
    return end;
  }
  if (code instanceof Uint8Array) {
    if (at + code.length <= buffer.length) buffer.set(code, at);
    return at + code.length;
  }
  const index = openLabels.lastIndexOf(code);
  if (index < 0) throw new Error("a branch lies outside its label");
  return writeAll([unsigned(openLabels.length - 1 - index)], at);
}

/** The bytes of code that branches to no label outside it. Trees that live long keep the garbage collector busy. */
export function flattened(code: Code): Uint8Array<ArrayBuffer> {
  openLabels.length = 0;
  const length = writeAll([code], 0);
  if (length <= buffer.length) return buffer.slice(0, length);
  buffer = new Uint8Array(2 * length);
  return flattened(code);
}
