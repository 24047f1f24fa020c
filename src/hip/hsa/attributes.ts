// HSA describes everything by attribute numbers, each with a type of its own.

import { hex } from "../../base/text.ts";
import { UnsupportedCall } from "../../machine/refusal.ts";
import type { Call } from "../call.ts";
import { text } from "../struct.ts";
import { expectArgument } from "./status.ts";

export type Attributes = Record<number, Uint8Array | undefined>;

export const flags = (...values: boolean[]): Uint8Array => Uint8Array.from(values, Number);
export const u16 = (...values: number[]): Uint8Array => new Uint8Array(Uint16Array.from(values).buffer);
export const u32 = (...values: number[]): Uint8Array => new Uint8Array(Uint32Array.from(values).buffer);
export const u64 = (value: number | bigint): Uint8Array => new Uint8Array(BigUint64Array.of(BigInt(value)).buffer);

/** A `char[size]`. */
export function chars(value: string, size = 64): Uint8Array {
  const bytes = new Uint8Array(size);
  text(size).set(new DataView(bytes.buffer), 0, value);
  return bytes;
}

export function answer({ memory }: Call, attributes: Attributes, attribute: number, out: number): void {
  expectArgument(out !== 0, "there is nowhere to put the value");
  const value = attributes[attribute];
  if (!value) throw new UnsupportedCall(`attribute ${hex(attribute)} is not implemented`);
  memory.write(out, value);
}

/** Calls back with each handle, until the callback returns a status other than success. */
export async function iterate(call: Call, handles: number[], callback: number, data: number): Promise<number> {
  expectArgument(callback !== 0, "the callback is null");
  for (const handle of handles) {
    const status = (await call.callBack(callback, [handle, data])) | 0;
    if (status !== 0) return status;
  }
  return 0;
}
