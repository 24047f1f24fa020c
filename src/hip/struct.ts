// C struct layouts for x86-64, from a list of fields:
//
//   const location = struct({ type: "int", id: "int" });
//   const access = struct({ location, flags: "int", name: text(16), sizes: array("size", 3) });
//   access.read(call.memory, address).location.id;   access.write(call.memory, address, { flags: 3 });

import { alignUp } from "../exec/range-allocator.ts";
import type { ProgramMemory } from "./program.ts";

export interface CType<T> {
  readonly size: number;
  readonly alignment: number;
  get(view: DataView, offset: number): T;
  set(view: DataView, offset: number, value: T): void;
}

const scalar = <T>(size: number, get: CType<T>["get"], set: CType<T>["set"]): CType<T> => ({
  size,
  alignment: size,
  get,
  set,
});

const address = scalar<number>(
  8,
  (view, at) => view.getUint32(at, true) + view.getUint32(at + 4, true) * 2 ** 32,
  (view, at, value) => view.setBigUint64(at, BigInt(value), true),
);

export const SCALARS = {
  u8: scalar<number>(
    1,
    (view, at) => view.getUint8(at),
    (view, at, value) => view.setUint8(at, value),
  ),
  u16: scalar<number>(
    2,
    (view, at) => view.getUint16(at, true),
    (view, at, value) => view.setUint16(at, value, true),
  ),
  int: scalar<number>(
    4,
    (view, at) => view.getInt32(at, true),
    (view, at, value) => view.setInt32(at, value, true),
  ),
  uint: scalar<number>(
    4,
    (view, at) => view.getUint32(at, true),
    (view, at, value) => view.setUint32(at, value, true),
  ),
  float: scalar<number>(
    4,
    (view, at) => view.getFloat32(at, true),
    (view, at, value) => view.setFloat32(at, value, true),
  ),
  size: address,
  ptr: address,
  u64: scalar<bigint>(
    8,
    (view, at) => view.getBigUint64(at, true),
    (view, at, value) => view.setBigUint64(at, value, true),
  ),
};

// biome-ignore lint/suspicious/noExplicitAny: CType is invariant, and this only bounds a type parameter
type Field = keyof typeof SCALARS | CType<any>;
type ValueOf<F> = F extends "u64" ? bigint : F extends string ? number : F extends CType<infer T> ? T : never;
export type Some<T> = T extends readonly unknown[] | Uint8Array
  ? T
  : T extends object
    ? { [K in keyof T]?: Some<T[K]> }
    : T;

const typeOf = (field: Field): CType<unknown> => (typeof field === "string" ? SCALARS[field] : field);
const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
const bytesAt = (view: DataView, at: number, size: number): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset + at, size);

export function array<F extends Field>(element: F, length: number): CType<ValueOf<F>[]> {
  const type = typeOf(element);
  return {
    size: type.size * length,
    alignment: type.alignment,
    get: (view, at) => Array.from({ length }, (_, index) => type.get(view, at + index * type.size) as ValueOf<F>),
    set(view, at, values) {
      for (const [index, value] of values.slice(0, length).entries()) type.set(view, at + index * type.size, value);
    },
  };
}

/** Opaque bytes; with an alignment, a union or reserved space. */
export function bytes(size: number, alignment = 1): CType<Uint8Array> {
  return {
    size,
    alignment,
    get: (view, at) => bytesAt(view, at, size).slice(),
    set: (view, at, value) => bytesAt(view, at, size).set(value.subarray(0, size)),
  };
}

/** A `char[size]` that holds a terminated string. */
export function text(size: number): CType<string> {
  return {
    size,
    alignment: 1,
    get: (view, at) =>
      Buffer.from(bytesAt(view, at, size))
        .toString()
        .split("\0")[0],
    set: (view, at, value) => bytesAt(view, at, size).set(Buffer.from(value).subarray(0, size - 1)),
  };
}

/** Fields that a write leaves out are zero. */
export interface Struct<T> extends CType<T> {
  offsetOf(field: keyof T): number;
  decode(source: Uint8Array): T;
  encode(value: Some<T>): Uint8Array;
  read(memory: ProgramMemory, address: number): T;
  write(memory: ProgramMemory, address: number, value: Some<T>): void;
}

export type StructValue<S> = S extends Struct<infer T> ? T : never;

/** A struct or union as abi/types.generated.ts gives it: each field with its offset. */
export function laidOut<const Fields extends Record<string, readonly [number, Field]>>(
  size: number,
  alignment: number,
  fields: Fields,
): Struct<{ -readonly [K in keyof Fields]: ValueOf<Fields[K][1]> }> {
  const members = Object.entries(fields).map(([name, [offset, field]]) => ({ name, type: typeOf(field), offset }));
  const layout: Struct<Record<string, unknown>> = {
    size,
    alignment,
    get: (view, at) => Object.fromEntries(members.map(({ name, type, offset }) => [name, type.get(view, at + offset)])),
    set(view, at, value) {
      for (const { name, type, offset } of members) {
        if (value[name] !== undefined) type.set(view, at + offset, value[name]);
      }
    },
    offsetOf: (field) => members[Object.keys(fields).indexOf(field)].offset,
    decode: (source) => layout.get(viewOf(source), 0),
    encode(value) {
      const encoded = new Uint8Array(layout.size);
      layout.set(viewOf(encoded), 0, value);
      return encoded;
    },
    read: (memory, address) => layout.decode(memory.read(address, layout.size)),
    write: (memory, address, value) => memory.write(address, layout.encode(value)),
  };
  return layout as never;
}

/** A struct of hipsan's own, such as the inside of an opaque handle, laid out as C would. */
export function struct<const Fields extends Record<string, Field>>(
  fields: Fields,
): Struct<{ -readonly [K in keyof Fields]: ValueOf<Fields[K]> }> {
  let end = 0;
  let alignment = 1;
  const members = Object.entries(fields).map(([name, field]) => {
    const type = typeOf(field);
    const offset = alignUp(end, type.alignment);
    end = offset + type.size;
    alignment = Math.max(alignment, type.alignment);
    return [name, [offset, field]];
  });
  return laidOut(alignUp(end, alignment), alignment, Object.fromEntries(members)) as never;
}

/** Reads `count` elements of a C array: `readArray(call.memory, address, "ptr", 3)`. */
export function readArray<F extends Field>(
  memory: ProgramMemory,
  address: number,
  element: F,
  count: number,
): ValueOf<F>[] {
  const type = array(element, count);
  return type.get(viewOf(memory.read(address, type.size)), 0);
}

export function writeArray<F extends Field>(
  memory: ProgramMemory,
  address: number,
  element: F,
  values: ValueOf<F>[],
): void {
  const type = array(element, values.length);
  const encoded = new Uint8Array(type.size);
  type.set(viewOf(encoded), 0, values);
  memory.write(address, encoded);
}
