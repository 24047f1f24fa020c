// Code for runs of bytes whose length is known when it is written.
import type { Code } from "../../wasm/code.ts";
import { i32, i64, v128 } from "../../wasm/ops.ts";
import { long } from "./shape.ts";

/** Cuts a length into the sizes that one instruction moves. */
export function pieces(length: number): [at: number, size: number][] {
  const cut: [number, number][] = [];
  for (let at = 0, size = 16; at < length; at += size) {
    while (size > length - at) size /= 2;
    cut.push([at, size]);
  }
  return cut;
}

export const fourOf = (byte: number): number => byte * 0x01010101;
export const eightOf = (byte: number): Code => long(BigInt(byte) * 0x0101010101010101n);

export function fillBytes(address: Code, offset: number, length: number, byte: number): Code {
  return pieces(length).map(([at, size]) => {
    if (size === 16) return v128.store(address, offset + at, v128.const(fourOf(byte)));
    if (size === 8) return i64.store(address, offset + at, eightOf(byte));
    return (size === 4 ? i32.store : size === 2 ? i32.store16 : i32.store8)(
      address,
      offset + at,
      i32.const(fourOf(byte)),
    );
  });
}

/** A bit for each byte that an access of one or two touches in its dword, and higher ones if it runs into the next. */
export const bytesInDword = (pointer: Code, length: number): Code =>
  i32.shl(i32.const(2 ** length - 1), i32.and(i32.wrap(pointer), i32.const(3)));

export const isMisaligned = (pointer: Code, length: number): Code =>
  length >= 4 ? i32.and(i32.wrap(pointer), i32.const(3)) : i32.gtU(bytesInDword(pointer, length), i32.const(15));
