// Happens-before between operations. Ids grow with submission, so an id is also a position in its stream.
import type { ByteSet } from "../../base/byte-set.ts";
import type { Call } from "../../machine/call.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Stream } from "../../machine/stream.ts";
import type { Source, TouchKind } from "./footprints.ts";

/** Bytes of one block that one step touched in one way. A free is told apart from other writes. */
export interface Use {
  readonly step: Step;
  readonly block: number;
  readonly kind: TouchKind | "free";
  readonly bytes: ByteSet;
  /** For a kernel, the instructions that touched them. */
  readonly sources?: readonly Source[];
  /** Whatever was submitted after this id follows the use, because the host had seen it complete. */
  seenAt: number;
}

/** A stream as the check sees it. What the host does itself has one with no stream. */
export class Lane {
  /** The host had seen all steps up to `seenId` complete by the time that it submitted `seenAt`. */
  seenId = 0;
  seenAt = 0;

  constructor(readonly stream: Stream | undefined) {}
}

/** For each other lane, the latest step that precedes. Never changed once made, so a stream's steps share one. */
export type Clock = ReadonlyMap<Lane, number>;

const NOTHING_BEFORE: Clock = new Map();

/** An operation, or something that the host did outside any stream. */
export class Step {
  clock: Clock = NOTHING_BEFORE;
  /** The latest submission among this step and all that precede it. */
  epoch: number;
  uses: Use[] = [];
  /** Its predecessor in the stream and what it waited for in others, until it is checked and its clock is final. */
  after: readonly Step[] | undefined;
  waitIds: readonly number[] = [];
  /** When it started and finished, on a count of such moments. */
  started = Infinity;
  finished = Infinity;
  /** The latest id submitted when the host learnt of it, if that was before it was checked. */
  seenAt = Infinity;

  constructor(
    readonly id: number,
    readonly lane: Lane,
    readonly call: Call,
    /** An operation, or a noun for what the host did. */
    readonly what: Operation | string,
  ) {
    this.epoch = id;
  }

  /** `horizon` is the oldest id that is still to be checked: lanes seen complete before it are left out. */
  follow(earlier: Step, horizon: number): void {
    this.epoch = Math.max(this.epoch, earlier.epoch);
    if (earlier.lane === this.lane && this.clock === NOTHING_BEFORE) {
      this.clock = earlier.clock;
      return;
    }
    const clock = new Map<Lane, number>();
    const raise = (id: number, lane: Lane): void => {
      const forgotten = id <= lane.seenId && lane.seenAt < horizon;
      if (!forgotten && lane !== this.lane && id > (clock.get(lane) ?? 0)) clock.set(lane, id);
    };
    this.clock.forEach(raise);
    earlier.clock.forEach(raise);
    raise(earlier.id, earlier.lane);
    this.clock = clock;
  }

  /** By streams, events and flags. */
  follows(earlier: Step): boolean {
    return earlier.lane === this.lane ? earlier.id < this.id : (this.clock.get(earlier.lane) ?? 0) >= earlier.id;
  }

  /** By the host's having seen it complete, too. */
  followsUse(use: Use): boolean {
    return use.seenAt < this.epoch || this.follows(use.step);
  }
}
