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

export type Code = number | Scope | Label | Uint8Array | readonly Code[];

export function unsigned(value: number): Code {
  if (value < 0x80) return value;
  if (value < 0x4000) return [(value & 0x7f) | 0x80, value >> 7];
  const bytes: number[] = [];
  let rest = value;
  for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) bytes.push((rest % 0x80) | 0x80);
  bytes.push(rest);
  return bytes;
}

export function signed(value: number | bigint): Code {
  if (typeof value === "number" && value >= -64 && value < 64) return value & 0x7f;
  const bytes: number[] = [];
  for (let rest = value; ; ) {
    const low = typeof rest === "bigint" ? Number(rest & 0x7fn) : rest & 0x7f;
    rest = typeof rest === "bigint" ? rest >> 7n : Math.floor(rest / 0x80);
    if (Number(rest) === (low & 0x40 ? -1 : 0)) return [...bytes, low];
    bytes.push(low | 0x80);
  }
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

export class ByteWriter {
  private buffer = new Uint8Array(1024);
  private readonly open: Label[] = [];
  length = 0;

  write(code: Code): this {
    if (typeof code === "number") {
      if (this.length === this.buffer.length) this.reserve(1);
      this.buffer[this.length++] = code;
    } else if (Array.isArray(code)) {
      for (let i = 0; i < code.length; i++) {
        const part = code[i];
        if (typeof part === "number" && this.length < this.buffer.length) this.buffer[this.length++] = part;
        else this.write(part);
      }
    } else if (code instanceof Uint8Array) {
      this.reserve(code.length);
      this.buffer.set(code, this.length);
      this.length += code.length;
    } else if (code instanceof Scope) {
      this.open.push(code.label);
      this.write(code.opcode).write(code.result).write(code.body).write(END);
      this.open.pop();
    } else {
      const index = this.open.lastIndexOf(code);
      if (index < 0) throw new Error("a branch lies outside its label");
      this.write(unsigned(this.open.length - 1 - index));
    }
    return this;
  }

  /** Appends another writer's bytes after their length. */
  writeSized(content: ByteWriter): this {
    return this.write([unsigned(content.length), content.bytes()]);
  }

  bytes(): Uint8Array<ArrayBuffer> {
    return this.buffer.subarray(0, this.length);
  }

  private reserve(extra: number): void {
    if (this.length + extra <= this.buffer.length) return;
    const larger = new Uint8Array(2 * (this.length + extra));
    larger.set(this.buffer);
    this.buffer = larger;
  }
}

const flattener = new ByteWriter();

/** The bytes of code that branches to no label outside it. Trees that live long keep the garbage collector busy. */
export function flattened(code: Code): Code {
  flattener.length = 0;
  return flattener.write(code).bytes().slice();
}
