// The copies that name an array directly. Those that take a struct are with the other copies of rows.
import { type Box, line, type Shape } from "../../machine/memory/box.ts";
import { Refusal } from "../../machine/refusal.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { type Copy, checkKind, isEmpty, KINDS, runCopy } from "../memory/copy.ts";
import type { Side } from "../memory/layouts.ts";
import { arrays, boxInArray, pitchesOf } from "./arrays.ts";

/** From a place in an array on, over the ends of its rows. */
function runIn(call: Call, handle: number, x: number, y: number, bytes: number): Side {
  const array = arrays(call).get(handle);
  const { pitch, slicePitch } = pitchesOf(array);
  expect(x + y * pitch + bytes <= slicePitch, "the copy goes beyond the array");
  return { address: array.allocation.low + x + y * pitch, inArray: true };
}

function rowsIn(call: Call, handle: number, x: number, y: number, shape: Shape): Box {
  if (handle === 0) throw new Refusal("InvalidHandle", "the array is null");
  const array = arrays(call).get(handle);
  return isEmpty(shape) ? { address: array.allocation.low } : boxInArray(array, shape, { x, y });
}

function rowsAt(address: number, pitch: number, shape: Shape): Box {
  expect(address !== 0, "the pointer is null");
  if (pitch < shape.width || pitch === 0) throw new Refusal("InvalidPitchValue", "the width is greater than the pitch");
  return { address, pitch };
}

type Numbers<N extends number, Done extends number[] = []> = Done["length"] extends N
  ? Done
  : Numbers<N, [...Done, number]>;

function toArray2D(call: Call, ...[array, x, y, from, pitch, width, height, kind]: Numbers<8>): Copy {
  checkKind(kind);
  const shape = { width, height, depth: 1 };
  return { from: rowsAt(from, pitch, shape), to: rowsIn(call, array, x, y, shape), shape, kind };
}

function fromArray2D(call: Call, ...[to, pitch, array, x, y, width, height, kind]: Numbers<8>): Copy {
  checkKind(kind);
  const shape = { width, height, depth: 1 };
  return { to: rowsAt(to, pitch, shape), from: rowsIn(call, array, x, y, shape), shape, kind };
}

function run(to: Box, from: Box, bytes: number, kind = KINDS.default): Copy {
  expect(to.address !== 0 && from.address !== 0, "the pointer is null");
  return { to, from, shape: line(bytes), kind };
}

/** The driver's calls stay within the first row. */
function firstRow(call: Call, handle: number, x: number, bytes: number): Side {
  const { address } = boxInArray(arrays(call).get(handle), line(bytes), { x });
  return { address, inArray: true };
}

const toArray = (call: Call, ...[array, x, address, bytes]: Numbers<4>): Copy =>
  run(firstRow(call, array, x, bytes), { address }, bytes);
const fromArray = (call: Call, ...[address, array, x, bytes]: Numbers<4>): Copy =>
  run({ address }, firstRow(call, array, x, bytes), bytes);

/** The blocking call, and the one that takes a stream as well. */
function copyCall<Given extends number[]>(signature: string, read: (call: Call, ...given: Given) => Copy) {
  const blocking = define(signature as "", (call, ...given) =>
    runCopy(call, read(call, ...(given as unknown as Given)), "blocking"),
  );
  const async = define(`${signature} stream` as "stream", (call, ...given) =>
    runCopy(call, read(call, ...(given as unknown as Given)), "async", given.at(-1)),
  );
  return { blocking, async };
}

const ROWS = "ptr size size size size size size uint";
const RUN = "ptr size size size";
const [rowsTo, rowsFrom] = [copyCall(ROWS, toArray2D), copyCall(ROWS, fromArray2D)];
const [runTo, runFrom] = [copyCall(RUN, toArray), copyCall(RUN, fromArray)];

export const arrayCopyCalls: CallTable = {
  hipMemcpy2DToArray: rowsTo.blocking,
  hipMemcpy2DToArrayAsync: rowsTo.async,
  hipMemcpy2DFromArray: rowsFrom.blocking,
  hipMemcpy2DFromArrayAsync: rowsFrom.async,
  hipMemcpyHtoA: runTo.blocking,
  hipMemcpyHtoAAsync: runTo.async,
  hipMemcpyDtoA: runTo.blocking,
  hipMemcpyAtoH: runFrom.blocking,
  hipMemcpyAtoHAsync: runFrom.async,
  hipMemcpyAtoD: runFrom.blocking,
  hipMemcpyToArray: define("ptr size size ptr size uint", (call, array, x, y, address, bytes, kind) =>
    runCopy(call, run(runIn(call, array, x, y, bytes), { address }, bytes, kind), "blocking"),
  ),
  hipMemcpyFromArray: define("ptr ptr size size size uint", (call, address, array, x, y, bytes, kind) =>
    runCopy(call, run({ address }, runIn(call, array, x, y, bytes), bytes, kind), "blocking"),
  ),
  hipMemcpyAtoA: define("ptr size ptr size size", (call, to, toX, from, fromX, bytes) =>
    runCopy(call, run(firstRow(call, to, toX, bytes), firstRow(call, from, fromX, bytes), bytes), "blocking"),
  ),
  hipMemcpy2DArrayToArray: define(
    "ptr size size ptr size size size size uint",
    (call, target, toX, toY, source, fromX, fromY, width, height, kind) => {
      checkKind(kind);
      const shape = { width, height, depth: 1 };
      const [to, from] = [rowsIn(call, target, toX, toY, shape), rowsIn(call, source, fromX, fromY, shape)];
      return runCopy(call, { to, from, shape, kind }, "blocking");
    },
  ),
};
