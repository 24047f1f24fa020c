// Memory that a graph's nodes allocate. Its address is fixed when the node is made, and each launch allocates it anew.
import type { Call } from "../call.ts";
import type { Counted, Graph } from "../graph.ts";
import type { Context } from "../process.ts";
import type { BackedAllocation, Tenancy } from "./allocation.ts";
import { Grants } from "./grants.ts";
import { sizeOf } from "./span.ts";

/** What hipDeviceGetGraphMemAttribute tells. */
export class GraphAccounts {
  busyBytes = 0;
  mostBusy = 0;
  reservedBytes = 0;
  mostReserved = 0;

  add(bytes: number): void {
    this.busyBytes += bytes;
    this.mostBusy = Math.max(this.mostBusy, this.busyBytes);
    this.reservedBytes = Math.max(this.reservedBytes, this.busyBytes);
    this.mostReserved = Math.max(this.mostReserved, this.reservedBytes);
  }
}

/** It lasts until it has been freed and no graph can allocate it again. */
export class GraphMemory implements Counted {
  readonly allocation: BackedAllocation;
  readonly tenancy: Tenancy;
  /** In the order in which work runs, and in that in which the host queued it. */
  isAllocated = false;
  isClaimed = false;
  private holders = 1;

  constructor(
    call: Call,
    graph: Graph,
    context: Context,
    bytes: number,
    private readonly accounts: GraphAccounts,
  ) {
    const { space } = context.process;
    const { block, low } = space.obtain(bytes, context.device);
    const grants = Grants.only(context.device);
    this.allocation = space.expose(call, block, { kind: "pool", context, low, bytes, grants });
    this.tenancy = this.allocation.tenancy = { tenant: this.allocation, vacatedBy: undefined, graphMemory: this };
    graph.held.set(this, 1);
  }

  setClaimed(isClaimed: boolean): void {
    this.accounts.add((Number(isClaimed) - Number(this.isClaimed)) * sizeOf(this.allocation));
    this.isClaimed = isClaimed;
  }

  setAllocated(isAllocated: boolean): void {
    this.isAllocated = isAllocated;
    this.release(0);
  }

  retain(count: number): void {
    this.holders += count;
  }

  release(count: number): void {
    this.holders -= count;
    const { allocation } = this;
    const { space } = allocation.context.process;
    if (this.holders > 0 || this.isAllocated || space.map.at(allocation.low) !== allocation) return;
    space.release(allocation, this.tenancy.vacatedBy);
  }
}
