// Little-endian ELF64, for host binaries and code objects alike. Tables are read when first asked for.
import { asBuffer, type ByteSource, FormatError, readExactly, readU64, slice, startsWith } from "./source.ts";

export const EM_AMDGPU = 224;
export const PT_LOAD = 1;
const PT_NOTE = 4;
const SHT_SYMTAB = 2;
const SHT_RELA = 4;
const SHT_DYNAMIC = 6;
const SHT_NOBITS = 8;
const SHT_DYNSYM = 11;
const SHF_ALLOC = 2;
const DT_NEEDED = 1;
const DT_RPATH = 15;
const DT_RUNPATH = 29;
const HEADER_BYTES = 64;
const SECTION_BYTES = 64;
const SEGMENT_BYTES = 56;
const SYMBOL_BYTES = 24;
const RELOCATION_BYTES = 24;
const SYMBOL_TYPES = ["other", "object", "function"] as const;
const MAX_NAME_BYTES = 65_536;

export interface Segment {
  type: number;
  writable: boolean;
  offset: number;
  address: number;
  fileSize: number;
  memorySize: number;
}

export interface Section {
  name: string;
  type: number;
  loaded: boolean;
  /** False for zero-filled data, and in a file of debug information alone. */
  hasContents: boolean;
  address: number;
  offset: number;
  size: number;
  link: number;
}

export interface ElfSymbol {
  name: string;
  type: "function" | "object" | "other";
  address: number;
  size: number;
  defined: boolean;
  weak: boolean;
}

export interface Relocation {
  address: number;
  type: number;
  /** An index into `dynamicSymbols`. */
  symbol: number;
  addend: bigint;
}

export interface Note {
  owner: string;
  type: number;
  data: Buffer;
}

export function isElf(source: ByteSource): boolean {
  return startsWith(source, "\x7fELF");
}

function records<T>(bytes: Buffer, size: number, read: (at: number) => T): T[] {
  return Array.from({ length: Math.floor(bytes.length / size) }, (_, index) => read(index * size));
}

function stringAt(table: Buffer, offset: number): string {
  const end = table.indexOf(0, offset);
  if (end < 0) throw new FormatError("an ELF name lies outside its string table");
  if (end - offset > MAX_NAME_BYTES) throw new FormatError(`an ELF name is longer than ${MAX_NAME_BYTES} bytes`);
  return table.toString("utf8", offset, end);
}

const symbolType = (table: Buffer, at: number): ElfSymbol["type"] => SYMBOL_TYPES[table[at + 4] & 15] ?? "other";

function symbolAt(table: Buffer, at: number, nameAt: (offset: number) => string): ElfSymbol {
  return {
    name: nameAt(table.readUInt32LE(at)),
    type: symbolType(table, at),
    address: readU64(table, at + 8),
    size: readU64(table, at + 16),
    defined: table.readUInt16LE(at + 6) !== 0,
    weak: table[at + 4] >> 4 === 2,
  };
}

const padded = (size: number): number => Math.ceil(size / 4) * 4;

export class Elf {
  readonly source: ByteSource;
  readonly abiVersion: number;
  readonly machine: number;
  readonly flags: number;
  /** An object file that has not been linked. */
  readonly relocatable: boolean;
  readonly #header: Buffer;
  #segments?: Segment[];
  #sections?: Section[];
  readonly #symbolTables = new Map<string, ElfSymbol[]>();

  constructor(source: ByteSource) {
    if (!isElf(source)) throw new FormatError("it is not an ELF file");
    const header = readExactly(source, 0, HEADER_BYTES, "the ELF header");
    if (header[4] !== 2 || header[5] !== 1) throw new FormatError("it is not a 64-bit little-endian ELF file");
    this.source = source;
    this.#header = header;
    this.abiVersion = header[8];
    this.relocatable = header.readUInt16LE(16) === 1;
    this.machine = header.readUInt16LE(18);
    this.flags = header.readUInt32LE(48);
  }

