// Stream-ordered allocation. The host's calls change the address map at once; tasks in the streams change the tenancy,
// which is what kernels see.

import { byteCount } from "../../base/text.ts";
import type { Call } from "../call.ts";
import type { Graph } from "../graph.ts";
import type { Operation, Task } from "../operation.ts";
import type { AddressSpace } from "../owners.ts";
import type { Context } from "../process.ts";
import type { Stream } from "../stream.ts";
import { type Allocation, type BackedAllocation, isBacked, keepCall, type Tenancy } from "./allocation.ts";
import { wholeTouch } from "./free.ts";
import { GraphAccounts, GraphMemory } from "./graph-memory.ts";
import { reportMisuse } from "./misuse.ts";
import { Pool, type Slot } from "./pool.ts";
import { alreadyEnded } from "./rules.ts";
import { sizeOf } from "./span.ts";

/** The pools of one process. */
export class Pools {
  private readonly all = new Set<Pool>();
  private readonly defaults = new Map<Context, Pool>();
  private readonly chosen = new Map<Context, Pool>();
  private readonly slots = new Map<Allocation, Slot>();
  /** Freed by the host, but not yet by their streams. */
  private readonly leaving = new Set<BackedAllocation>();
  private readonly graphAccounts = new Map<Context, GraphAccounts>();
  /** For each stream, the latest operation of each other stream that it has been made to wait for. */
  private readonly awaited = new WeakMap<Stream, WeakMap<Stream, number>>();
  private synchronisations = 0;

  constructor(private readonly space: AddressSpace) {}

  create(context: Context, maxBytes?: number): Pool {
    const pool = new Pool(context, maxBytes);
    this.all.add(pool);
    return pool;
  }

  /** Its allocations stay valid until they are freed. */
  destroy(pool: Pool): void {
    if (this.chosen.get(pool.context) === pool) this.chosen.delete(pool.context);
    pool.releaseThreshold = 0n;
    pool.trim(0);
  }

  defaultOf(context: Context): Pool {
    const pool = this.defaults.get(context) ?? this.create(context);
    this.defaults.set(context, pool);
    return pool;
  }

  currentOf(context: Context): Pool {
    return this.chosen.get(context) ?? this.defaultOf(context);
  }

  choose(pool: Pool): void {
    this.chosen.set(pool.context, pool);
  }

  allocate(call: Call, stream: Stream, pool: Pool, bytes: number): number {
    if (stream.capture) {
      const { allocation, task } = this.allocateForGraph(call, stream.capture.graph, pool.context, bytes);
      stream.enqueue(call, task);
      return allocation.low;
    }
    const isOrdered = (freeing: Operation): boolean => {
      if (freeing.stream === stream) return true;
      return pool.followsEvents && (this.awaited.get(stream)?.get(freeing.stream) ?? 0) >= freeing.id;
    };
    const slot = pool.take(bytes, isOrdered);
    const { storage, low, freeing } = slot;
    const { context, grants } = pool;
    const block = this.space.process.machine.memory.relet(storage);
    const allocation = this.space.expose(call, block, { kind: "pool", context, low, bytes, grants });
    this.slots.set(allocation, slot);
    const used = slot.tenancy;
    allocation.tenancy = slot.tenancy ??= { tenant: allocation, vacatedBy: undefined };
    if (!used) return low;
    // Until the stream gets here the block may be its last owner's, so a stream that does not wait for this races.
    const inherits = freeing !== undefined && isOrdered(freeing) && slot.freedAt === this.synchronisations;
    if (inherits || stream.head || freeing?.done === false)
      stream.submit(call, this.moveInTask(allocation, used, inherits));
    else this.moveIn(allocation, used);
    return low;
  }

  /** In the order of a stream, or without one at once. */
  free(call: Call, allocation: Allocation, stream?: Stream): void {
    if (!stream?.capture) allocation.tenancy?.graphMemory?.setClaimed(false);
    if (stream) {
      const freeing = stream.enqueue(call, this.freeTask(call, allocation));
      if (freeing) this.giveBack(call, allocation, freeing);
      return;
    }
    this.space.process.machine.events.emit("hostTouched", call, "free", wholeTouch(allocation));
    this.moveOut(call, allocation);
  }

