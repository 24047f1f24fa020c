// The tree of entries in a code object's .debug_info, in the forms of DWARF 4 and 5. An entry is read when asked for.
import type { Elf } from "../elf.ts";
import { FormatError, readExactly } from "../source.ts";

export const TAG = {
  array: 0x01,
  parameter: 0x05,
  member: 0x0d,
  pointer: 0x0f,
  reference: 0x10,
  inheritance: 0x1c,
  inlined: 0x1d,
  subrange: 0x21,
  constant: 0x26,
  function: 0x2e,
  variable: 0x34,
  namespace: 0x39,
} as const;

export const AT = {
  name: 0x03,
  byteSize: 0x0b,
  lowPc: 0x11,
  abstractOrigin: 0x31,
  count: 0x37,
  memberLocation: 0x38,
  declLine: 0x3b,
  declaration: 0x3c,
  encoding: 0x3e,
  specification: 0x47,
  type: 0x49,
  linkageName: 0x6e,
  stringsBase: 0x72,
  addressesBase: 0x73,
  alignment: 0x88,
} as const;

const LEB = -1;
/** By what a form's number means: each form, and how many bytes its number takes. */
const FORMS = {
  number: { 1: 8, 5: 2, 6: 4, 7: 8, 11: 1, 12: 1, 13: LEB, 15: LEB, 23: 4, 25: 0, 33: 0 },
  other: { 30: 16, 31: 4, 32: 8, 34: LEB, 35: LEB },
  blockLength: { 3: 2, 4: 4, 9: LEB, 10: 1, 24: LEB },
  inlineString: { 8: 0 },
  string: { 14: 4 },
  stringIndex: { 26: LEB, 37: 1, 38: 2, 39: 3, 40: 4 },
  addressIndex: { 27: LEB, 41: 1, 42: 2, 43: 3, 44: 4 },
  inUnit: { 17: 1, 18: 2, 19: 4, 20: 8, 21: LEB },
  inSection: { 16: 4 },
};
const IMPLICIT_CONSTANT = 33;
const FORM_LAYOUTS = new Map(
  Object.entries(FORMS).flatMap(([meaning, forms]) =>
    Object.entries(forms).map(([form, bytes]) => [Number(form), { meaning: meaning as keyof typeof FORMS, bytes }]),
  ),
);

interface Attribute {
  name: number;
  meaning: keyof typeof FORMS;
  bytes: number;
  constant: number;
}

interface Abbreviation {
  tag: number;
  hasChildren: boolean;
  attributes: Attribute[];
}

/** Throws a RangeError at the end of its bytes. */
class Reader {
  constructor(
    readonly bytes: Buffer,
    public at: number,
  ) {}

  take(bytes: number): number {
    let value = 0;
    for (let scale = 1, count = 0; count !== bytes; count++, scale *= bytes === LEB ? 128 : 256) {
      const byte = this.bytes.readUInt8(this.at++);
      value += scale * (bytes === LEB ? byte & 127 : byte);
      if (bytes === LEB && byte < 128) break;
    }
    return value;
  }

  attribute({ meaning, bytes, constant }: Attribute): number {
    const value = meaning === "inlineString" ? this.at : this.take(bytes) + constant;
    if (meaning === "blockLength") this.at += value;
    if (meaning === "inlineString") while (this.take(1) !== 0);
    return value;
  }
}

function readAbbreviations(reader: Reader): Abbreviation[] {
  const byCode: Abbreviation[] = [];
  for (let code = reader.take(LEB); code !== 0; code = reader.take(LEB)) {
    byCode[code] = { tag: reader.take(LEB), hasChildren: reader.take(1) !== 0, attributes: [] };
    for (
      let name = reader.take(LEB), form = reader.take(LEB);
      name !== 0;
      name = reader.take(LEB), form = reader.take(LEB)
    ) {
      const layout = FORM_LAYOUTS.get(form);
      if (!layout) throw new RangeError(`DWARF form ${form}`);
      byCode[code].attributes.push({ name, ...layout, constant: form === IMPLICIT_CONSTANT ? reader.take(LEB) : 0 });
    }
  }
  return byCode;
}

type Sections = Record<"info" | "abbrev" | "str" | "str_offsets" | "addr", Buffer>;

interface Unit {
  sections: Sections;
  all: Unit[];
  /** Of its header, its root and its end. */
  start: number;
  root: number;
  end: number;
  abbreviations: Abbreviation[];
}

/** Its methods throw a RangeError where the information is damaged, or has a form that is not known. */
export class Entry {
  readonly tag: number;
  private readonly abbreviation: Abbreviation;
  private readonly values: number[];
  /** Where the next entry starts, which is its first child if it has any. */
  private readonly end: number;

