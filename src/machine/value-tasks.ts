// Streams that write a word of memory, or wait until one has a value.
import type { Call } from "./call.ts";
import { line, locate } from "./memory/box.ts";
import { fillTask } from "./memory/transfer.ts";
import type { Operation, Task } from "./operation.ts";
import type { Process } from "./process.ts";
import { Refusal } from "./refusal.ts";

/** In the order of hipStreamWaitValue32's flags. Each completes "waits until the value". */
export const WAIT_CONDITIONS = ["is at least", "equals", "shares a bit with", "shares a zero bit with"] as const;
export type WaitCondition = (typeof WAIT_CONDITIONS)[number];

/** A little-endian word of up to eight bytes, or nothing if no memory is there. */
export function readWord({ space, machine }: Process, address: number, bytes: number): bigint | undefined {
  const allocation = space.current(address);
  const word = Buffer.alloc(8);
  try {
    const shift = allocation ? space.extentAt(allocation, address).shift : 0;
    if (allocation && shift === undefined) {
      word.set(machine.arena.bytes(allocation.block.offset + allocation.offset + address - allocation.low, bytes));
    } else if (space.host) space.host.memory.readInto(address + (shift ?? 0), word.subarray(0, bytes));
    else return undefined;
  } catch {
    return undefined;
  }
  return word.readBigUInt64LE();
}

/** Kernels take it for a signal, as they do a release store. */
export function writeValueTask(call: Call, address: number, bytes: 4 | 8, value: bigint): Task {
  const pattern = new Uint8Array(BigUint64Array.of(value).buffer, 0, bytes);
  const { start } = fillTask(call, { address }, pattern, line(bytes));
  return { kind: "signal", describe: () => `write of ${value}`, start };
}

export class WaitValueTask implements Task {
  readonly kind = "wait";

  constructor(
    call: Call,
    readonly address: number,
    readonly bytes: 4 | 8,
    readonly condition: WaitCondition,
    readonly value: bigint,
    readonly mask: bigint,
  ) {
    if (address % bytes !== 0) throw new Refusal("InvalidValue", "the address is misaligned");
    locate(call, "would read", { address }, bytes, "call", false);
  }

  describe(): string {
    return "wait for a value";
  }

  start(operation: Operation) {
    const { process } = operation.stream;
    const allocation = process.space.current(this.address);
    if (!allocation) return undefined;
    const offset = allocation.offset + this.address - allocation.low;
    operation.touches = [{ block: allocation.block.id, offset, bytes: this.bytes, write: false }];
    return { advance: () => (process.halted || this.isMet(process) ? "done" : "spinning"), cancel() {} } as const;
  }

  isMet(process: Process): boolean {
    const word = readWord(process, this.address, this.bytes);
    if (word === undefined) return true;
    const { condition, value, mask } = this;
    const masked = word & mask;
    if (condition === "is at least") return masked >= value;
    if (condition === "equals") return masked === value;
    return (condition === "shares a bit with" ? masked & value : ~(masked | value) & mask) !== 0n;
  }
}
