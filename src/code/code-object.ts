// A linked AMDGPU ELF file: its kernels, its variables, and the image that it becomes in device memory.
import { moveBytes } from "../os/libc.ts";
import { Elf, type ElfSymbol, type Relocation } from "./elf.ts";
import { type KernelMetadata, Metadata } from "./metadata.ts";
import { DESCRIPTOR_SUFFIX, isInImage, type Outline, outlineOf } from "./outline.ts";
import { asBuffer, bufferSource, FormatError, readExactly } from "./source.ts";

const NT_AMDGPU_METADATA = 32;
const DESCRIPTOR_BYTES = 64;

const R_AMDGPU_NONE = 0;
const R_AMDGPU_ABS32_LO = 1;
const R_AMDGPU_ABS32_HI = 2;
const R_AMDGPU_ABS64 = 3;
const R_AMDGPU_ABS32 = 6;
const R_AMDGPU_RELATIVE64 = 13;

export interface Kernel extends KernelMetadata {
  /** The virtual address of its kernel descriptor. */
  descriptor: number;
}

/** Enough to load a code object, and to say that it lacks a kernel. It survives JSON. */
export interface Index {
  outline: Outline;
  kernels: string[];
}

/** A code object whose bytes are read only once more than its index is needed. Equal ids stand for equal bytes. */
export interface Shelved {
  id: string;
  index: Index;
  read(): Uint8Array;
}

interface Contents {
  bytes: Uint8Array;
  elf: Elf;
  metadata: Metadata;
}

function contentsOf(bytes: Uint8Array): Contents {
  const elf = new Elf(bufferSource(bytes));
  const notes = elf.notes.filter(({ owner, type }) => owner === "AMDGPU" && type === NT_AMDGPU_METADATA);
  return { bytes, elf, metadata: new Metadata(notes.map(({ data }) => data)) };
}

export class CodeObject {
  readonly outline: Outline;
  readonly #shelved?: Shelved;
  readonly #kernels = new Map<string, Kernel>();
  #opened?: Contents;
  #printfFormats?: Map<bigint, Buffer>;
  #symbols?: Map<string, ElfSymbol>;

  constructor(code: Uint8Array | Shelved) {
    if (code instanceof Uint8Array) this.#opened = contentsOf(code);
    else this.#shelved = code;
    this.outline = this.#shelved?.index.outline ?? outlineOf(this.elf);
  }

  get bytes(): Uint8Array {
    return this.#contents.bytes;
  }

  get elf(): Elf {
    return this.#contents.elf;
  }

  get index(): Index {
    return { outline: this.outline, kernels: this.#contents.metadata.names };
  }

  /** False for the same code in bundles whose bytes differ, if either is shelved. */
  equals(other: CodeObject): boolean {
    if (this.#shelved || other.#shelved) return this.#shelved?.id === other.#shelved?.id;
    return this === other || Buffer.compare(this.bytes, other.bytes) === 0;
  }

  /** Mangled. */
  get kernelNames(): string[] {
    const descriptors = this.elf.dynamicSymbols.filter(({ name }) => name.endsWith(DESCRIPTOR_SUFFIX));
    return descriptors.map(({ name }) => name.slice(0, -DESCRIPTOR_SUFFIX.length));
  }

  get printfFormats(): Map<bigint, Buffer> {
    this.#printfFormats ??= this.#contents.metadata.printfFormats();
    return this.#printfFormats;
  }

  /** An exported variable or function. */
  symbol(name: string): ElfSymbol | undefined {
    this.#symbols ??= new Map(this.elf.dynamicSymbols.map((symbol) => [symbol.name, symbol]));
    const symbol = this.#symbols.get(name);
    return symbol && isInImage(symbol, this.outline.imageSize) ? symbol : undefined;
  }

  kernel(name: string): Kernel | undefined {
    const known = this.#kernels.get(name);
    if (known) return known;
    if (this.#shelved?.index.kernels.includes(name) === false) return undefined;
    const metadata = this.#contents.metadata.find(name);
    if (!metadata) return undefined;
    const descriptor = this.symbol(metadata.symbol)?.address;
    if (descriptor === undefined || descriptor + DESCRIPTOR_BYTES > this.outline.imageSize) {
      throw new FormatError(`the code object is damaged: the kernel ${name} has no descriptor`);
    }
    const kernel = { ...metadata, descriptor };
    this.#kernels.set(name, kernel);
    return kernel;
  }

  /** Fills `image`, `imageSize` zeroed bytes, for a device that sees virtual address 0 at `base`. */
  loadInto(image: Uint8Array, base: number): void {
    for (const { offset, fileSize, address } of this.outline.segments) {
      const segment = readExactly(this.elf.source, offset, fileSize, "the end of a code object's segment");
      moveBytes(image.subarray(address, address + fileSize), segment);
    }
    const bytes = asBuffer(image);
    for (const relocation of this.elf.dynamicRelocations) this.#relocate(bytes, BigInt(base), relocation);
  }

  get #contents(): Contents {
    this.#opened ??= contentsOf((this.#shelved as Shelved).read());
    return this.#opened;
  }

  #relocate(image: Buffer, base: bigint, { type, address, symbol, addend }: Relocation): void {
    if (type === R_AMDGPU_NONE) return;
    const wide = type === R_AMDGPU_RELATIVE64 || type === R_AMDGPU_ABS64;
    if (!wide && type !== R_AMDGPU_ABS32 && type !== R_AMDGPU_ABS32_LO && type !== R_AMDGPU_ABS32_HI) {
      throw new FormatError(`the code object has a relocation of type ${type}, which hipsan does not apply`);
    }
    if (address + (wide ? 8 : 4) > this.outline.imageSize) {
      throw new FormatError("the code object is damaged: a relocation lies outside its segments");
    }
    const value = (type === R_AMDGPU_RELATIVE64 ? base : this.#addressOfSymbol(symbol, base)) + addend;
    if (wide) image.writeBigUInt64LE(BigInt.asUintN(64, value), address);
    else image.writeUInt32LE(Number(BigInt.asUintN(32, type === R_AMDGPU_ABS32_HI ? value >> 32n : value)), address);
  }

  #addressOfSymbol(index: number, base: bigint): bigint {
    const symbol = this.elf.dynamicSymbols[index];
    if (!symbol) throw new FormatError("the code object is damaged: a relocation names no symbol");
    if (symbol.defined) return base + BigInt(symbol.address);
    if (symbol.weak || index === 0) return 0n;
    throw new FormatError(`the code object needs the symbol ${symbol.name}, which it does not define`);
  }
}
