import { byteCount } from "../../base/text.ts";
import { type Arena, HEAP_BYTES, PAGE_BYTES } from "../../exec/arena.ts";
import type { Engine } from "../../exec/engine.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import type { Device } from "../device.ts";
import { Refusal } from "../refusal.ts";
import type { Block } from "./allocation.ts";

interface Hardware {
  readonly arena: Arena;
  readonly engine: Pick<Engine, "expectData">;
  readonly options: { onNote?(note: string): void };
}

const HEAP_LIMIT = `${HEAP_BYTES / 2 ** 30} GiB for the device, pinned and managed memory of a whole run`;

/** The blocks of the whole machine. A block lives from when it is made until its last holder lets go. */
export class PhysicalMemory {
  private readonly blocks = new Map<number, Block>();
  private readonly used = new Map<Device | undefined, number>();
  private lastId = 0;
  private readonly notedLimits = new Set<string>();

  constructor(private readonly hardware: Hardware) {}

  /** A live block, by `Region.block`. Its `origin` tells its story. */
  block(id: number): Block | undefined {
    return this.blocks.get(id);
  }

  /** Zeroed, with no holder yet. */
  create(bytes: number, home: Device | undefined, tracksInit: boolean): Block {
    const size = alignUp(bytes, PAGE_BYTES);
    if (home && size > home.model.memoryBytes - this.usedOn(home)) {
      throw new Refusal("OutOfMemory", `${byteCount(bytes)} is more than the device has left`);
    }
    const offset = this.hardware.arena.allocate(size) ?? this.refuseOverLimit(bytes, HEAP_LIMIT);
    this.used.set(home, this.usedOn(home) + size);
    this.hardware.engine.expectData(size);
    return this.register(offset, size, home, tracksInit);
  }

  /** Stands for memory whose bytes stay in a program. */
  createRemote(): Block {
    return this.register(0, 0, undefined, false);
  }

  /** The same bytes under a new identity, so that nothing known of earlier accesses carries over. */
  relet(storage: Block): Block {
    this.hold(storage);
    return this.register(storage.offset, storage.size, storage.home, true, storage);
  }

  hold(block: Block): void {
    block.holders++;
  }

  drop(block: Block): void {
    if (--block.holders > 0) return;
    this.blocks.delete(block.id);
    if (block.storage) this.drop(block.storage);
    if (block.storage || block.size === 0) return;
    this.hardware.arena.free(block.offset, block.size);
    this.used.set(block.home, this.usedOn(block.home) - block.size);
  }

  /** What can really be allocated, so that programs which size their buffers by it fit. */
  freeOn(device: Device): number {
    return Math.min(device.model.memoryBytes - this.usedOn(device), HEAP_BYTES - this.hardware.arena.usedBytes);
  }

  /** Fails a request that real hardware would have met, and tells the user so, once for each limit. */
  refuseOverLimit(bytes: number, limit: string): never {
    if (!this.notedLimits.has(limit)) {
      this.notedLimits.add(limit);
      this.hardware.options.onNote?.(
        `a request for ${byteCount(bytes)} got hipErrorOutOfMemory because of hipsan's limit of ${limit}`,
      );
    }
    throw new Refusal("OutOfMemory", `${byteCount(bytes)} does not fit in hipsan's limit of ${limit}`);
  }

  private usedOn(home: Device | undefined): number {
    return this.used.get(home) ?? 0;
  }

  private register(
    offset: number,
    size: number,
    home: Device | undefined,
    tracksInit: boolean,
    storage?: Block,
  ): Block {
    const id = ++this.lastId;
    const block = { id, offset, size, home, storage, tracksInit, holders: 0, views: [], origin: undefined };
    this.blocks.set(id, block);
    return block;
  }
}
