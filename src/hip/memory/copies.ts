import { line } from "../../machine/memory/box.ts";
import { awaitTransfer, deviceSide, queueTransfer } from "../../machine/memory/queue.ts";
import { copyTask, fillTask } from "../../machine/memory/transfer.ts";
import { type Call, type CallTable, define, type Outcome } from "../call.ts";
import { streamOf } from "../streams.ts";

function copy(call: Call, to: number, from: number, bytes: number, stream: number, isAsync: boolean): Outcome {
  if (bytes === 0) return;
  const task = copyTask(call, { address: to }, { address: from }, line(bytes));
  const operation = queueTransfer(call, streamOf(call, stream), task);
  const onOneDevice = deviceSide(task.target) && deviceSide(task.target) === deviceSide(task.source);
  const waits = isAsync ? !task.target || !task.source : !onOneDevice;
  return operation && waits ? awaitTransfer(call, operation, task) : undefined;
}

function fill(call: Call, to: number, value: number, bytes: number, stream: number, isAsync: boolean): Outcome {
  if (bytes === 0) return;
  const task = fillTask(call, { address: to }, Uint8Array.of(value), line(bytes));
  const operation = queueTransfer(call, streamOf(call, stream), task);
  const waits = !isAsync && !(task.target?.kind === "device" && task.target.low === to);
  return operation && waits ? awaitTransfer(call, operation, task) : undefined;
}

export const copyCalls: CallTable = {
  hipMemcpy: define("ptr ptr size int", (call, to, from, bytes) => copy(call, to, from, bytes, 0, false)),
  hipMemcpyAsync: define("ptr ptr size int stream", (call, to, from, bytes, _kind, stream) =>
    copy(call, to, from, bytes, stream, true),
  ),
  hipMemset: define("ptr u8 size", (call, to, value, bytes) => fill(call, to, value, bytes, 0, false)),
  hipMemsetAsync: define("ptr u8 size stream", (call, to, value, bytes, stream) =>
    fill(call, to, value, bytes, stream, true),
  ),
};
