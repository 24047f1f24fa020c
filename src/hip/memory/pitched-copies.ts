// Copies of rows and slices.
import type { Box, Shape } from "../../machine/memory/box.ts";
import { Refusal } from "../../machine/refusal.ts";
import {
  HIP_MEMCPY3D,
  HIP_MEMCPY3DV5,
  hip_Memcpy2D,
  hipMemcpy3DBatchOp,
  hipMemcpy3DParms,
  hipMemcpy3DPeerParms,
} from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { contextAt } from "../devices.ts";
import { expect } from "../handles.ts";
import { readArray, type StructValue } from "../struct.ts";
import { arrays, boxInArray, type TexelArray } from "../textures/arrays.ts";
import { texelBytes } from "../textures/formats.ts";
import { type Copy, checkKind, isEmpty, KINDS, runBatch, runCopy } from "./copy.ts";
import { memoryTypes, readRequired } from "./layouts.ts";

const MAX_PITCH = 2 ** 31 - 1;
const OPERAND_POINTER = 1;
const SIDES = ["src", "dst"] as const;

export const driver3DLayout = ({ program }: Call) => (program.abi >= 6 ? HIP_MEMCPY3D : HIP_MEMCPY3DV5);

/** A pitch or a height of 0 means that of the shape. */
export function boxAt(base: number, pitch: number, height: number, shape: Shape, { x = 0, y = 0, z = 0 } = {}): Box {
  const rowBytes = pitch || shape.width;
  const slicePitch = rowBytes * (height || shape.height);
  expect(isEmpty(shape) || shape.width <= rowBytes, "the width is greater than the pitch");
  expect(shape.depth <= 1 || shape.height * rowBytes <= slicePitch, "the height is greater than a slice's");
  return { address: base && base + x + y * rowBytes + z * slicePitch, pitch: rowBytes, slicePitch };
}

function copy2D(
  ...[to, toPitch, from, fromPitch, width, height, kind]: [number, number, number, number, number, number, number]
): Copy {
  checkKind(kind);
  const shape = { width, height, depth: 1 };
  if (!isEmpty(shape) && width > Math.min(toPitch, fromPitch)) {
    throw new Refusal("InvalidPitchValue", "the width is greater than a pitch");
  }
  return { to: boxAt(to, toPitch, 0, shape), from: boxAt(from, fromPitch, 0, shape), shape, kind };
}

/** Where a copy has an array, its width and the places in the array are counted in texels. */
function unitOf(sides: (TexelArray | undefined)[]): number {
  const units = new Set(sides.flatMap((array) => (array ? texelBytes(array.format) : [])));
  expect(units.size <= 1, "the arrays' texels differ in size");
  return [...units][0] ?? 1;
}

export function copy3D(call: Call, given: StructValue<typeof hipMemcpy3DParms>): Copy {
  const { extent, kind } = given;
  const sides = SIDES.map((side) => {
    const handle = given[`${side}Array`];
    expect((handle === 0) !== (given[`${side}Ptr`].ptr === 0), "each side needs either an array or a pointer");
    return handle === 0 ? undefined : arrays(call).get(handle);
  });
  const unit = unitOf(sides);
  const shape = { ...extent, width: extent.width * unit };
  const [source, target] = SIDES.map((side, at) => {
    const position = given[`${side}Pos`];
    if (sides[at]) return boxInArray(sides[at], shape, { ...position, x: position.x * unit });
    const { ptr, pitch, xsize, ysize } = given[`${side}Ptr`];
    if (pitch < xsize) throw new Refusal("InvalidPitchValue", "a pitch is less than its row's size");
    expect(pitch < MAX_PITCH, "a pitch is too large");
    expect(position.x + shape.width <= pitch, "the rows end beyond their pitch");
    return boxAt(ptr, pitch, ysize, shape, position);
  });
  checkKind(kind);
  return { to: target, from: source, shape, kind };
}

type DriverParameters = StructValue<typeof hip_Memcpy2D> & Partial<StructValue<typeof HIP_MEMCPY3D>>;