  constructor(
    private readonly unit: Unit,
    readonly offset: number,
  ) {
    const reader = new Reader(unit.sections.info, offset);
    const code = reader.take(LEB);
    this.abbreviation = code === 0 ? { tag: 0, hasChildren: false, attributes: [] } : unit.abbreviations[code];
    if (!this.abbreviation) throw new RangeError(`DWARF abbreviation ${code}`);
    this.tag = this.abbreviation.tag;
    this.values = this.abbreviation.attributes.map((attribute) => reader.attribute(attribute));
    this.end = reader.at;
  }

  get root(): Entry {
    return new Entry(this.unit, this.unit.root);
  }

  get name(): string | undefined {
    return this.text(AT.name);
  }

  get children(): Entry[] {
    return [...this.descendants(1)];
  }

  *descendants(maxDepth = Infinity): Generator<Entry> {
    for (let depth = Number(this.abbreviation.hasChildren), at = this.end; depth > 0; ) {
      const entry = new Entry(this.unit, at);
      if (entry.tag !== 0 && depth <= maxDepth) yield entry;
      depth += entry.tag === 0 ? -1 : Number(entry.abbreviation.hasChildren);
      at = entry.end;
    }
  }

  /** Where an attribute stands among its own; -1 if it has none such. */
  indexOf(name: number): number {
    return this.abbreviation.attributes.findIndex((attribute) => attribute.name === name);
  }

  /** The entry that it is an instance or the definition of, or else itself. */
  get origin(): Entry {
    return this.ownLink(AT.abstractOrigin) ?? this.ownLink(AT.specification) ?? this;
  }

  number(name: number): number | undefined {
    const [meaning, value] = this.own(name);
    if (meaning !== "addressIndex") return meaning === "number" ? value : undefined;
    return new Reader(this.unit.sections.addr, (this.root.number(AT.addressesBase) ?? 0) + 8 * value).take(8);
  }

  text(name: number): string | undefined {
    const owner = this.indexOf(name) < 0 ? this.origin : this;
    const [meaning, value] = owner.own(name);
    const { info, str, str_offsets } = owner.unit.sections;
    const textAt = (bytes: Buffer, at: number): string => bytes.toString("utf8", at, bytes.indexOf(0, at));
    if (meaning === "inlineString" || meaning === "string") return textAt(meaning === "string" ? str : info, value);
    if (meaning !== "stringIndex") return undefined;
    return textAt(str, str_offsets.readUInt32LE((owner.root.number(AT.stringsBase) ?? 0) + 4 * value));
  }

  get type(): Entry | undefined {
    return this.ownLink(AT.type) ?? this.origin.ownLink(AT.type);
  }

  private ownLink(name: number): Entry | undefined {
    const [meaning, value] = this.own(name);
    if (meaning === "inUnit") return new Entry(this.unit, this.unit.start + value);
    const unit = meaning === "inSection" ? this.unit.all.find(({ end }) => value < end) : undefined;
    return unit && new Entry(unit, value);
  }

  private own(name: number): [meaning: Attribute["meaning"] | undefined, value: number] {
    const index = this.indexOf(name);
    return [this.abbreviation.attributes[index]?.meaning, this.values[index]];
  }
}

function unitsOf(elf: Elf): Unit[] {
  const contents = ["info", "abbrev", "str", "str_offsets", "addr"].map((name) => {
    const { offset = 0, size = 0 } = elf.section(`.debug_${name}`) ?? {};
    return [name, readExactly(elf.source, offset, size, "its debug information")];
  });
  const sections = Object.fromEntries(contents) as Sections;
  const all: Unit[] = [];
  for (let start = 0; start < sections.info.length; start = all[all.length - 1].end) {
    const header = new Reader(sections.info, start);
    const [length, version] = [header.take(4), header.take(2)];
    if (version !== 4 && version !== 5) throw new RangeError(`DWARF version ${version}`);
    if (version === 5) header.at += 2;
    const abbreviations = readAbbreviations(new Reader(sections.abbrev, header.take(4)));
    all.push({ sections, all, start, root: header.at + Number(version === 4), end: start + 4 + length, abbreviations });
  }
  return all;
}

const functions = new WeakMap<Elf, Map<number | undefined, Entry>>();

/** What `read` makes of the function whose code starts at an address. Nothing without usable debug information. */
export function readFunction<T>(elf: Elf, address: number | undefined, read: (entry: Entry) => T): T | undefined {
  if (address === undefined || !elf.section(".debug_info")) return undefined;
  try {
    if (!functions.has(elf)) {
      const byAddress = new Map<number | undefined, Entry>();
      functions.set(elf, byAddress);
      for (const unit of unitsOf(elf)) {
        for (const entry of new Entry(unit, unit.root).descendants()) {
          if (entry.tag === TAG.function) byAddress.set(entry.number(AT.lowPc), entry);
        }
      }
    }
    const entry = functions.get(elf)?.get(address);
    return entry && read(entry);
  } catch (error) {
    if (error instanceof RangeError || error instanceof FormatError) return undefined;
    throw error;
  }
}
