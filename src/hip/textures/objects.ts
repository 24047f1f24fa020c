// Texture and surface objects. A handle is the address of descriptors that kernels read.

import type { Target } from "../../isa/instruction.ts";
import {
  ADDRESS_MODES,
  bufferDescriptor,
  imageDescriptor,
  samplerDescriptor,
} from "../../isa/memory/image-descriptor.ts";
import { targetNamed } from "../../isa/targets.ts";
import type { Allocation } from "../../machine/memory/allocation.ts";
import { extentOf } from "../../machine/memory/box.ts";
import { freeAfterDevice } from "../../machine/memory/free.ts";
import { Refusal } from "../../machine/refusal.ts";
import {
  hipChannelFormatKind,
  hipResourceDesc,
  hipResourceType,
  hipResourceViewDesc,
  hipTextureDesc,
} from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { IMAGE_LIMITS } from "../device-properties.ts";
import { expect, perProcess } from "../handles.ts";
import { readRequired } from "../memory/layouts.ts";
import { requireKnown } from "../memory/pointers.ts";
import type { Some, Struct, StructValue } from "../struct.ts";
import { ARRAY_FLAGS, pitchesOf, requireImages, sampledArray } from "./arrays.ts";
import {
  describedFormat,
  hardwareFormat,
  hsaTypeAndOrder,
  type TexelFormat,
  texelBytes,
  viewFormat,
} from "./formats.ts";

export type Resource = StructValue<typeof hipResourceDesc>;
export type Sampling = StructValue<typeof hipTextureDesc>;
export type View = StructValue<typeof hipResourceViewDesc>;

export interface Texture {
  resource: Resource;
  sampling: Sampling;
  view?: View;
}

const FILTER_LINEAR = 1;
export const READ_AS_FRACTION = 1;
/** Where the device library looks, in words. */
const OBJECT = { typeAndOrder: 8, width: 10, sampler: 12, words: 20 };

const objects = perProcess(() => new Map<number, Texture & { allocation: Allocation }>());

/** A struct as C would hold it, in which the members of a union overlap and what is not given is zero. */
export const filledIn = <T>(layout: Struct<T>, given: NoInfer<Some<T>>): T => layout.decode(layout.encode(given));

interface Image {
  words: Uint32Array;
  format: TexelFormat;
  width: number;
}

/** Only four bytes that are read as fractions can be sRGB. */
const isSrgb = ({ kind, bits, channels }: TexelFormat, { sRGB, readMode }: Sampling): number =>
  Number(
    sRGB !== 0 &&
      readMode === READ_AS_FRACTION &&
      kind === hipChannelFormatKind.hipChannelFormatKindUnsigned &&
      bits === 8 &&
      channels === 4,
  );

function checkMemory(call: Call, address: number, bytes: number): void {
  expect(
    address !== 0 && address % IMAGE_LIMITS.alignment === 0,
    `the address is not a multiple of ${IMAGE_LIMITS.alignment}`,
  );
  const { kind, high } = requireKnown(call, address);
  expect(kind === "mapping" || address + bytes <= high, "the texture goes beyond its allocation");
}

function arrayImage(call: Call, target: Target, { resource, sampling, view }: Texture): Image {
  const array = sampledArray(call, resource.res.array.array);
  const { width, height, depth } = array.extent;
  const format = view?.format ? viewFormat(view.format) : array.format;
  expect(texelBytes(format) === texelBytes(array.format), "the view's texels differ in size from the array's");
  if (depth > 0 && sampling.filterMode === FILTER_LINEAR && target.name === "gfx90a") {
    throw new Refusal("NotSupported", "gfx90a cannot filter an array that has depth or layers");
  }
  const axes = 1 + Number(height > 0) + Number(depth > 0);
  // The layers of a one-dimensional array are its rows.
  const [rows, slices] = height > 0 ? [height, depth || 1] : [depth || 1, 1];
  const words = imageDescriptor(
    target,
    array.allocation.low,
    hardwareFormat(format, sampling.readMode === READ_AS_FRACTION),
    {
      ...pitchesOf(array),
      ...{ lastColumn: width - 1, lastRow: rows - 1, lastSlice: slices - 1 },
      axes,
      isSrgb: isSrgb(format, sampling),
      filteredAxes: array.flags & ARRAY_FLAGS.layered ? axes - 1 : axes,
    },
  );
  return { words, format, width };
}

