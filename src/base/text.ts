// Numbers and other people's words, as text.

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

export const hex = (address: number | bigint): string => `0x${address.toString(16)}`;

/** With commas from five digits on. */
export const grouped = (count: number | bigint): string =>
  String(Number.isInteger(count) ? BigInt(count) : count).replace(/\B(?=(\d{3})+$)/g, count > 9999 ? "," : "");

export const byteCount = (bytes: number | bigint): string => `${grouped(bytes)} byte${Number(bytes) === 1 ? "" : "s"}`;

/** Shows control characters and direction overrides as escapes, so that users' text cannot act on a terminal. */
export function printable(text: string): string {
  return text
    .replaceAll("\t", "    ")
    .replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/** A copy of a piece of text that does not keep the whole that it was cut from alive. */
export const detached = (text: string): string => Buffer.from(text).toString();
