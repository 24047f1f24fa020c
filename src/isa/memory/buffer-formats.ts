// The formats of typed buffer access. They are numbered here as on gfx9: the layout in bits 0 to 3, the type above.
import type { Target } from "../instruction.ts";
import { HALF, type SmallFloat } from "../semantics/small-floats.ts";
import { smallFloatBits, smallFloatValue } from "./small-numbers.ts";

/** The widths of each layout's channels, from the lowest bits. Layouts 0 and 15 are invalid. */
const LAYOUTS = [
  [],
  [8],
  [16],
  [8, 8],
  [32],
  [16, 16],
  [11, 11, 10],
  [10, 11, 11],
  [2, 10, 10, 10],
  [10, 10, 10, 2],
  [8, 8, 8, 8],
  [32, 32],
  [16, 16, 16, 16],
  [32, 32, 32],
  [32, 32, 32, 32],
  [],
];

const [UNORM, SNORM, USCALED, SSCALED, UINT, SINT, FLOAT] = [0, 1, 2, 3, 4, 5, 7];

/** The format whose channels have these widths and this type. */
export const formatWith = (widths: number[], type: "unorm" | "snorm" | "uint" | "sint" | "float"): number =>
  LAYOUTS.findIndex((layout) => layout.join() === widths.join()) |
  ({ unorm: UNORM, snorm: SNORM, uint: UINT, sint: SINT, float: FLOAT }[type] << 4);

export const channelsOf = (format: number): number[] => LAYOUTS[format & 15];
export const bytesOfFormat = (format: number): number => channelsOf(format).reduce((sum, bits) => sum + bits, 0) / 8;
const typeOf = (format: number): number => format >> 4;
const isInteger = (format: number): boolean => typeOf(format) === UINT || typeOf(format) === SINT;
const isSigned = (format: number): boolean => [SNORM, SSCALED, SINT].includes(typeOf(format));

/** The types that RDNA's single list of formats has for a layout. */
function typesListed(layout: number, generation: number): number[] {
  const [width] = LAYOUTS[layout];
  const fixedPoint = [UNORM, SNORM, USCALED, SSCALED, UINT, SINT];
  if (width === 32) return [UINT, SINT, FLOAT];
  if (layout === 6 || layout === 7) return generation === 10 ? [...fixedPoint, FLOAT] : [FLOAT];
  if (layout === 8 && generation > 10) return [UNORM, SNORM, UINT, SINT];
  return width === 16 ? [...fixedPoint, FLOAT] : fixedPoint;
}

const formatTables = new Map<number, Int32Array>();

/** From the 7-bit format field of the target's instructions to our numbering. */
export function formatTable({ generation }: Target): Int32Array {
  let table = formatTables.get(generation);
  if (table) return table;
  table = Int32Array.from({ length: 128 }, (_, format) => (generation === 9 ? format : 0));
  for (let layout = 1, at = 1; layout < 15 && generation > 9; layout++) {
    for (const type of typesListed(layout, generation)) table[at++] = layout | (type << 4);
  }
  formatTables.set(generation, table);
  return table;
}

/** The first bit of a channel. None straddles two dwords. */
export const startOf = (format: number, channel: number): number =>
  channelsOf(format)
    .slice(0, channel)
    .reduce((sum, bits) => sum + bits, 0);

const singles = new Float32Array(1);
const singleBits = new Int32Array(singles.buffer);

/** Channels of 10 and 11 bits have no sign. */
const floatOfWidth = (width: number): SmallFloat =>
  width === 16 ? HALF : { ...HALF, width: width + 1, fractionBits: width - 5 };

/** A channel's value as a register holds it: an integer or a float, of `registerBits`. */
function toRegister(format: number, registerBits: number, value: number): number {
  if (isInteger(format)) return registerBits === 16 ? value & 0xffff : value | 0;
  if (registerBits === 16) return smallFloatBits(HALF, value);
  singles[0] = value;
  return singleBits[0];
}

function fromRegister(format: number, registerBits: number, bits: number): number {
  const unused = 32 - registerBits;
  if (isInteger(format)) return isSigned(format) ? (bits << unused) >> unused : (bits << unused) >>> unused;
  if (registerBits === 16) return smallFloatValue(HALF, bits & 0xffff);
  singleBits[0] = bits;
  return singles[0];
}

/** `selector` is 0 or 1 for that constant, or 4 plus a channel; `word` is the dword that holds the channel. */
export function unpackChannel(format: number, registerBits: number, selector: number, word: number): number {
  const width = channelsOf(format)[selector - 4];
  if (!width) return toRegister(format, registerBits, Number(selector === 1));
  if (width === 32 && registerBits === 32 && typeOf(format) >= UINT) return word;
  const top = word << (32 - width - (startOf(format, selector - 4) % 32));
  let value = isSigned(format) ? top >> (32 - width) : top >>> (32 - width);
  if (typeOf(format) === UNORM) value /= 2 ** width - 1;
  else if (typeOf(format) === SNORM) value = Math.max(value / (2 ** (width - 1) - 1), -1);
  else if (typeOf(format) === FLOAT) {
    value = width === 32 ? fromRegister(format, 32, word) : smallFloatValue(floatOfWidth(width), value);
  }
  return toRegister(format, registerBits, value);
}

/** A channel's bits, in their place within their dword. Values out of range saturate. */
export function packChannel(format: number, registerBits: number, channel: number, bits: number): number {
  const width = channelsOf(format)[channel];
  if (!width) return 0;
  if (width === 32 && registerBits === 32 && typeOf(format) >= UINT) return bits;
  let value = fromRegister(format, registerBits, bits);
  if (typeOf(format) === FLOAT) {
    if (width === 32) return toRegister(format, 32, value);
    value = smallFloatBits(floatOfWidth(width), width === 16 ? value : Math.max(value, 0));
  } else {
    const most = 2 ** (isSigned(format) ? width - 1 : width) - 1;
    const normalised = typeOf(format) <= SNORM;
    const least = !isSigned(format) ? 0 : normalised ? -most : -most - 1;
    value = Math.min(Math.max(normalised ? value * most : value, least), most);
    // Adding 1.5 * 2^52 rounds to nearest even.
    value = normalised ? value + 1.5 * 2 ** 52 - 1.5 * 2 ** 52 : Math.trunc(value);
  }
  return (value & (2 ** width - 1)) << (startOf(format, channel) % 32);
}
