import { PAGE_BYTES } from "../../exec/arena.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import { type BackedAllocation, isHostMemory } from "./allocation.ts";
import type { Access } from "./grants.ts";

/** The program behind an address space. Accesses to addresses that it has not mapped throw. */
export interface HostSide {
  readonly memory: {
    readInto(address: number, target: Uint8Array): void;
    write(address: number, source: Uint8Array): void;
    isReadable(address: number, length: number): boolean;
  };
  map(address: number, bytes: number, arenaOffset: number, protection: Access): void;
  unmap(address: number, bytes: number): void;
  catchHostFaults(): void;
}

// Linux allows a process about 65,000 mappings, and one of ours with the gap after it can count as two.
const EAGER_DEVICE_MAPPINGS = 12_000;
/** Higher, because a system call on memory that is not mapped yet fails where a store would fault. */
const EAGER_HOST_MAPPINGS = 20_000;
const FAULTED_MAPPINGS = 4000;

/** Shows allocations to the program: at once while there are few, and otherwise when it first touches them. */
export class HostWindow {
  private eager = 0;
  /** Oldest first. */
  private readonly faulted = new Set<BackedAllocation>();

  constructor(readonly host: HostSide) {
    host.catchHostFaults();
  }

  offer(allocation: BackedAllocation): void {
    if (this.eager >= (isHostMemory(allocation) ? EAGER_HOST_MAPPINGS : EAGER_DEVICE_MAPPINGS)) {
      // The program may have put a handler of its own in front meanwhile, as MPI_Init does.
      this.host.catchHostFaults();
      return;
    }
    this.eager++;
    this.map(allocation);
  }

  showOnFault(allocation: BackedAllocation): void {
    if (!allocation.shownToHost) {
      const [oldest] = this.faulted;
      if (this.faulted.size >= FAULTED_MAPPINGS) this.hide(oldest);
      this.faulted.add(allocation);
    }
    this.map(allocation);
  }

  hide(allocation: BackedAllocation): void {
    if (!allocation.shownToHost) return;
    allocation.shownToHost = false;
    if (!this.faulted.delete(allocation)) this.eager--;
    const { low, bytes } = pagesOf(allocation);
    this.host.unmap(low, bytes);
  }

  private map(allocation: BackedAllocation): void {
    const { low, bytes } = pagesOf(allocation);
    allocation.shownToHost = true;
    this.host.map(low, bytes, allocation.block.offset + allocation.offset - (allocation.low - low), "read-write");
  }
}

function pagesOf({ low, high }: BackedAllocation): { low: number; bytes: number } {
  const first = low - (low % PAGE_BYTES);
  return { low: first, bytes: alignUp(high, PAGE_BYTES) - first };
}
