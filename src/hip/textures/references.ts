// Texture references: structs of the host's with a twin on the device, to which binding gives a texture object.
import { line } from "../../machine/memory/box.ts";
import { awaitTransfer, queueTransfer } from "../../machine/memory/queue.ts";
import { copyTask } from "../../machine/memory/transfer.ts";
import {
  HIP_ARRAY_DESCRIPTOR,
  hipArray_Format,
  hipChannelFormatDesc,
  hipResourceDesc,
  hipResourceType,
  hipTextureDesc,
  textureReference,
} from "../abi/types.generated.ts";
import { type Call, type CallTable, define, type Out } from "../call.ts";
import { IMAGE_LIMITS } from "../device-properties.ts";
import { expect, perProcess } from "../handles.ts";
import { readRequired } from "../memory/layouts.ts";
import { globalIn, modules, variableOf } from "../modules.ts";
import type { Some, StructValue } from "../struct.ts";
import { arrays, requireImages } from "./arrays.ts";
import { flagsOf, settingsIn } from "./driver-objects.ts";
import { type ChannelDescription, describeFormat, driverCodeOf, driverFormat } from "./formats.ts";
import { createTexture, destroyTexture, filledIn, READ_AS_FRACTION, type Resource, textureAt } from "./objects.ts";

type Reference = StructValue<typeof textureReference>;
const { hipResourceTypeArray, hipResourceTypeLinear, hipResourceTypePitch2D } = hipResourceType;
const OVERRIDE_FORMAT = 1;

/** The twins of the references that hipModuleGetTexRef made. */
const twins = perProcess(() => new Map<number, number>());

function read(call: Call, address: number): Reference {
  const reference = readRequired(call, textureReference, address);
  requireImages(call);
  return reference;
}

function change(call: Call, address: number, changes: Some<Reference>): void {
  textureReference.write(call.memory, address, { ...read(call, address), ...changes });
}

async function bind(call: Call, address: number, resource: Some<Resource>): Promise<void> {
  const reference = read(call, address);
  const twin = twins(call).get(address) ?? variableOf(call, address, "texture").address;
  const sampling = filledIn(hipTextureDesc, { ...reference, normalizedCoords: reference.normalized });
  const textureObject = createTexture(call, { resource: filledIn(hipResourceDesc, resource), sampling });
  await destroyTexture(call, reference.textureObject);
  change(call, address, { textureObject });
  const task = copyTask(call, { address: twin }, { address }, line(textureReference.size));
  const operation = queueTransfer(call, call.thread.context.nullStream, task);
  if (operation) await awaitTransfer(call, operation, task);
}

/** A texture starts at an aligned address, and the caller adds the rest to its coordinates. */
function aligned(offset: Out, address: number): number {
  offset(address % IMAGE_LIMITS.alignment);
  return address - (address % IMAGE_LIMITS.alignment);
}

function bindLinear(
  call: Call,
  offset: Out,
  reference: number,
  address: number,
  desc: ChannelDescription,
  bytes: number,
) {
  const devPtr = aligned(offset, address);
  // Without a size, hipBindTexture passes the largest that there is.
  const sizeInBytes = Math.min(address + bytes, call.process.space.map.at(address)?.high ?? Infinity) - devPtr;
  return bind(call, reference, { resType: hipResourceTypeLinear, res: { linear: { devPtr, desc, sizeInBytes } } });
}

const bindPitched = (call: Call, reference: number, pitch2D: Resource["res"]["pitch2D"]): Promise<void> =>
  bind(call, reference, { resType: hipResourceTypePitch2D, res: { pitch2D } });

const bindArray = (call: Call, reference: number, array: number): Promise<void> =>
  bind(call, reference, { resType: hipResourceTypeArray, res: { array: { array } } });

const boundTo = (call: Call, address: number): Resource => textureAt(call, read(call, address).textureObject).resource;

/** The calls that set and get one field. */
const fieldCalls = (name: string, field: "filterMode" | "maxAnisotropy"): CallTable => ({
  [`hipTexRefSet${name}`]: define("ptr uint", (call, address, value) => change(call, address, { [field]: value })),
  [`hipTexRefGet${name}`]: define("&uint ptr", (call, out, address) => out(read(call, address)[field])),
});

