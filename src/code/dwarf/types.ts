// The sizes of types, and the fields in them.
import { AT, type Entry, TAG } from "./entries.ts";

/** A part of a variable that holds one number. */
export interface Field {
  /** As the source would write it, such as "view.strides[1]". */
  name: string;
  offset: number;
  bytes: number;
  kind: "pointer" | "signed" | "unsigned" | "float";
}

const POINTER_BYTES = 8;
const KINDS_BY_ENCODING: Record<number, Field["kind"] | undefined> = { 4: "float", 5: "signed", 6: "signed" };

const isPointer = ({ tag }: Entry): boolean => tag === TAG.pointer || tag === TAG.reference;

/** A type, and those that it only renames, qualifies or is an array of. */
export function layersOf(type: Entry | undefined): Entry[] {
  return type ? [type, ...(isPointer(type) ? [] : layersOf(type.type))] : [];
}

const countsOf = (array: Entry): number[] => array.children.map((subrange) => subrange.number(AT.count) ?? 0);
const product = (numbers: number[]): number => numbers.reduce((a, b) => a * b, 1);

export function sizeOf(type: Entry | undefined): number {
  if (!type) return 0;
  if (isPointer(type)) return type.number(AT.byteSize) ?? POINTER_BYTES;
  return type.number(AT.byteSize) ?? sizeOf(type.type) * (type.tag === TAG.array ? product(countsOf(type)) : 1);
}

/** The field that holds the byte `at` of a value which starts at `offset`. Nothing for padding. */
export function fieldAt(type: Entry | undefined, name: string, offset: number, at: number): Field | undefined {
  const bytes = sizeOf(type);
  if (!type || at < offset || at >= offset + bytes) return undefined;
  if (isPointer(type)) return { name, offset, bytes, kind: "pointer" };
  if (type.tag === TAG.array) {
    const [counts, step] = [countsOf(type), sizeOf(type.type)];
    const element = Math.floor((at - offset) / step);
    const indexes = counts.map((count, axis) => `[${Math.floor(element / product(counts.slice(axis + 1))) % count}]`);
    return fieldAt(type.type, name + indexes.join(""), offset + element * step, at);
  }
  if (type.type) return fieldAt(type.type, name, offset, at);
  const encoding = type.number(AT.encoding);
  if (encoding !== undefined) return { name, offset, bytes, kind: KINDS_BY_ENCODING[encoding] ?? "unsigned" };
  for (const part of type.children) {
    const start = part.tag === TAG.member || part.tag === TAG.inheritance ? part.number(AT.memberLocation) : undefined;
    const field =
      start !== undefined && fieldAt(part.type, part.name ? `${name}.${part.name}` : name, offset + start, at);
    if (field) return field;
  }
  return undefined;
}