export function driverCopy(call: Call, given: DriverParameters): Copy {
  const shape = { width: given.WidthInBytes, height: given.Height, depth: given.Depth ?? 1 };
  const types = memoryTypes(call);
  const [source, target] = SIDES.map((side) => {
    const [type, pitch] = [given[`${side}MemoryType`], given[`${side}Pitch`]];
    const position = { x: given[`${side}XInBytes`], y: given[`${side}Y`], z: given[`${side}Z`] };
    if (type === types.array) return boxInArray(arrays(call).get(given[`${side}Array`]), shape, position);
    expect([types.host, types.device, types.unified].includes(type) || isEmpty(shape), "a memory type is unknown");
    expect(pitch <= MAX_PITCH, "a pitch is too large");
    const base = given[type === types.host ? (`${side}Host` as const) : (`${side}Device` as const)];
    return boxAt(base, pitch, given[`${side}Height`] ?? 0, shape, position);
  });
  const onDevices = given.srcMemoryType === types.device && given.dstMemoryType === types.device;
  return { to: target, from: source, shape, kind: onDevices ? KINDS.deviceToDevice : KINDS.default };
}

function peerCopy3D(call: Call, address: number): Copy {
  const given = readRequired(call, hipMemcpy3DPeerParms, address);
  for (const side of SIDES) contextAt(call, given[`${side}Device`]);
  return copy3D(call, { ...given, kind: KINDS.deviceToDevice });
}

function batchedCopy(call: Call, { src, dst, extent }: StructValue<typeof hipMemcpy3DBatchOp>): Copy {
  const sides = [src, dst].map(({ type, op }) =>
    type === OPERAND_POINTER ? undefined : arrays(call).get(op.array.array),
  );
  const unit = unitOf(sides);
  const shape = { ...extent, width: extent.width * unit };
  const [source, target] = [src, dst].map(({ op: { ptr, array } }, at) =>
    sides[at]
      ? boxInArray(sides[at], shape, { ...array.offset, x: array.offset.x * unit })
      : boxAt(ptr.ptr, ptr.rowLength * unit, ptr.layerHeight, shape),
  );
  return { to: target, from: source, shape, kind: KINDS.default };
}

/** The blocking and the asynchronous call that take a struct. */
function structCalls(name: string, read: (call: Call, address: number) => Copy): CallTable {
  return {
    [name]: define("ptr", (call, address) => runCopy(call, read(call, address), "blocking")),
    [`${name}Async`]: define("ptr stream", (call, address, stream) =>
      runCopy(call, read(call, address), "async", stream),
    ),
  };
}

const driver2DCalls = structCalls("hipMemcpyParam2D", (call, at) =>
  driverCopy(call, readRequired(call, hip_Memcpy2D, at)),
);

export const pitchedCopyCalls: CallTable = {
  hipMemcpy2D: define("ptr size ptr size size size uint", (call, ...args) =>
    runCopy(call, copy2D(...args), "blocking"),
  ),
  hipMemcpy2DAsync: define(
    "ptr size ptr size size size uint stream",
    (call, to, toPitch, from, fromPitch, width, height, kind, stream) =>
      runCopy(call, copy2D(to, toPitch, from, fromPitch, width, height, kind), "async", stream),
  ),
  ...driver2DCalls,
  hipDrvMemcpy2DUnaligned: driver2DCalls.hipMemcpyParam2D,
  ...structCalls("hipMemcpy3D", (call, at) => copy3D(call, readRequired(call, hipMemcpy3DParms, at))),
  ...structCalls("hipDrvMemcpy3D", (call, at) => driverCopy(call, readRequired(call, driver3DLayout(call), at))),
  ...structCalls("hipMemcpy3DPeer", peerCopy3D),
  hipMemcpy3DBatchAsync: define("size ptr &size? size stream", (call, count, list, failedAt, flags, stream) => {
    expect(count > 0 && list !== 0 && flags === 0, "the batch is null or empty, or the flags are not 0");
    return runBatch(
      call,
      readArray(call.memory, list, hipMemcpy3DBatchOp, count).map((entry) => batchedCopy(call, entry)),
      failedAt,
      stream,
    );
  }),
};