function imageOf(call: Call, texture: Texture): Image {
  const target = targetNamed(call.machine.model.target) as Target;
  const { resType, res } = texture.resource;
  if (resType === hipResourceType.hipResourceTypeArray) return arrayImage(call, target, texture);
  expect(resType !== hipResourceType.hipResourceTypeMipmappedArray, "the mipmapped array is null, or was never made");
  expect(resType <= hipResourceType.hipResourceTypePitch2D, `${resType} is not a hipResourceType`);
  expect(!texture.view, "only an array can have a view");
  const { devPtr, desc, width, height, pitchInBytes: pitch } = res.pitch2D;
  const format = describedFormat(desc);
  const code = hardwareFormat(format, texture.sampling.readMode === READ_AS_FRACTION);
  if (resType === hipResourceType.hipResourceTypeLinear) {
    expect(!isSrgb(format, texture.sampling), "a texture over linear memory cannot be sRGB");
    const texels = Math.floor(res.linear.sizeInBytes / texelBytes(format));
    expect(texels > 0 && texels < IMAGE_LIMITS.linearTexels, "the texture is empty or too long");
    checkMemory(call, devPtr, res.linear.sizeInBytes);
    return { words: bufferDescriptor(target, devPtr, code, texels), format, width: texels };
  }
  expect(Math.min(width, height) > 0 && Math.max(width, height) < IMAGE_LIMITS.side, "a side is 0 or too long");
  const rowBytes = width * texelBytes(format);
  expect(
    pitch >= rowBytes && pitch % IMAGE_LIMITS.alignment === 0,
    `the pitch is too small, or no multiple of ${IMAGE_LIMITS.alignment}`,
  );
  checkMemory(call, devPtr, extentOf({ address: devPtr, pitch }, { width: rowBytes, height, depth: 1 }));
  const sides = { lastColumn: width - 1, lastRow: height - 1, lastSlice: 0, isSrgb: isSrgb(format, texture.sampling) };
  return {
    words: imageDescriptor(target, devPtr, code, { ...sides, pitch, slicePitch: 0, axes: 2, filteredAxes: 2 }),
    format,
    width,
  };
}

/** As in the real runtime, the first axis's address mode holds for all, and a border is zero. */
function samplerOf({ addressMode: [mode], normalizedCoords, filterMode }: Sampling): Uint32Array {
  const repeats = mode === ADDRESS_MODES.wrap || mode === ADDRESS_MODES.mirror;
  return samplerDescriptor({
    addressMode: repeats && !normalizedCoords ? ADDRESS_MODES.clamp : mode & 3,
    unnormalised: Number(!normalizedCoords),
    linear: Number(filterMode === FILTER_LINEAR),
  });
}

export function createTexture(call: Call, texture: Texture): number {
  requireImages(call);
  const { sampling } = texture;
  const { words, format, width } = imageOf(call, texture);
  if (sampling.maxAnisotropy !== 0 || sampling.mipmapLevelBias !== 0) {
    throw new Refusal("NotSupported", "AMD's runtime takes neither anisotropy nor a bias");
  }
  const content = new Uint32Array(OBJECT.words);
  content.set(words);
  content.set(hsaTypeAndOrder(format), OBJECT.typeAndOrder);
  content[OBJECT.width] = width;
  content.set(samplerOf(sampling), OBJECT.sampler);
  const { context } = call.thread;
  const request = { kind: "runtime", context, bytes: content.byteLength, name: "a texture or surface object" } as const;
  const allocation = call.process.space.allocate(call, request);
  call.machine.arena.bytes(allocation.block.offset, request.bytes).set(new Uint8Array(content.buffer));
  objects(call).set(allocation.low, { ...texture, allocation });
  return allocation.low;
}

export function textureAt(call: Call, handle: number): Texture & { allocation: Allocation } {
  const texture = objects(call).get(handle);
  expect(texture, "the object is null, was destroyed, or was never made");
  return texture;
}

export async function destroyTexture(call: Call, handle: number): Promise<void> {
  if (handle === 0) return;
  const { allocation } = textureAt(call, handle);
  objects(call).delete(handle);
  if (!allocation.ended) await freeAfterDevice(call, allocation);
}

/** The call that writes one of the descriptions that a texture was made from. */
export const describeTexture = <T>(layout: Struct<T>, part: (texture: Texture) => NoInfer<Some<T>>) =>
  define("ptr ptr", (call, out, handle) => {
    requireImages(call);
    expect(out !== 0, "there is nowhere to put the description");
    layout.write(call.memory, out, part(textureAt(call, handle)));
  });

export const objectCalls: CallTable = {
  hipCreateTextureObject: define("&ptr ptr ptr ptr", (call, out, resource, sampling, view) =>
    out(
      createTexture(call, {
        resource: readRequired(call, hipResourceDesc, resource),
        sampling: readRequired(call, hipTextureDesc, sampling),
        view: view === 0 ? undefined : hipResourceViewDesc.read(call.memory, view),
      }),
    ),
  ),
  hipDestroyTextureObject: define("ptr", destroyTexture),
  hipGetTextureObjectResourceDesc: describeTexture(hipResourceDesc, ({ resource }) => resource),
  hipGetTextureObjectTextureDesc: describeTexture(hipTextureDesc, ({ sampling }) => sampling),
  hipGetTextureObjectResourceViewDesc: describeTexture(hipResourceViewDesc, ({ view }) => view ?? {}),

  hipCreateSurfaceObject: define("&ptr ptr", (call, out, address) => {
    requireImages(call);
    const resource = readRequired(call, hipResourceDesc, address);
    expect(resource.resType === hipResourceType.hipResourceTypeArray, "a surface needs an array");
    const { flags } = sampledArray(call, resource.res.array.array);
    expect(flags === 0 || flags & ARRAY_FLAGS.surface, "the array lacks hipArraySurfaceLoadStore");
    out(createTexture(call, { resource, sampling: filledIn(hipTextureDesc, {}) }));
  }),
  hipDestroySurfaceObject: define("ptr", destroyTexture),
};