  allocateForGraph(call: Call, graph: Graph, context: Context, bytes: number): { allocation: Allocation; task: Task } {
    const { allocation, tenancy } = new GraphMemory(call, graph, context, bytes, this.graphAccountsOf(context));
    return { allocation, task: this.moveInTask(allocation, tenancy) };
  }

  graphAccountsOf(context: Context): GraphAccounts {
    const accounts = this.graphAccounts.get(context) ?? new GraphAccounts();
    this.graphAccounts.set(context, accounts);
    return accounts;
  }

  freeTask(call: Call, allocation: Allocation): Task {
    return {
      kind: "free",
      parameters: allocation,
      describe: () => `free of ${byteCount(sizeOf(allocation))}`,
      start: (operation) => {
        operation.touches = wholeTouch(allocation);
        this.moveOut(call, allocation);
        return undefined;
      },
    };
  }

  noteWaits({ stream, after }: Operation): void {
    if (this.all.size === 0) return;
    const awaited = this.awaited.get(stream) ?? new WeakMap<Stream, number>();
    this.awaited.set(stream, awaited);
    for (const { stream: other, id } of after) awaited.set(other, Math.max(id, awaited.get(other) ?? 0));
  }

  /** What synchronising does. */
  trimToThresholds(): void {
    this.synchronisations++;
    for (const pool of this.all) pool.trim(Number(pool.releaseThreshold));
  }

  /** After the work of the context, or of the whole process, has ended and its allocations have been released. */
  close(context?: Context): void {
    for (const [allocation, slot] of this.slots) {
      if (context && slot.pool.context !== context) continue;
      this.slots.delete(allocation);
      slot.pool.give(slot, undefined);
    }
    if (!context) for (const allocation of this.leaving) this.space.withdraw(allocation);
    for (const pool of this.all) if (!context || pool.context === context) this.destroy(pool);
  }

  /** The half of a free that the host's later calls see. */
  private giveBack(call: Call, allocation: Allocation, freeing?: Operation): void {
    const slot = this.slots.get(allocation);
    if (!slot || !isBacked(allocation)) return;
    this.slots.delete(allocation);
    this.leaving.add(allocation);
    this.space.end(allocation, call);
    slot.freedAt = this.synchronisations;
    slot.pool.give(slot, freeing);
  }

  private moveInTask(allocation: BackedAllocation, tenancy: Tenancy, inherits = false): Task {
    return {
      kind: "allocate",
      parameters: allocation,
      describe: () => `allocation of ${byteCount(sizeOf(allocation))}`,
      start: (operation) => {
        if (inherits) operation.touches = wholeTouch(allocation);
        this.moveIn(allocation, tenancy);
        return undefined;
      },
    };
  }

  /** The old bytes stay, as on hardware, but count as unwritten. */
  private moveIn(allocation: BackedAllocation, tenancy: Tenancy): void {
    // Its free, on a stream that was not made to wait, can have overtaken this.
    if (!allocation.block.views.includes(allocation)) return;
    tenancy.tenant = allocation;
    tenancy.vacatedBy = undefined;
    tenancy.graphMemory?.setAllocated(true);
    this.space.process.machine.events.emit("handedOver", allocation.block, 0, allocation.block.size);
  }

  private moveOut(call: Call, allocation: Allocation): void {
    const { tenancy } = allocation;
    if (!tenancy || !isBacked(allocation)) return;
    if (tenancy.tenant === allocation && tenancy.vacatedBy) {
      reportMisuse(call, alreadyEnded(call.name, { ...allocation, ended: tenancy.vacatedBy }));
      return;
    }
    tenancy.tenant = allocation;
    tenancy.vacatedBy = keepCall(call);
    this.giveBack(call, allocation);
    if (this.leaving.delete(allocation)) this.space.withdraw(allocation);
    tenancy.graphMemory?.setAllocated(false);
    this.space.process.machine.events.emit("regionsChanged");
  }
}
