// The MessagePack note that describes a code object's kernels. A library has thousands and a program launches few, so
// the list is only stepped over, and a kernel is decoded when it is asked for.
import { decode } from "@msgpack/msgpack";
import { FormatError } from "./source.ts";

export interface KernelArgument {
  /** LLVM's `.value_kind`, such as "by_value", "global_buffer" or "hidden_block_count_x". */
  kind: string;
  offset: number;
  size: number;
}

export interface KernelMetadata {
  /** Mangled. */
  name: string;
  /** The kernel descriptor's symbol. */
  symbol: string;
  /** The explicit arguments in order, then the hidden ones. */
  args: KernelArgument[];
  kernargBytes: number;
  ldsBytes: number;
  privateBytes: number;
  usesDynamicStack: boolean;
  maxGroupSize: number;
  /** It was compiled for grids that its blocks divide evenly. */
  needsWholeGroups: boolean;
  waveSize: number;
  sgprs: number;
  vgprs: number;
}

const MAX_KERNARG_BYTES = 1 << 20;

const damaged = (why: string): FormatError => new FormatError(`the code object's metadata is damaged: ${why}`);

/** The bytes that follow each tag from 0xc0 to 0xdf: a value, or the length or count of what comes after. */
const OPERAND_BYTES = [0, 0, 0, 0, 1, 2, 4, 1, 2, 4, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 2, 3, 5, 9, 17, 1, 2, 4, 2, 4, 2, 4];

class Cursor {
  at = 0;
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** Steps over a scalar, or into a map or array. Returns how many values are nested directly in it. */
  enter(): number {
    const tag = this.#bytes[this.#advance(1)];
    if (tag < 0x80 || tag >= 0xe0) return 0;
    if (tag < 0x90) return (tag & 15) * 2;
    if (tag < 0xa0) return tag & 15;
    if (tag < 0xc0) {
      this.#advance(tag & 31);
      return 0;
    }
    const size = OPERAND_BYTES[tag - 0xc0];
    const operand = this.#advance(size);
    if (tag < 0xc4 || (tag > 0xc9 && tag < 0xd9)) return 0;
    const count = this.#bytes.readUIntBE(operand, size);
    if (tag >= 0xdc) return tag >= 0xde ? count * 2 : count;
    const hasTypeByte = tag >= 0xc7 && tag <= 0xc9;
    this.#advance(hasTypeByte ? count + 1 : count);
    return 0;
  }

  /** Steps over one whole value, and returns its bytes. */
  take(): Buffer {
    const start = this.at;
    for (let pending = 1; pending > 0; pending--) pending += this.enter();
    return this.#bytes.subarray(start, this.at);
  }

  #advance(count: number): number {
    if (this.at + count > this.#bytes.length) throw damaged("it ends in the middle of a value");
    this.at += count;
    return this.at - count;
  }
}

function decodeValue(bytes: Buffer): unknown {
  try {
    return decode(bytes);
  } catch (error) {
    throw damaged((error as Error).message);
  }
}

/** A cursor at the value of a key in an encoded map, if that has one. */
function seek(map: Buffer, key: string): Cursor | undefined {
  const cursor = new Cursor(map);
  for (let fields = cursor.enter() / 2; fields > 0; fields--) {
    if (decodeValue(cursor.take()) === key) return cursor;
    cursor.take();
  }
  return undefined;
}

/** The elements of one of the note's lists. */
function* encodedList(note: Buffer, key: string): Generator<Buffer> {
  const cursor = seek(note, key);
  if (!cursor) return;
  for (let count = cursor.enter(); count > 0; count--) yield cursor.take();
}

function field(map: unknown, key: string): unknown {
  return (map as Record<string, unknown> | null)?.[key];
}

function count(map: unknown, key: string, fallback?: number): number {
  const value = field(map, key) ?? fallback;
  if (typeof value !== "number" || !Number.isSafeInteger(value) || value < 0) throw damaged(`${key} is not a count`);
  return value;
}

function text(map: unknown, key: string): string {
  const value = field(map, key);
  if (typeof value !== "string") throw damaged(`${key} is not a string`);
  return value;
}

function decodeKernel(bytes: Buffer): KernelMetadata {
  const kernel = decodeValue(bytes);
  const kernargBytes = count(kernel, ".kernarg_segment_size");
  if (kernargBytes > MAX_KERNARG_BYTES) throw damaged(`${kernargBytes} bytes of arguments pass the limit of 1 MiB`);
  const listed = field(kernel, ".args") ?? [];
  if (!Array.isArray(listed)) throw damaged(".args is not a list");
  const args = listed.map((arg) => ({
    kind: text(arg, ".value_kind"),
    offset: count(arg, ".offset"),
    size: count(arg, ".size"),
  }));
  if (args.some((arg) => arg.offset + arg.size > kernargBytes)) throw damaged("an argument lies outside its segment");
  return {
    name: text(kernel, ".name"),
    symbol: text(kernel, ".symbol"),
    args,
    kernargBytes,
    ldsBytes: count(kernel, ".group_segment_fixed_size"),
    privateBytes: count(kernel, ".private_segment_fixed_size"),
    usesDynamicStack: Boolean(field(kernel, ".uses_dynamic_stack")),
    maxGroupSize: count(kernel, ".max_flat_workgroup_size", 1024),
    needsWholeGroups: Boolean(field(kernel, ".uniform_work_group_size")),
    waveSize: count(kernel, ".wavefront_size"),
    sgprs: count(kernel, ".sgpr_count", 0),
    vgprs: count(kernel, ".vgpr_count", 0),
  };
}

export class Metadata {
  /** A code object that was linked from several has a note for each. */
  readonly #notes: Buffer[];
  #kernels?: Buffer[];

  constructor(notes: Buffer[]) {
    this.#notes = notes;
  }

  /** The formats of buffered printf by their hashes. Each is listed as "0:0:HASH,FORMAT". */
  printfFormats(): Map<bigint, Buffer> {
    const formats = new Map<bigint, Buffer>();
    for (const bytes of this.#notes.flatMap((note) => [...encodedList(note, "amdhsa.printf")])) {
      // Not decoded, because a format need not be UTF-8.
      const [start, hash] = /0:0:([0-9a-f]{1,16}),/i.exec(bytes.toString("latin1")) ?? [];
      if (start) formats.set(BigInt(`0x${hash}`), bytes.subarray(bytes.indexOf(start) + start.length));
    }
    return formats;
  }

  /** Of the kernels. */
  get names(): string[] {
    return this.#encodedKernels
      .flatMap((kernel) => seek(kernel, ".name")?.take() ?? [])
      .map(decodeValue)
      .map(String);
  }

  find(name: string): KernelMetadata | undefined {
    const needle = Buffer.from(name);
    // A library asks each of its modules in turn.
    if (!this.#kernels && !this.#notes.some((note) => note.includes(needle))) return undefined;
    for (const bytes of this.#encodedKernels) {
      if (!bytes.includes(needle)) continue;
      const kernel = decodeKernel(bytes);
      if (kernel.name === name) return kernel;
    }
    return undefined;
  }

  get #encodedKernels(): Buffer[] {
    this.#kernels ??= this.#notes.flatMap((note) => [...encodedList(note, "amdhsa.kernels")]);
    return this.#kernels;
  }
}
