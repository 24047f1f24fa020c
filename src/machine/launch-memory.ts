import type { Call } from "./call.ts";
import type { Process } from "./process.ts";

const SMALLEST_SLOT = 4096;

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
    const index = this.idle.findLastIndex(({ bytes }) => bytes.length >= size);
    const slot = index < 0 ? this.create(call, Math.max(size, SMALLEST_SLOT)) : this.idle.splice(index, 1)[0];
    slot.bytes.fill(0, 0, slot.used);
    slot.used = size;
    return slot;
  }

  give(slot: Slot): void {
    this.idle.push(slot);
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