  get segments(): Segment[] {
    if (this.#segments) return this.#segments;
    const size = this.#header.readUInt16LE(56) * SEGMENT_BYTES;
    const table = readExactly(this.source, readU64(this.#header, 32), size, "the ELF program headers");
    this.#segments = records(table, SEGMENT_BYTES, (at) => ({
      type: table.readUInt32LE(at),
      writable: (table[at + 4] & 2) !== 0,
      offset: readU64(table, at + 8),
      address: readU64(table, at + 16),
      fileSize: readU64(table, at + 32),
      memorySize: readU64(table, at + 40),
    }));
    return this.#segments;
  }

  get sections(): Section[] {
    this.#sections ??= this.#readSections();
    return this.#sections;
  }

  /** The file's length as its headers give it, for a file that lies in memory with no known end. */
  get size(): number {
    const ends = [
      readU64(this.#header, 32) + this.segments.length * SEGMENT_BYTES,
      readU64(this.#header, 40) + this.sections.length * SECTION_BYTES,
      ...this.segments.map((segment) => segment.offset + segment.fileSize),
      ...this.sections.map((section) => (section.hasContents ? section.offset + section.size : 0)),
    ];
    return ends.reduce((largest, end) => Math.max(largest, end), HEADER_BYTES);
  }

  section(name: string): Section | undefined {
    return this.sections.find((section) => section.name === name);
  }

  get dynamicSymbols(): ElfSymbol[] {
    return this.#symbolTable(SHT_DYNSYM);
  }

  /** From the full symbol table, or the dynamic one of a stripped file. Labels, which can be millions, are neither. */
  symbols(type: "function" | "object"): ElfSymbol[] {
    return this.#symbolTable(this.#fullestTable, type);
  }

  /** The names that this file needs from others, without their versions. */
  get imports(): ElfSymbol[] {
    const symbols = this.relocatable ? this.#symbolTable(SHT_SYMTAB) : this.dynamicSymbols;
    return symbols.filter((symbol) => !symbol.defined && symbol.name !== "");
  }

  /** The sonames of the libraries that it is linked against. */
  get needed(): string[] {
    return this.#dynamicStrings([DT_NEEDED]);
  }

  /** The folders in which the loader is to look for them. */
  get searchPath(): string[] {
    return this.#dynamicStrings([DT_RPATH, DT_RUNPATH]).flatMap((list) => list.split(":"));
  }

  get dynamicRelocations(): Relocation[] {
    const sections = this.sections.filter(({ type, loaded }) => type === SHT_RELA && loaded);
    return sections.flatMap((section) => this.relocationsIn(section));
  }

  relocationsIn(section: Section): Relocation[] {
    const table = this.#contents(section);
    return records(table, RELOCATION_BYTES, (at) => ({
      address: readU64(table, at),
      type: table.readUInt32LE(at + 8),
      symbol: table.readUInt32LE(at + 12),
      addend: table.readBigInt64LE(at + 16),
    }));
  }

  get notes(): Note[] {
    const notes: Note[] = [];
    for (const segment of this.segments.filter(({ type }) => type === PT_NOTE)) {
      const bytes = readExactly(this.source, segment.offset, segment.fileSize, "the ELF notes");
      for (let at = 0; at + 12 <= bytes.length; ) {
        const ownerSize = bytes.readUInt32LE(at);
        const start = at + 12 + padded(ownerSize);
        const end = start + bytes.readUInt32LE(at + 4);
        if (end > bytes.length) throw new FormatError("an ELF note runs past the end of its segment");
        const owner = bytes.toString("latin1", at + 12, at + 12 + ownerSize - 1);
        notes.push({ owner, type: bytes.readUInt32LE(at + 8), data: bytes.subarray(start, end) });
        at = padded(end);
      }
    }
    return notes;
  }

  /** A framework's library has a million functions, so only the names of those that are found are read. */
  functionsAt(addresses: number[]): (ElfSymbol | undefined)[] {
    const found: (ElfSymbol | undefined)[] = addresses.map(() => undefined);
    const section = this.sections.find(({ type }) => type === this.#fullestTable);
    if (!section) return found;
    const table = this.#contents(section);
    const { offset, size } = this.#stringsOf(section);
    const names = slice(this.source, offset, size);
    const nameAt = (at: number): string => stringAt(asBuffer(names.read(at, MAX_NAME_BYTES + 1)), 0);
    for (let at = 0; at + SYMBOL_BYTES <= table.length; at += SYMBOL_BYTES) {
      if (symbolType(table, at) !== "function") continue;
      const low = readU64(table, at + 8);
      const high = low + readU64(table, at + 16);
      for (let index = 0; index < addresses.length; index++) {
        if (addresses[index] >= low && addresses[index] < high) found[index] ??= symbolAt(table, at, nameAt);
      }
    }
    return found;
  }

  /** Hand-written assembly often gives its functions no size, and then each reaches to the next. */
  unsizedFunctionAt(address: number): ElfSymbol | undefined {
    const before = this.symbols("function").filter((symbol) => symbol.address <= address);
    const [nearest] = before.sort((a, b) => b.address - a.address);
    return nearest?.size === 0 ? nearest : undefined;
  }

  get #fullestTable(): number {
    return this.sections.some(({ type, size }) => type === SHT_SYMTAB && size > 0) ? SHT_SYMTAB : SHT_DYNSYM;
  }

  #dynamicStrings(tags: number[]): string[] {
    const section = this.sections.find(({ type }) => type === SHT_DYNAMIC);
    if (!section) return [];
    const table = this.#contents(section);
    const names = this.#contents(this.#stringsOf(section));
    return records(table, 16, (at) => at)
      .filter((at) => tags.includes(readU64(table, at)))
      .map((at) => stringAt(names, readU64(table, at + 8)));
  }

  #readSections(): Section[] {
    const offset = readU64(this.#header, 40);
    if (offset === 0) return [];
    const what = "the ELF section headers";
    // Past 65,279 sections, the count and the index of the name table move into the first section header.
    const first = readExactly(this.source, offset, SECTION_BYTES, what);
    const count = this.#header.readUInt16LE(60) || readU64(first, 32);
    const shortIndex = this.#header.readUInt16LE(62);
    const namesAt = (shortIndex === 0xffff ? first.readUInt32LE(40) : shortIndex) * SECTION_BYTES;
    const table = readExactly(this.source, offset, count * SECTION_BYTES, what);
    if (namesAt >= table.length) throw new FormatError("the ELF section name table does not exist");
    const names = readExactly(this.source, readU64(table, namesAt + 24), readU64(table, namesAt + 32), "the ELF names");
    return records(table, SECTION_BYTES, (at) => ({
      name: namesAt === 0 ? "" : stringAt(names, table.readUInt32LE(at)),
      type: table.readUInt32LE(at + 4),
      loaded: (table[at + 8] & SHF_ALLOC) !== 0,
      hasContents: table.readUInt32LE(at + 4) !== SHT_NOBITS,
      address: readU64(table, at + 16),
      offset: readU64(table, at + 24),
      size: readU64(table, at + 32),
      link: table.readUInt32LE(at + 40),
    }));
  }

  #contents(section: Section): Buffer {
    return readExactly(this.source, section.offset, section.size, `the ELF section ${section.name}`);
  }

  #stringsOf(section: Section): Section {
    const strings = this.sections[section.link];
    if (!strings) throw new FormatError(`the ELF section ${section.name} has no string table`);
    return strings;
  }

  #symbolTable(type: number, only?: ElfSymbol["type"]): ElfSymbol[] {
    let symbols = this.#symbolTables.get(`${type} ${only}`);
    if (!symbols) {
      const section = this.sections.find((each) => each.type === type);
      symbols = section ? this.#readSymbols(section, only) : [];
      this.#symbolTables.set(`${type} ${only}`, symbols);
    }
    return symbols;
  }

  #readSymbols(section: Section, only: ElfSymbol["type"] | undefined): ElfSymbol[] {
    const table = this.#contents(section);
    const names = this.#contents(this.#stringsOf(section));
    const chosen: number[] = [];
    for (let at = 0; at + SYMBOL_BYTES <= table.length; at += SYMBOL_BYTES)
      if (!only || symbolType(table, at) === only) chosen.push(at);
    return chosen.map((at) => symbolAt(table, at, (offset) => stringAt(names, offset)));
  }
}
