import type { Call } from "./call.ts";
import { expect } from "./handles.ts";

/** Fills a caller's `char` buffer, cutting the text to fit. */
export function writeText(call: Call, address: number, room: number, value: string): void {
  expect(address !== 0 && room > 0, "there is no room for the text");
  call.memory.write(address, Buffer.from(`${value.slice(0, room - 1)}\0`));
}
