// printf's formatting. Numbers go through the C library, as they do in AMD's runtime, so every digit is the same.
import { snprintf } from "../../os/libc.ts";

const CONVERSION = /%([-+ #0']*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|[ljztL])?([diouxXcpfFeEgGaAsn%])/g;
/** Wider fields are cut to this, so that a garbage `*` argument cannot take gigabytes. */
const MAX_FIELD = 1 << 20;
/** The digits of the largest double, with room for a sign and a point. */
const MAX_NUMBER_LENGTH = 320;

function formatNumber(specification: string, room: number, type: "uint64" | "double", value: bigint | number): string {
  const out = Buffer.allocUnsafe(room + MAX_NUMBER_LENGTH);
  return out.toString("latin1", 0, snprintf(out, specification, type, value));
}

/** A message's 64-bit words. Strings lie among them, padded to whole words. Text is Latin-1, so bytes pass unchanged. */
class Arguments {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return Math.max(0, this.#bytes.length - this.#at) / 8;
  }

  word(): Buffer {
    this.#at += 8;
    return this.#bytes.subarray(this.#at - 8, this.#at);
  }

  string(): string {
    const zero = this.#bytes.indexOf(0, this.#at);
    const text = this.#bytes.toString("latin1", this.#at, zero < 0 ? this.#bytes.length : zero);
    this.#at += (text.length + 8) & ~7;
    return text;
  }
}

/** Gives nothing when the arguments have run out. */
function convert([, flags, widthText, precisionText, size = "", type]: RegExpMatchArray, args: Arguments) {
  if (type === "%") return "%";
  if (args.remaining < 1 + Number(widthText === "*") + Number(precisionText === "*")) return undefined;
  const field = (text: string): number => (text === "*" ? args.word().readInt32LE() : Number(text));
  const signedWidth = field(widthText);
  const width = Math.min(Math.abs(signedWidth), MAX_FIELD);
  const precision = precisionText === undefined ? -1 : Math.min(field(precisionText), MAX_FIELD);
  const allFlags = signedWidth < 0 ? `${flags}-` : flags;
  if (type === "s") {
    const text = args.string().slice(0, precision < 0 ? undefined : precision);
    return allFlags.includes("-") ? text.padEnd(width) : text.padStart(width);
  }
  const word = args.word();
  if (type === "n") return "";
  const start = `%${allFlags}${width || ""}${precision < 0 ? "" : `.${precision}`}`;
  const room = width + Math.max(0, precision);
  if (/[feag]/i.test(type)) return formatNumber(start + type, room, "double", word.readDoubleLE());
  return formatNumber(start + (/[cp]/.test(type) ? "" : size) + type, room, "uint64", word.readBigUInt64LE());
}

/** `message` is the format string followed by its arguments. */
export function formatMessage(message: Buffer): Buffer {
  const args = new Arguments(message);
  const format = args.string();
  let output = "";
  let copied = 0;
  for (const match of format.matchAll(CONVERSION)) {
    output += format.slice(copied, match.index);
    const text = convert(match, args);
    if (text === undefined) return Buffer.from(output, "latin1");
    output += text;
    copied = match.index + match[0].length;
  }
  return Buffer.from(output + format.slice(copied), "latin1");
}
