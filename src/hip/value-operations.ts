// Streams that write a word of memory or wait for one, singly or in batches.
import type { Task } from "../machine/operation.ts";
import { WAIT_CONDITIONS, WaitValueTask, writeValueTask } from "../machine/value-tasks.ts";
import { hipStreamBatchMemOpParams, hipStreamBatchMemOpType } from "./abi/types.generated.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { expect } from "./handles.ts";
import { withoutCapture } from "./last-error.ts";
import { streamOf } from "./streams.ts";
import { readArray } from "./struct.ts";

const MAX_BATCH = 256;

function waitTask(call: Call, address: number, bytes: 4 | 8, flags: number, value: bigint, mask: bigint): Task {
  expect(address !== 0 && WAIT_CONDITIONS[flags], "the address is null, or the flags are unknown");
  return new WaitValueTask(call, address, bytes, WAIT_CONDITIONS[flags], value, mask);
}

function writeTask(call: Call, address: number, bytes: 4 | 8, value: bigint): Task {
  expect(address !== 0, "the address is null");
  return writeValueTask(call, address, bytes, value);
}

export function batchTasks(call: Call, count: number, list: number, flags: number): Task[] {
  expect(list !== 0 && count > 0 && count <= MAX_BATCH, `a batch has from 1 to ${MAX_BATCH} operations`);
  expect(flags === 0, "the flags must be 0");
  return readArray(call.memory, list, hipStreamBatchMemOpParams, count).map(({ operation, waitValue, writeValue }) => {
    const { address, value, value64, flags } = waitValue;
    switch (operation) {
      case hipStreamBatchMemOpType.hipStreamMemOpWaitValue32:
        return waitTask(call, address, 4, flags, BigInt(value), 2n ** 32n - 1n);
      case hipStreamBatchMemOpType.hipStreamMemOpWaitValue64:
        return waitTask(call, address, 8, flags, value64, 2n ** 64n - 1n);
      case hipStreamBatchMemOpType.hipStreamMemOpWriteValue32:
        return writeTask(call, writeValue.address, 4, BigInt(writeValue.value));
      default:
        expect(operation === hipStreamBatchMemOpType.hipStreamMemOpWriteValue64, "AMD GPUs only write and wait");
        return writeTask(call, writeValue.address, 8, writeValue.value64);
    }
  });
}

function enqueue(call: Call, handle: number, ...tasks: Task[]): void {
  const stream = streamOf(call, handle);
  const enqueueAll = (): void => {
    for (const task of tasks) stream.enqueue(call, task);
  };
  if (call.release.capturesValueOperations) enqueueAll();
  else withoutCapture(call, stream, enqueueAll);
}

export const valueCalls: CallTable = {
  hipStreamWaitValue32: define("stream ptr uint uint uint", (call, handle, address, value, flags, mask) =>
    enqueue(call, handle, waitTask(call, address, 4, flags, BigInt(value), BigInt(mask))),
  ),
  hipStreamWaitValue64: define("stream ptr u64 uint u64", (call, handle, address, value, flags, mask) =>
    enqueue(call, handle, waitTask(call, address, 8, flags, value, mask)),
  ),
  hipStreamWriteValue32: define("stream ptr uint", (call, handle, address, value) =>
    enqueue(call, handle, writeTask(call, address, 4, BigInt(value))),
  ),
  hipStreamWriteValue64: define("stream ptr u64", (call, handle, address, value) =>
    enqueue(call, handle, writeTask(call, address, 8, value)),
  ),
  hipStreamBatchMemOp: define("stream uint ptr uint", (call, handle, count, list, flags) =>
    enqueue(call, handle, ...batchTasks(call, count, list, flags)),
  ),
};
