// Arrays. Here one is device memory with its rows and slices close together.
import { MAX_IMAGE_BYTES } from "../../isa/memory/image-descriptor.ts";
import type { Allocation } from "../../machine/memory/allocation.ts";
import type { Shape } from "../../machine/memory/box.ts";
import { freeAfterDevice } from "../../machine/memory/free.ts";
import { Refusal, UnsupportedCall } from "../../machine/refusal.ts";
import {
  HIP_ARRAY_DESCRIPTOR,
  HIP_ARRAY3D_DESCRIPTOR,
  hipChannelFormatDesc,
  hipExtent,
} from "../abi/types.generated.ts";
import { type Call, type CallTable, define, defineValue } from "../call.ts";
import { IMAGE_LIMITS } from "../device-properties.ts";
import { contextAt } from "../devices.ts";
import { expect, Handles, perProcess } from "../handles.ts";
import { readRequired, type Side } from "../memory/layouts.ts";
import {
  describedFormat,
  describeFormat,
  driverCodeOf,
  driverFormat,
  type TexelFormat,
  texelBytes,
} from "./formats.ts";

export const ARRAY_FLAGS = { layered: 1, surface: 2, gather: 8 };

export interface TexelArray {
  allocation: Allocation;
  format: TexelFormat;
  /** In texels, with 0 for an axis that it lacks. Layers count as its depth. */
  extent: Shape;
  flags: number;
}

export const arrays = perProcess(() => new Handles<TexelArray>("array", "InvalidValue", "InvalidHandle"));

export function requireImages({ machine: { model } }: Call): void {
  if (!model.hasImages) throw new Refusal("NotSupported", `the ${model.name} has no textures or arrays`);
}

export function pitchesOf({ format, extent }: Pick<TexelArray, "format" | "extent">): {
  pitch: number;
  slicePitch: number;
} {
  const pitch = extent.width * texelBytes(format);
  return { pitch, slicePitch: pitch * (extent.height || 1) };
}

/** A part of an array as the side of a copy. `x` and the shape's width are in bytes. */
export function boxInArray(array: TexelArray, shape: Shape, { x = 0, y = 0, z = 0 } = {}): Side {
  const { pitch, slicePitch } = pitchesOf(array);
  const { height, depth } = array.extent;
  const fits = x + shape.width <= pitch && y + shape.height <= (height || 1) && z + shape.depth <= (depth || 1);
  expect(fits, "the copy goes beyond the array");
  return { address: array.allocation.low + x + y * pitch + z * slicePitch, pitch, slicePitch, inArray: true };
}

function create(call: Call, format: TexelFormat, extent: Shape, flags: number): number {
  const { layered, surface, gather } = ARRAY_FLAGS;
  const { width, height, depth } = extent;
  expect((flags & ~(layered | surface | gather)) === 0, "a flag is unknown; AMD GPUs have no cube maps");
  expect(!(flags & gather) || (height > 0 && depth === 0), "only an array of two dimensions can be gathered from");
  requireImages(call);
  expect(width > 0 && (flags & layered ? depth > 0 : height > 0 || depth === 0), "a side is 0");
  const { side, slices } = IMAGE_LIMITS;
  expect(width <= side && height <= side && depth <= slices, `an array is at most ${side} x ${side} x ${slices}`);
  const bytes = pitchesOf({ format, extent }).slicePitch * (depth || 1);
  const allocation = call.process.space.allocate(call, { kind: "device", context: call.thread.context, bytes });
  return arrays(call).of({ allocation, format, extent, flags });
}

/** Returns the array, if kernels can be given it. */
export function sampledArray(call: Call, handle: number): TexelArray {
  const array = arrays(call).get(handle);
  if (array.allocation.high - array.allocation.low <= MAX_IMAGE_BYTES) return array;
  throw new UnsupportedCall("textures of more than 3.75 GiB are not implemented");
}

