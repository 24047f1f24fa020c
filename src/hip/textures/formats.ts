// The ways in which HIP names the format of a texel.
import { formatWith } from "../../isa/memory/buffer-formats.ts";
import { hipArray_Format, type hipChannelFormatDesc, hipChannelFormatKind } from "../abi/types.generated.ts";
import { expect } from "../handles.ts";
import type { StructValue } from "../struct.ts";

export type ChannelDescription = StructValue<typeof hipChannelFormatDesc>;

export interface TexelFormat {
  /** A hipChannelFormatKind. */
  kind: number;
  bits: number;
  channels: number;
}

const { hipChannelFormatKindSigned: SIGNED, hipChannelFormatKindUnsigned: UNSIGNED } = hipChannelFormatKind;
const { hipChannelFormatKindFloat: FLOAT } = hipChannelFormatKind;
const CHANNEL_COUNTS = [1, 2, 4];

/** In the order of hipResourceViewFormat, which has each with every count of channels. */
const ELEMENTS = [
  { kind: UNSIGNED, bits: 8, code: hipArray_Format.HIP_AD_FORMAT_UNSIGNED_INT8 },
  { kind: SIGNED, bits: 8, code: hipArray_Format.HIP_AD_FORMAT_SIGNED_INT8 },
  { kind: UNSIGNED, bits: 16, code: hipArray_Format.HIP_AD_FORMAT_UNSIGNED_INT16 },
  { kind: SIGNED, bits: 16, code: hipArray_Format.HIP_AD_FORMAT_SIGNED_INT16 },
  { kind: UNSIGNED, bits: 32, code: hipArray_Format.HIP_AD_FORMAT_UNSIGNED_INT32 },
  { kind: SIGNED, bits: 32, code: hipArray_Format.HIP_AD_FORMAT_SIGNED_INT32 },
  { kind: FLOAT, bits: 16, code: hipArray_Format.HIP_AD_FORMAT_HALF },
  { kind: FLOAT, bits: 32, code: hipArray_Format.HIP_AD_FORMAT_FLOAT },
];

export const texelBytes = ({ bits, channels }: TexelFormat): number => (bits * channels) / 8;

/** Its hipArray_Format. */
export const driverCodeOf = ({ kind, bits }: TexelFormat): number =>
  ELEMENTS.find((element) => element.kind === kind && element.bits === bits)?.code ?? 0;

export function driverFormat(code: number, channels: number): TexelFormat {
  const element = ELEMENTS.find((each) => each.code === code);
  expect(element && CHANNEL_COUNTS.includes(channels), "a texel has 1, 2 or 4 channels of 8, 16 or 32 bits");
  return { kind: element.kind, bits: element.bits, channels };
}

export function describedFormat({ x, y, z, w, f }: ChannelDescription): TexelFormat {
  const channels = [x, y, z, w].filter(Boolean).length;
  expect(
    [x, y, z, w].every((bits, at) => bits === (at < channels ? x : 0)),
    "the channels differ in size",
  );
  return driverFormat(driverCodeOf({ kind: f, bits: x, channels }), channels);
}

export function describeFormat({ kind, bits, channels }: TexelFormat): ChannelDescription {
  const [x, y, z, w] = [0, 1, 2, 3].map((at) => (at < channels ? bits : 0));
  return { x, y, z, w, f: kind };
}

/** Takes a hipResourceViewFormat other than 0. */
export const viewFormat = (code: number): TexelFormat =>
  driverFormat(ELEMENTS[Math.floor((code - 1) / 3)]?.code, CHANNEL_COUNTS[(code - 1) % 3]);

/** Only integers of 8 and 16 bits can be read as fractions. */
export function hardwareFormat({ kind, bits, channels }: TexelFormat, asFraction: boolean): number {
  const integer = asFraction && bits < 32 ? (kind === SIGNED ? "snorm" : "unorm") : kind === SIGNED ? "sint" : "uint";
  return formatWith(new Array(channels).fill(bits), kind === FLOAT ? "float" : integer);
}

/** The hsa_ext_image_channel_type_t and _order_t from which a surface's code works out the size of a texel. */
export const hsaTypeAndOrder = ({ bits, channels }: TexelFormat): number[] => [
  11 + Math.log2(bits / 8),
  [1, 3, 8][CHANNEL_COUNTS.indexOf(channels)],
];
