import { PAGE_BYTES } from "../exec/arena.ts";
import { alignUp } from "../exec/range-allocator.ts";
import type { Call } from "./call.ts";
import type { Process } from "./process.ts";

export interface Slot {
  readonly address: number;
  readonly arenaOffset: number;
  readonly bytes: Uint8Array;
  readonly view: DataView;
  used: number;
}

/** Memory for launches' packets and arguments. It is used again and again, so that a launch maps nothing. */
export class LaunchMemory {
  private readonly idle: Slot[] = [];

  constructor(private readonly process: Process) {}

  /** Zeroed, and open to all of the process's devices. */
  take(call: Call, size: number): Slot {
    const slot = this.takeIdle(size) ?? this.create(call, alignUp(size, PAGE_BYTES));
    // On shared memory, `fill` goes a byte at a time.
    for (let at = 0; at < slot.used; at += 8) slot.view.setFloat64(at, 0);
    slot.used = size;
    return slot;
  }

  give(slot: Slot): void {
    this.idle.push(slot);
  }

  private takeIdle(size: number): Slot | undefined {
    const { idle } = this;
    let index = idle.length - 1;
    while (index >= 0 && idle[index].bytes.length < size) index--;
    return index < 0 ? undefined : index === idle.length - 1 ? idle.pop() : idle.splice(index, 1)[0];
  }

  private create(call: Call, size: number): Slot {
    const { context } = call.thread;
    const allocation = this.process.space.allocate(call, {
      kind: "runtime",
      context,
      bytes: size,
      name: "the kernel arguments",
    });
    const [address, arenaOffset] = [allocation.low, allocation.block.offset];
    const bytes = this.process.machine.arena.bytes(arenaOffset, size);
    return { address, arenaOffset, bytes, view: new DataView(bytes.buffer, arenaOffset, size), used: 0 };
  }
}
