// The arrays that a framework cuts from its pool, each seen at an address of its own. An overrun then reaches no neighbour,
// and a stale pointer no later array. The bytes are still the pool's, so reusing them too early is a race as before.

import type { Call } from "../call.ts";
import type { Operation } from "../operation.ts";
import type { Process } from "../process.ts";
import { type Allocation, type BackedAllocation, isBacked, keepCall } from "./allocation.ts";
import { startUnwritten, whenAllDone } from "./handover.ts";
import type { Range } from "./range-index.ts";
import { LENDER } from "./span.ts";

interface Loan {
  readonly view: BackedAllocation;
  /** The pool's allocation, and where in that the bytes lie. */
  readonly parent: Allocation;
  readonly source: Range;
  /** Once it is back: the work that may still use it. */
  users?: readonly Operation[];
}

export class Loans {
  private readonly byAddress = new Map<number, Loan>();
  private readonly awaitingUsers = new Set<Loan>();
  /** A graph goes on using what was given back while it was captured, for as long as the pool has the memory. */
  private readonly keptForGraphs = new Map<Allocation, (() => void)[]>();

  constructor(private readonly process: Process) {}

  /** The address at which to use the bytes, which is the same if they are not HIP's. */
  lend(call: Call, low: number, bytes: number): number {
    const { space } = this.process;
    const parent = space.map.at(low);
    const source = { low, high: low + bytes };
    if (!parent || !isBacked(parent) || parent.kind === "registered" || source.high > parent.high) return low;
    const limit = space.hostView?.limit;
    if (limit) {
      this.process.machine.options.onNote?.(`some arrays are checked only as parts of their pool, because of ${limit}`);
      return low;
    }
    const { kind, context, grants } = parent;
    const part = { ...parent, ...source, offset: parent.offset + low - parent.low };
    const view = space.alias(asPool(call), part, { kind: kind === "pool" ? "device" : kind, context, grants });
    this.byAddress.set(view.low, { view, parent, source });
    const earlier = [...this.awaitingUsers].filter((it) => it.source.low < source.high && low < it.source.high);
    const users = earlier.flatMap((loan) => loan.users ?? []);
    startUnwritten(this.process.machine, view.block, view.offset, bytes, users);
    return view.low;
  }

  /** Work that is queued already may still use it. */
  takeBack(call: Call, address: number): void {
    const loan = this.byAddress.get(address);
    if (!loan) return;
    this.byAddress.delete(address);
    const kept = asPool(call);
    const { space, captures, machine } = this.process;
    const release = (): void => {
      this.awaitingUsers.delete(loan);
      if (space.map.at(address) === loan.view) space.release(loan.view, kept);
    };
    if (captures.size > 0) {
      const releases = this.keptForGraphs.get(loan.parent) ?? [];
      this.keptForGraphs.set(loan.parent, releases);
      releases.push(release);
      return;
    }
    loan.users = machine.scheduler.lastOperations(this.process);
    this.awaitingUsers.add(loan);
    whenAllDone(loan.users, release);
  }

  /** An array that has gone back to its pool, whose address the real runtime would still know. */
  returnedAt(address: number): Allocation | undefined {
    const view = this.process.space.map.memory.former.containing(address);
    return view?.made.name === LENDER && !view.block?.origin?.ended ? view : undefined;
  }

  /** The pool has freed one of its allocations. */
  follow(freed: Allocation): void {
    const releases = this.keptForGraphs.get(freed) ?? [];
    this.keptForGraphs.delete(freed);
    for (const release of releases) release();
  }
}

export const asPool = (call: Call): Call => ({ ...keepCall(call), name: LENDER });
