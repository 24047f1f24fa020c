// The descriptors of images and samplers. Only the runtime makes them, so their layout is hipsan's own, except for the
// fields that ROCm's device library reads. An image's first four words are a typed buffer that holds its texels.
import type { Target } from "../instruction.ts";
import { bytesOfFormat, channelsOf, formatTable } from "./buffer-formats.ts";

/** A word of a descriptor, and its bits. */
export type DescriptorField = readonly [word: number, start: number, width: number];

export const IMAGE = {
  lastColumn: [2, 0, 14],
  lastRow: [2, 14, 14],
  lastSlice: [4, 0, 13],
  pitch: [5, 0, 32],
  slicePitch: [6, 0, 32],
  /** How many coordinates are filtered, and how many there are: a layer's number is one more. */
  filteredAxes: [7, 0, 2],
  axes: [7, 2, 2],
  isSrgb: [7, 4, 1],
} as const satisfies Record<string, DescriptorField>;

export const SAMPLER = {
  addressMode: [0, 0, 2],
  unnormalised: [0, 15, 1],
  linear: [2, 20, 1],
} as const satisfies Record<string, DescriptorField>;

export const ADDRESS_MODES = { wrap: 0, clamp: 1, mirror: 2, border: 3 } as const;

/** The buffer's size shares a word with the image's sides, and is at least this. */
export const MAX_IMAGE_BYTES = 0xf000_0000;

function pack<Name extends string>(
  words: Uint32Array,
  fields: Record<Name, DescriptorField>,
  values: Record<Name, number>,
): Uint32Array {
  for (const name in fields) words[fields[name][0]] |= values[name] << fields[name][1];
  return words;
}

/** `format` is as buffer-formats.ts numbers them. With a count of `records`, the buffer is read by index. */
export function bufferDescriptor(target: Target, address: number, format: number, records?: number): Uint32Array {
  const channels = channelsOf(format).length;
  // A channel that the format lacks reads as 0, or the fourth as 1.
  const selectors = [0, 1, 2, 3].reduce(
    (all, at) => all | ((at < channels ? 4 + at : Number(at === 3)) << (3 * at)),
    0,
  );
  const code = target.generation === 9 ? (format >> 4) | ((format & 15) << 3) : formatTable(target).indexOf(format);
  const range = target.generation === 9 ? 0 : records === undefined ? 3 : 1;
  const stride = records === undefined ? 0 : bytesOfFormat(format);
  const high = Math.floor(address / 2 ** 32) | (stride << 16);
  return Uint32Array.of(
    address,
    high,
    records ?? MAX_IMAGE_BYTES,
    selectors | (code << 12) | (range << 28),
    0,
    0,
    0,
    0,
  );
}

export const imageDescriptor = (
  target: Target,
  address: number,
  format: number,
  geometry: Record<keyof typeof IMAGE, number>,
): Uint32Array => pack(bufferDescriptor(target, address, format), IMAGE, geometry);

export const samplerDescriptor = (settings: Record<keyof typeof SAMPLER, number>): Uint32Array =>
  pack(new Uint32Array(4), SAMPLER, settings);