export const referenceCalls: CallTable = {
  hipBindTexture: define("&size? ptr ptr ptr size", (call, offset, reference, address, format, bytes) =>
    bindLinear(call, offset, reference, address, readRequired(call, hipChannelFormatDesc, format), bytes),
  ),
  hipBindTexture2D: define(
    "&size? ptr ptr ptr size size size",
    (call, offset, reference, address, format, width, height, pitchInBytes) => {
      const desc = readRequired(call, hipChannelFormatDesc, format);
      return bindPitched(call, reference, { devPtr: aligned(offset, address), desc, width, height, pitchInBytes });
    },
  ),
  hipBindTextureToArray: define("ptr ptr ptr", (call, reference, array, format) => {
    expect(format !== 0, "the format is null");
    return bindArray(call, reference, array);
  }),
  hipUnbindTexture: define("ptr", async (call, address) => {
    await destroyTexture(call, read(call, address).textureObject);
    change(call, address, { textureObject: 0 });
  }),
  hipGetTextureReference: define("&ptr ptr", (call, out, symbol) => {
    requireImages(call);
    out(symbol);
  }),
  hipGetTextureAlignmentOffset: define("&size ptr", (call, out, address) => {
    read(call, address);
    out(0);
  }),

  hipModuleGetTexRef: define("&ptr ptr string", (call, out, handle, name) => {
    expect(name, "the name is null or empty");
    const code = modules(call).get(handle);
    requireImages(call);
    const twin = globalIn(call, code, name).address;
    const request = { kind: "pinned", context: code.context, bytes: textureReference.size, name } as const;
    const { low, block } = call.process.space.allocate(call, request);
    const first = { readMode: READ_AS_FRACTION, format: hipArray_Format.HIP_AD_FORMAT_FLOAT, numChannels: 1 };
    call.machine.arena.bytes(block.offset, request.bytes).set(textureReference.encode(first));
    twins(call).set(low, twin);
    out(low);
  }),
  hipTexRefSetAddress: define("&size? ptr ptr size", (call, offset, reference, address, bytes) => {
    const { format, numChannels } = read(call, reference);
    return bindLinear(call, offset, reference, address, describeFormat(driverFormat(format, numChannels)), bytes);
  }),
  hipTexRefSetAddress2D: define("ptr ptr ptr size", (call, reference, shape, devPtr, pitchInBytes) => {
    const { Width: width, Height: height, Format, NumChannels } = readRequired(call, HIP_ARRAY_DESCRIPTOR, shape);
    const desc = describeFormat(driverFormat(Format, NumChannels));
    return bindPitched(call, reference, { devPtr, desc, width, height, pitchInBytes });
  }),
  hipTexRefSetArray: define("ptr ptr uint", (call, reference, array, flags) => {
    expect(flags === OVERRIDE_FORMAT, "the flags must be HIP_TRSA_OVERRIDE_FORMAT");
    const { format } = arrays(call).get(array);
    change(call, reference, { format: driverCodeOf(format), numChannels: format.channels });
    return bindArray(call, reference, array);
  }),
  hipTexRefGetAddress: define("&ptr ptr", (call, out, address) => {
    const { resType, res } = boundTo(call, address);
    expect(resType !== hipResourceTypeArray, "the reference is bound to an array");
    out(res.linear.devPtr);
  }),
  hipTexRefGetArray: define("&ptr ptr", (call, out, address) => {
    const { resType, res } = boundTo(call, address);
    expect(resType === hipResourceTypeArray, "the reference is not bound to an array");
    out(res.array.array);
  }),

  ...fieldCalls("FilterMode", "filterMode"),
  ...fieldCalls("MaxAnisotropy", "maxAnisotropy"),
  hipTexRefSetFlags: define("ptr uint", (call, address, flags) => change(call, address, settingsIn(flags))),
  hipTexRefGetFlags: define("&uint ptr", (call, out, address) => out(flagsOf(read(call, address)))),
  hipTexRefSetFormat: define("ptr uint int", (call, address, format, numChannels) =>
    change(call, address, { format, numChannels }),
  ),
  hipTexRefGetFormat: define("&uint &int ptr", (call, format, channels, address) => {
    const reference = read(call, address);
    format(reference.format);
    channels(reference.numChannels);
  }),
  hipTexRefSetAddressMode: define("ptr uint uint", (call, address, axis, mode) => {
    expect(axis <= 2, "there are three axes");
    change(call, address, { addressMode: read(call, address).addressMode.with(axis, mode) });
  }),
  hipTexRefGetAddressMode: define("&uint ptr uint", (call, out, address, axis) => {
    expect(axis <= 1, "AMD's runtime answers for the first two axes only");
    out(read(call, address).addressMode[axis]);
  }),
};
