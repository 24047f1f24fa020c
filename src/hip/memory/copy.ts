// What all copies have in common: their checks, and whether the host waits.
import { extentOf, line, type Shape } from "../../machine/memory/box.ts";
import { awaitTransfer, deviceSide, queueTransfer } from "../../machine/memory/queue.ts";
import { copyTask, type Transfer } from "../../machine/memory/transfer.ts";
import { MARKER } from "../../machine/operation.ts";
import { Refusal } from "../../machine/refusal.ts";
import type { Call, Out, Outcome } from "../call.ts";
import { expect } from "../handles.ts";
import { streamOf } from "../streams.ts";
import type { Side } from "./layouts.ts";
import { mustWait } from "./pointers.ts";

export const KINDS = { hostToHost: 0, hostToDevice: 1, deviceToHost: 2, deviceToDevice: 3, default: 4, noCu: 1024 };

/** The real runtime never waits for an asynchronous pitched upload. Beyond this size, waiting is cheaper than a copy. */
const STAGED_PITCHED_BYTES = 2 ** 26;

export interface Copy {
  to: Side;
  from: Side;
  shape: Shape;
  /** A hipMemcpyKind. */
  kind: number;
}

/** "peer" is as "async", and the null stream of the receiving device waits for the copy. */
type CopyMode = "blocking" | "async" | "peer";

export function checkKind(kind: number): void {
  if (kind > KINDS.default && kind !== KINDS.noCu) {
    throw new Refusal("InvalidMemcpyDirection", `${kind} is not a hipMemcpyKind`);
  }
}

export const linearCopy = (to: number, from: number, bytes: number, kind: number): Copy => ({
  to: { address: to },
  from: { address: from },
  shape: line(bytes),
  kind,
});

export const isEmpty = ({ width, height, depth }: Shape): boolean => width * height * depth === 0;

/** Whether the kind puts the target, and the source, in a GPU's memory. */
export const namesDevice = (kind: number): { to: boolean; from: boolean } => {
  const both = kind === KINDS.deviceToDevice || kind === KINDS.noCu;
  return { to: both || kind === KINDS.hostToDevice, from: both || kind === KINDS.deviceToHost };
};

/** The pointers decide the direction. For one run of bytes, the kind matters only when HIP knows neither of them. */
export function taskForCopy(call: Call, copy: Copy): Transfer {
  const { to, from, shape, kind } = copy;
  checkKind(kind);
  const task = copyTask(call, to, from, shape);
  const named = namesDevice(kind);
  expect(
    task.target || task.source || !(named.to || named.from),
    "the kind names device memory, but both pointers are ordinary host memory",
  );
  const isMisnamed = (named.to && !task.target) || (named.from && !task.source);
  expect(!from.pitch || !isMisnamed || call.process.xnack, "the kind names device memory for ordinary host memory");
  task.parameters = copy;
  return task;
}

/** In a graph, a copy between ordinary host memory and any other must name that direction, or none. */
export function fitsPageableSide({ target, source }: Transfer, kind: number): boolean {
  return !target === !source || kind === KINDS.default || kind === (target ? KINDS.hostToDevice : KINDS.deviceToHost);
}

export const MISDIRECTED = "the kind does not fit a copy to or from ordinary host memory";

/** The real runtime decides by the pointers for one run of bytes, and by the kind for rows. */
function hostWaits({ release }: Call, copy: Copy, task: Transfer, mode: CopyMode): boolean {
  const { target, source } = task;
  if (!target || !source || (mode === "blocking" && (copy.to.inArray || copy.from.inArray))) return true;
  const [to, from] = [deviceSide(target), deviceSide(source)];
  const withinHost = !to && !from;
  if (copy.from.pitch) {
    if (withinHost && (copy.kind === KINDS.hostToHost || copy.kind === KINDS.default)) return true;
    const named = copy.kind === KINDS.default && release.rowCopiesGoByPointers ? { to, from } : namesDevice(copy.kind);
    return mode === "blocking" && !(named.to && named.from);
  }
  if (mode === "blocking") return !to || to !== from || mustWait(task);
  return withinHost && release.hostCopiesWait && target.context === source.context;
}

/** Whether an asynchronous upload takes a copy of its source at once, so that the host need not wait. */
export function isStaged({ release }: Call, { from, shape }: Copy, { target, source }: Transfer): boolean {
  const most = from.pitch ? STAGED_PITCHED_BYTES : release.asyncPageableUploadBytes;
  return deviceSide(target) !== undefined && !source && extentOf(from, shape) <= most;
}

export function runCopy(call: Call, copy: Copy, mode: CopyMode, streamHandle = 0): Outcome {
  const stream = streamOf(call, streamHandle);
  const isNode = stream.capture && !copy.from.pitch && call.release.checksCapturedCopies;
  if (isEmpty(copy.shape)) return expect(!isNode, "an empty copy cannot be captured");
  let task = taskForCopy(call, copy);
  expect(!isNode || fitsPageableSide(task, copy.kind), MISDIRECTED);
  const to = deviceSide(task.target);
  let waits = hostWaits(call, copy, task, mode);
  if (mode !== "async" && !waits) call.remark = `${call.name} does not wait for this copy, as it stays in GPU memory.`;
  if (mode === "async" && !stream.capture && isStaged(call, copy, task)) {
    const data = call.memory.read(copy.from.address, extentOf(copy.from, copy.shape));
    const staged = { ...copy.from, address: 0, data };
    task = copyTask(call, copy.to, staged, copy.shape);
    waits = false;
  }
  const operation = queueTransfer(call, stream, task);
  if (!operation) return undefined;
  if (mode === "peer" && to && to !== stream.context) to.nullStream.submit(call, MARKER, [operation]);
  return waits ? awaitTransfer(call, operation, task) : undefined;
}

/** `failedAt` gets the index of the copy that failed, or all ones. */
export async function runBatch(call: Call, copies: Copy[], failedAt: Out<bigint>, streamHandle: number): Promise<void> {
  for (const [at, copy] of copies.entries()) {
    failedAt(BigInt(at));
    await runCopy(call, copy, "async", streamHandle);
  }
  failedAt(2n ** 64n - 1n);
}