const formatAt = (call: Call, address: number): TexelFormat =>
  describedFormat(readRequired(call, hipChannelFormatDesc, address));

const destroy = define("ptr", (call, handle) => {
  const array = arrays(call).get(handle, "ContextIsDestroyed");
  arrays(call).delete(array);
  return array.allocation.ended ? undefined : freeAfterDevice(call, array.allocation);
});

function describedArray(call: Call, handle: number): TexelArray {
  if (handle === 0) throw new Refusal("InvalidHandle", "the array is null");
  return arrays(call).get(handle);
}

const getDescriptor = (layout: typeof HIP_ARRAY_DESCRIPTOR | typeof HIP_ARRAY3D_DESCRIPTOR) =>
  define("ptr ptr", (call, out, handle) => {
    const { format, extent, flags: Flags } = describedArray(call, handle);
    expect(out !== 0, "there is nowhere to put the descriptor");
    const sides = { Width: extent.width, Height: extent.height, Depth: extent.depth, Flags };
    layout.write(call.memory, out, { ...sides, Format: driverCodeOf(format), NumChannels: format.channels });
  });

export const arrayCalls: CallTable = {
  // The struct is returned through a hidden first argument.
  hipCreateChannelDesc: defineValue("ptr int int int int uint", (call, out, x, y, z, w, f) => {
    hipChannelFormatDesc.write(call.memory, out, { x, y, z, w, f });
    return out;
  }),
  hipMallocArray: define("&ptr ptr size size uint", (call, out, format, width, height, flags) =>
    out(create(call, formatAt(call, format), { width, height, depth: 0 }, flags)),
  ),
  hipMalloc3DArray: define("&ptr ptr bytes24 uint", (call, out, format, extent, flags) =>
    out(create(call, formatAt(call, format), hipExtent.decode(extent), flags)),
  ),
  hipArrayCreate: define("&ptr ptr", (call, out, address) => {
    const { Width, Height, Format, NumChannels } = readRequired(call, HIP_ARRAY_DESCRIPTOR, address);
    out(create(call, driverFormat(Format, NumChannels), { width: Width, height: Height, depth: 0 }, 0));
  }),
  hipArray3DCreate: define("&ptr ptr", (call, out, address) => {
    const { Width, Height, Depth, Format, NumChannels, Flags } = readRequired(call, HIP_ARRAY3D_DESCRIPTOR, address);
    out(create(call, driverFormat(Format, NumChannels), { width: Width, height: Height, depth: Depth }, Flags));
  }),
  hipFreeArray: destroy,
  hipArrayDestroy: destroy,

  hipGetChannelDesc: define("ptr ptr", (call, out, handle) => {
    expect(out !== 0, "there is nowhere to put the format");
    hipChannelFormatDesc.write(call.memory, out, describeFormat(describedArray(call, handle).format));
  }),
  hipArrayGetInfo: define("ptr ptr &uint? ptr", (call, formatOut, extentOut, flagsOut, handle) => {
    const { format, extent, flags } = describedArray(call, handle);
    if (formatOut !== 0) hipChannelFormatDesc.write(call.memory, formatOut, describeFormat(format));
    if (extentOut !== 0) hipExtent.write(call.memory, extentOut, extent);
    flagsOut(flags);
  }),
  hipArrayGetDescriptor: getDescriptor(HIP_ARRAY_DESCRIPTOR),
  hipArray3DGetDescriptor: getDescriptor(HIP_ARRAY3D_DESCRIPTOR),
  hipDeviceGetTexture1DLinearMaxWidth: define("&size ptr int", (call, out, format, ordinal) => {
    const { x, y, z, w } = readRequired(call, hipChannelFormatDesc, format);
    const { hasImages } = contextAt(call, ordinal).device.model;
    expect(x + y + z + w >= 8, "the format is empty");
    out(hasImages ? Math.floor((8 * IMAGE_LIMITS.linearBytes) / (x + y + z + w)) : 0);
  }),
};
