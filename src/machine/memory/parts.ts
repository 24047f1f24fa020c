// The buffers that PyTorch, or a program's own allocator (include/hipsan.h), has cut from its allocations. Both free a
// buffer while work on it is still queued, so each operation sees the parts as they were when it was submitted.

import { byteCount, hex } from "../../base/text.ts";
import type { Call } from "../call.ts";
import type { Operation } from "../operation.ts";
import type { Process } from "../process.ts";
import { AddressMap } from "./address-map.ts";
import { type Allocation, isBacked, keepCall } from "./allocation.ts";
import { type Diagnosis, nearest } from "./diagnose.ts";
import { startUnwritten } from "./handover.ts";
import { asPool } from "./loans.ts";
import { reportMisuse } from "./misuse.ts";
import { alreadyEnded } from "./rules.ts";
import { nameSpan } from "./span.ts";

/** The operations with `born < id <= died` may use it. */
interface Part extends Allocation {
  readonly parent: Allocation;
  readonly born: number;
  died: number;
}

export const NOW = Number.MAX_SAFE_INTEGER;

/** A graph goes on using buffers that were freed while it was captured, so for its work there are no parts yet. */
export const momentOf = ({ id, stream }: Operation): number => (stream.inGraph ? 0 : id);

const livesAt = ({ born, died }: Part, moment: number): boolean => born < moment && moment <= died;

export class Parts {
  private map = new AddressMap<Part>();
  /** When each allocation got its first part. */
  private divided = new WeakMap<Allocation, number>();
  /** Freed, but perhaps still in use by queued work. Oldest first. */
  private lingering: Part[] = [];
  /** Once there are parts, what was resolved for one launch does not hold for the next. */
  inUse = false;
  private followsTensors = true;

  constructor(private readonly process: Process) {}

  /** A block that PyTorch hands out, or with no bytes, takes back. */
  followTensor(call: Call, address: number, bytes: number): void {
    if (!this.followsTensors) return;
    if (bytes > 0) this.add(asPool(call), address, bytes);
    else this.unmark(asPool(call), address);
  }

  /**
   * For good. Once there are graphs, programs rightly use their inputs and outputs through tensors that own no block. And
   * a program's own marks lie inside tensors.
   */
  forgetTensors(): void {
    if (!this.followsTensors) return;
    this.followsTensors = false;
    this.map = new AddressMap();
    this.divided = new WeakMap();
    this.lingering = [];
  }

  mark(call: Call, low: number, bytes: number): void {
    this.forgetTensors();
    this.add(call, low, bytes);
  }

  private add(call: Call, low: number, bytes: number): void {
    const { space, machine } = this.process;
    const parent = space.map.at(low);
    // An allocator may serve host memory too.
    if (!parent || !isBacked(parent)) return;
    const subject = `a sub-allocation of ${byteCount(bytes)} at ${hex(low)}`;
    const help = "the allocator has handed out bytes that were not its to give, or a hipsanMarkFreed is missing.";
    if (low + bytes > parent.high && parent.kind !== "mapping") {
      reportMisuse(call, {
        kind: "out-of-bounds",
        message: `${subject} ends beyond ${nameSpan(parent)}`,
        help,
        spans: [parent],
      });
      return;
    }
    const taken = this.map.memory.live.overlapping(low, low + bytes).find((part) => !part.parent.ended);
    if (taken) {
      reportMisuse(call, {
        kind: "double-map",
        message: `${subject} overlaps ${nameSpan(taken)}`,
        help,
        spans: [taken],
      });
    }
    const born = machine.scheduler.lastSubmitted;
    const offset = parent.offset + low - parent.low;
    const life = { made: keepCall(call), parent, born, died: NOW, tenancy: undefined };
    this.map.add({ ...parent, kind: "part", low, high: low + bytes, offset, ...life });
    this.inUse = true;
    if (!this.divided.has(parent)) this.divided.set(parent, born);
    const queued = machine.scheduler.lastOperations(this.process);
    startUnwritten(machine, parent.block, offset, Math.min(bytes, parent.high - low), queued);
  }

  unmark(call: Call, address: number): void {
    const { scheduler } = this.process.machine;
    const part = this.map.at(address);
    if (part?.low === address) {
      this.map.end(part, keepCall(call));
      part.died = scheduler.lastSubmitted;
      const oldest = Math.min(...[...scheduler.busy].map(({ head }) => head?.id ?? NOW));
      if (this.lingering[0]?.died < oldest) this.lingering = this.lingering.filter(({ died }) => died >= oldest);
      this.lingering.push(part);
      return;
    }
    const former = this.map.memory.former.containing(address);
    if (former?.low === address) reportMisuse(call, alreadyEnded(call.name, former));
  }

  /** Whether the operation of this number may use only the parts of an allocation. */
  divides(allocation: Allocation, moment: number): boolean {
    return this.inUse && (this.divided.get(allocation) ?? NOW) < moment;
  }

  at(address: number, moment: number): Allocation | undefined {
    const part = this.map.at(address);
    if (part && livesAt(part, moment)) return part;
    return this.lingering.find((it) => it.low <= address && address < it.high && livesAt(it, moment));
  }

  /** For bytes of a divided allocation. `pointers` are those that the address may have come from. */
  diagnose(
    parent: Allocation,
    address: number,
    bytes: number,
    moment: number,
    pointers: number[],
  ): Diagnosis<Allocation> {
    const asThen = (span: Allocation): Allocation => ({ ...span, ended: undefined });
    const part = this.at(address, moment);
    if (part) return { type: address + bytes <= part.high ? "inside" : "outside", span: asThen(part) };
    const { live, former } = this.map.memory;
    const ended = [former.containing(address), ...this.lingering.toReversed()].find(
      (it) => it?.parent === parent && it.died < moment && it.low <= address && address < it.high,
    );
    if (ended && pointers.some((pointer) => pointer >= ended.low && pointer < ended.high)) {
      return { type: "ended", span: ended };
    }
    const within = pointers.filter((pointer) => pointer >= parent.low && pointer < parent.high);
    const origin = nearest(
      within.map((pointer) => this.at(pointer, moment)),
      address,
    );
    if (!origin && ended) return { type: "ended", span: ended };
    const neighbours = [live.below(address), live.above(address), ...this.lingering];
    const span =
      origin ??
      nearest(
        neighbours.filter((it) => it?.parent === parent && livesAt(it, moment)),
        address,
      );
    return span ? { type: "outside", span: asThen(span) } : { type: "unassigned", span: parent };
  }
}
