// A linked AMDGPU ELF file: its kernels, its variables, and the image that it becomes in device memory.
import { Elf, type ElfSymbol, EM_AMDGPU, PT_LOAD, type Relocation, type Segment } from "./elf.ts";
import { type KernelMetadata, Metadata } from "./metadata.ts";
import { asBuffer, bufferSource, FormatError, readExactly } from "./source.ts";
import { type TargetId, targetOfElfFlags } from "./target-id.ts";

const NT_AMDGPU_METADATA = 32;
const DESCRIPTOR_SUFFIX = ".kd";
const DESCRIPTOR_BYTES = 64;
const MAX_IMAGE_BYTES = 2 ** 32 - 1;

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

export class CodeObject {
  readonly bytes: Uint8Array;
  readonly elf: Elf;
  readonly target: TargetId;
  /** 4, 5 or 6. */
  readonly version: number;
  /** The loadable ones. */
  readonly segments: Segment[];
  /** From virtual address 0 to the end of the last segment. */
  readonly imageSize: number;
  readonly #metadata: Metadata;
  readonly #kernels = new Map<string, Kernel>();
  #printfFormats?: Map<bigint, Buffer>;
  #symbols?: Map<string, ElfSymbol>;

  constructor(bytes: Uint8Array) {
    const elf = new Elf(bufferSource(bytes));
    if (elf.machine !== EM_AMDGPU) throw new FormatError("the code object is not for an AMD GPU");
    if (elf.relocatable) throw new FormatError("the code object has not been linked");
    this.version = elf.abiVersion + 2;
    if (this.version < 4 || this.version > 6) {
      throw new FormatError(`the code object has version ${this.version}; hipsan reads versions 4 to 6`);
    }
    this.bytes = bytes;
    this.elf = elf;
    this.target = targetOfElfFlags(elf.flags);
    this.segments = elf.segments.filter(({ type }) => type === PT_LOAD);
    if (this.segments.some(({ fileSize, memorySize }) => fileSize > memorySize)) {
      throw new FormatError("the code object is damaged: a segment is larger in the file than in memory");
    }
    this.imageSize = this.segments.reduce((end, { address, memorySize }) => Math.max(end, address + memorySize), 0);
    if (this.imageSize > MAX_IMAGE_BYTES) {
      throw new FormatError(`the code object needs ${this.imageSize} bytes of memory; the limit is 4 GiB`);
    }
    const notes = elf.notes.filter(({ owner, type }) => owner === "AMDGPU" && type === NT_AMDGPU_METADATA);
    this.#metadata = new Metadata(notes.map(({ data }) => data));
  }

  /** Mangled. */
  get kernelNames(): string[] {
    const descriptors = this.elf.dynamicSymbols.filter(({ name }) => name.endsWith(DESCRIPTOR_SUFFIX));
    return descriptors.map(({ name }) => name.slice(0, -DESCRIPTOR_SUFFIX.length));
  }

  /** Device and constant variables in order of address, with file-local ones unless the code is stripped. */
  get variables(): ElfSymbol[] {
    return this.elf
      .symbols("object")
      .filter((symbol) => this.#inImage(symbol) && !symbol.name.endsWith(DESCRIPTOR_SUFFIX))
      .sort((a, b) => a.address - b.address);
  }

  get printfFormats(): Map<bigint, Buffer> {
    this.#printfFormats ??= this.#metadata.printfFormats();
    return this.#printfFormats;
  }

  /** An exported variable or function. */
  symbol(name: string): ElfSymbol | undefined {
    this.#symbols ??= new Map(this.elf.dynamicSymbols.map((symbol) => [symbol.name, symbol]));
    const symbol = this.#symbols.get(name);
    return symbol && this.#inImage(symbol) ? symbol : undefined;
  }

  kernel(name: string): Kernel | undefined {
    const known = this.#kernels.get(name);
    if (known) return known;
    const metadata = this.#metadata.find(name);
    if (!metadata) return undefined;
    const descriptor = this.symbol(metadata.symbol)?.address;
    if (descriptor === undefined || descriptor + DESCRIPTOR_BYTES > this.imageSize) {
      throw new FormatError(`the code object is damaged: the kernel ${name} has no descriptor`);
    }
    const kernel = { ...metadata, descriptor };
    this.#kernels.set(name, kernel);
    return kernel;
  }

  /** Fills `image`, `imageSize` zeroed bytes, for a device that sees virtual address 0 at `base`. */
  loadInto(image: Uint8Array, base: number): void {
    for (const { offset, fileSize, address } of this.segments) {
      image.set(readExactly(this.elf.source, offset, fileSize, "the end of a code object's segment"), address);
    }
    const bytes = asBuffer(image);
    for (const relocation of this.elf.dynamicRelocations) this.#relocate(bytes, BigInt(base), relocation);
  }

  #inImage(symbol: ElfSymbol): boolean {
    return symbol.defined && symbol.address + symbol.size <= this.imageSize;
  }

  #relocate(image: Buffer, base: bigint, { type, address, symbol, addend }: Relocation): void {
    if (type === R_AMDGPU_NONE) return;
    const wide = type === R_AMDGPU_RELATIVE64 || type === R_AMDGPU_ABS64;
    if (!wide && type !== R_AMDGPU_ABS32 && type !== R_AMDGPU_ABS32_LO && type !== R_AMDGPU_ABS32_HI) {
      throw new FormatError(`the code object has a relocation of type ${type}, which hipsan does not apply`);
    }
    if (address + (wide ? 8 : 4) > this.imageSize) {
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
