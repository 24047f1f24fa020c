// Copies of rows and slices.
import type { Box, Shape } from "../../machine/memory/box.ts";
import { Refusal, UnsupportedCall } from "../../machine/refusal.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { contextAt } from "../devices.ts";
import { expect } from "../handles.ts";
import { readArray, type StructValue, struct } from "../struct.ts";
import { type Copy, checkKind, isEmpty, KINDS, runBatch, runCopy } from "./copy.ts";
import { extent, location, memoryTypes, pitchedPointer, position, readRequired } from "./layouts.ts";

const MAX_PITCH = 2 ** 31 - 1;
const NO_ARRAYS = "copies to and from arrays are not implemented";

const side3D = struct({ array: "ptr", position, pointer: pitchedPointer });
export const copy3DParameters = struct({ from: side3D, to: side3D, extent, kind: "uint" });
type Copy3DParameters = StructValue<typeof copy3DParameters>;

const peerSide = struct({ side: side3D, device: "int" });
const peerParameters = struct({ from: peerSide, to: peerSide, extent });

const OPERAND_POINTER = 1;
const operand = struct({ type: "int", address: "ptr", pitch: "size", height: "size", hint: location });
const batchEntry = struct({ from: operand, to: operand, extent, order: "int", flags: "uint" });

const places = { type: "int", host: "ptr", device: "ptr", array: "ptr" } as const;
const driverSide2D = struct({ x: "size", y: "size", ...places, pitch: "size" });
const driver2D = struct({ from: driverSide2D, to: driverSide2D, width: "size", height: "size" });

/** HIP_MEMCPY3D, whose numbers grew to 64 bits in libamdhip64.so.6. */
function driver3DWith(number: "uint" | "size") {
  const side = struct({ x: number, y: number, z: number, level: number, ...places, pitch: number, height: number });
  return struct({ from: side, to: side, width: number, height: number, depth: number });
}
const [OLD_DRIVER_3D, DRIVER_3D] = [driver3DWith("uint"), driver3DWith("size")];
export const driver3DLayout = ({ program }: Call) => (program.abi >= 6 ? DRIVER_3D : OLD_DRIVER_3D);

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

export function copy3D({ from, to, extent: shape, kind }: Copy3DParameters): Copy {
  const [source, target] = [from, to].map(({ array, position, pointer: { ptr, pitch, xsize, ysize } }) => {
    expect((array === 0) !== (ptr === 0), "each side needs either an array or a pointer");
    if (array !== 0) throw new UnsupportedCall(NO_ARRAYS);
    if (pitch < xsize) throw new Refusal("InvalidPitchValue", "a pitch is less than its row's size");
    expect(pitch < MAX_PITCH, "a pitch is too large");
    expect(position.x + shape.width <= pitch, "the rows end beyond their pitch");
    return boxAt(ptr, pitch, ysize, shape, position);
  });
  checkKind(kind);
  return { to: target, from: source, shape, kind };
}

type DriverSide = StructValue<typeof driverSide2D> & { z?: number; height?: number };

export function driverCopy(
  call: Call,
  { from, to, width, height, depth = 1 }: { from: DriverSide; to: DriverSide } & Omit<Shape, "depth"> & Partial<Shape>,
): Copy {
  const shape = { width, height, depth };
  const types = memoryTypes(call);
  const [source, target] = [from, to].map((side) => {
    if (side.type === types.array) throw new UnsupportedCall(NO_ARRAYS);
    expect([types.host, types.device, types.unified].includes(side.type) || isEmpty(shape), "a memory type is unknown");
    expect(side.pitch <= MAX_PITCH, "a pitch is too large");
    return boxAt(side.type === types.host ? side.host : side.device, side.pitch, side.height ?? 0, shape, side);
  });
  return { to: target, from: source, shape, kind: KINDS.default };
}

function peerCopy3D(call: Call, address: number): Copy {
  const { from, to, extent } = readRequired(call, peerParameters, address);
  for (const { device } of [from, to]) contextAt(call, device);
  return copy3D({ from: from.side, to: to.side, extent, kind: KINDS.deviceToDevice });
}

function batchedCopy({ from, to, extent: shape }: StructValue<typeof batchEntry>): Copy {
  const [source, target] = [from, to].map(({ type, address, pitch, height }) => {
    if (type !== OPERAND_POINTER) throw new UnsupportedCall(NO_ARRAYS);
    return boxAt(address, pitch, height, shape);
  });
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

const driver2DCalls = structCalls("hipMemcpyParam2D", (call, at) => driverCopy(call, readRequired(call, driver2D, at)));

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
  ...structCalls("hipMemcpy3D", (call, at) => copy3D(readRequired(call, copy3DParameters, at))),
  ...structCalls("hipDrvMemcpy3D", (call, at) => driverCopy(call, readRequired(call, driver3DLayout(call), at))),
  ...structCalls("hipMemcpy3DPeer", peerCopy3D),
  hipMemcpy3DBatchAsync: define("size ptr &size? size stream", (call, count, list, failedAt, flags, stream) => {
    expect(count > 0 && list !== 0 && flags === 0, "the batch is null or empty, or the flags are not 0");
    return runBatch(call, readArray(call.memory, list, batchEntry, count).map(batchedCopy), failedAt, stream);
  }),
};
