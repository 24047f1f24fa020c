import { awaitTransfer, queueTransfer } from "../../machine/memory/queue.ts";
import { fillTask, type Transfer } from "../../machine/memory/transfer.ts";
import { hipExtent, hipPitchedPtr } from "../abi/types.generated.ts";
import { type Call, type CallTable, define, type Outcome } from "../call.ts";
import { expect } from "../handles.ts";
import { streamOf } from "../streams.ts";
import { DEVICE_FLAGS } from "./allocation.ts";
import { boxAt } from "./pitched-copies.ts";
import { mustWait } from "./pointers.ts";

/** From this size on, a fill has an aligned middle, which the real runtime cannot reach from a misaligned start. */
const WIDE_FILL_BYTES = 16;

/** As hipMemsetParams has it, with slices. The width is in elements. */
export interface Fill {
  address: number;
  value: number;
  elementBytes: number;
  width: number;
  height?: number;
  depth?: number;
  pitch?: number;
  sliceHeight?: number;
}

export function taskForFill(call: Call, fill: Fill): Transfer {
  const { address, value, elementBytes, width, height = 1, depth = 1, pitch = 0, sliceHeight = 0 } = fill;
  const isMisaligned = address % elementBytes !== 0 && width * elementBytes >= WIDE_FILL_BYTES;
  expect(!isMisaligned, `the address is no multiple of ${elementBytes}, for which AMD's runtime aborts`);
  const shape = { width: width * elementBytes, height, depth };
  const pattern = new Uint8Array(Uint32Array.of(value).buffer, 0, elementBytes);
  const task = fillTask(call, boxAt(address, height * depth > 1 ? pitch : 0, sliceHeight, shape), pattern, shape);
  task.parameters = fill;
  return task;
}

/** Without a stream it is the blocking call, which even so does not wait at the base of ordinary device memory. */
function runFill(call: Call, fill: Fill, streamHandle?: number): Outcome {
  const stream = streamOf(call, streamHandle ?? 0);
  const isEmpty = fill.width === 0 || fill.height === 0 || fill.depth === 0;
  if (isEmpty) return expect(!stream.capture, "an empty fill cannot be captured");
  const task = taskForFill(call, fill);
  const operation = queueTransfer(call, stream, task);
  const { kind, low, flags } = task.target ?? {};
  const ordinary = kind === "pool" || kind === "mapping" || (kind === "device" && flags === DEVICE_FLAGS.default);
  const waits = streamHandle === undefined && (!ordinary || low !== fill.address || mustWait(task));
  return operation && waits ? awaitTransfer(call, operation, task) : undefined;
}

function lineCalls(name: string, elementBytes: number): CallTable {
  const handler = (call: Call, address: number, value: number, width: number, stream?: number): Outcome =>
    runFill(call, { address, value, elementBytes, width }, stream);
  return { [name]: define("ptr uint size", handler), [`${name}Async`]: define("ptr uint size stream", handler) };
}

function rowCalls(name: string, elementBytes: number): CallTable {
  const handler = (
    call: Call,
    ...[address, pitch, value, width, height, stream]: [number, number, number, number, number, number?]
  ): Outcome => runFill(call, { address, value, elementBytes, width, height, pitch }, stream);
  return {
    [name]: define("ptr size uint size size", handler),
    [`${name}Async`]: define("ptr size uint size size stream", handler),
  };
}

function fill3D(call: Call, pointer: Uint8Array, value: number, shape: Uint8Array, stream?: number): Outcome {
  const { ptr: address, pitch, ysize: sliceHeight } = hipPitchedPtr.decode(pointer);
  return runFill(call, { address, value, elementBytes: 1, ...hipExtent.decode(shape), pitch, sliceHeight }, stream);
}

export const fillCalls: CallTable = {
  ...lineCalls("hipMemset", 1),
  ...lineCalls("hipMemsetD8", 1),
  ...lineCalls("hipMemsetD16", 2),
  ...lineCalls("hipMemsetD32", 4),
  ...rowCalls("hipMemset2D", 1),
  ...rowCalls("hipMemsetD2D8", 1),
  ...rowCalls("hipMemsetD2D16", 2),
  ...rowCalls("hipMemsetD2D32", 4),
  hipMemset3D: define("bytes32 uint bytes24", fill3D),
  hipMemset3DAsync: define("bytes32 uint bytes24 stream", fill3D),
};
