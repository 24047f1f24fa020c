// The model of order that the `streams`, `lds` and `races` checks share. It follows the memory model of LLVM's AMDGPUUsage, with
// the vector clocks of Lamport, Fidge and Mattern.
//
// An *actor* does things one after another: a stream, a wave, or a block from barrier to barrier. An access has a
// *position*, which is its actor and a time. Each actor has a *view* of the others, which grows where it waits for an
// operation, passes a barrier, or reads a *flag*: a word that it reads with an atomic, a volatile load or a polling loop.
// A flag carries the view that its writer had when it wrote, so neither what the writer does later nor what the reader
// did earlier is ordered by it.
//
// Order is not enough where a cache lies between two accesses. The earlier one must then have been *released* by a
// write-back before the flag, and the later one must follow an invalidation that *acquired* it, each in a scope that
// reaches from one actor to the other. A write-back covers what its own block did before it, and with system scope what its
// own GPU did. Barriers release and acquire within the block, and the ends of an operation within the system.
import type { Target } from "../../isa/instruction.ts";
import { reachOfPlainStores } from "../../isa/scopes.ts";
import { type FenceStep, type MemoryStep, Scope } from "../../isa/step.ts";
import type { Clock } from "./clock.ts";

export interface Position {
  actor: number;
  time: number;
  /** An actor on the same count of time that holds this one, as a block does a wave. */
  within?: number;
}

/** "unreleased" and "unacquired" are ordered by a flag, but lack that fence. */
export type Fault = "unordered" | "unreleased" | "unacquired";
export type Order = "ordered" | Fault;

/** Each completes "A writes what B read, and". */
export const FAULTS: Record<Fault, string> = {
  unordered: "nothing orders them",
  unreleased: "the flag between them follows no release that reaches that far",
  unacquired: "no acquire that reaches that far follows the flag between them",
};

/** The scopes that need a fence. */
export type Distance = typeof Scope.device | typeof Scope.system;

/** For the device, and for the system. */
type ByDistance = readonly [Clock, Clock];

/** In what scope two accesses need each fence, if they do. */
export interface Needs {
  release?: Distance;
  acquire?: Distance;
}

const knows = (clock: Clock, { actor, time, within }: Position): boolean =>
  clock.timeOf(actor) >= time || (within !== undefined && clock.timeOf(within) >= time);

const joinEach = (a: ByDistance, b: ByDistance): ByDistance => [a[0].join(b[0]), a[1].join(b[1])];

export class View {
  private constructor(
    readonly ordered: Clock,
    private readonly released: ByDistance,
    private readonly acquired: ByDistance,
  ) {}

  /** All that the clock holds needs no further fence. */
  static after(clock: Clock): View {
    const both = [clock, clock] as const;
    return new View(clock, both, both);
  }

  with({ actor, time }: Position): View {
    return new View(this.ordered.with(actor, time), this.released, this.acquired);
  }

  /** After reading a flag. */
  reading(flag: View): View {
    return new View(this.ordered.join(flag.ordered), joinEach(this.released, flag.released), this.acquired);
  }

  /** For waves that share their caches. */
  meeting(other: View): View {
    if (other === this) return this;
    const { ordered, released } = this.reading(other);
    return new View(ordered, released, joinEach(this.acquired, other.acquired));
  }

  /** `cached` is what lies in the caches that a write-back of each scope would flush from here. */
  fenced({ releases, acquires, scope }: FenceStep, cached: ByDistance): View {
    const { ordered, released, acquired } = this;
    const widened = (old: ByDistance, news: ByDistance): ByDistance => [
      scope >= Scope.device ? news[0] : old[0],
      scope >= Scope.system ? news[1] : old[1],
    ];
    return new View(
      ordered,
      releases ? widened(released, joinEach(released, cached)) : released,
      acquires ? widened(acquired, [ordered, ordered]) : acquired,
    );
  }

  judge(position: Position, { release, acquire }: Needs = {}): Order {
    if (!knows(this.ordered, position)) return "unordered";
    if (release && !knows(this.released[release - Scope.device], position)) return "unreleased";
    if (acquire && !knows(this.acquired[acquire - Scope.device], position)) return "unacquired";
    return "ordered";
  }
}

/** How far an access is coherent with no fence. A non-temporal one is given the benefit of the doubt. */
export function reachOf({ operation, scope = Scope.wave, streaming }: MemoryStep, target: Target): Scope {
  if (streaming) return Scope.system;
  return operation === "store" ? (Math.max(scope, reachOfPlainStores(target)) as Scope) : scope;
}

export interface Manner {
  writes: boolean;
  reach: Scope;
}

/** A cache can keep a write from being seen, or show a reader what was there before it. Nothing else needs a fence. */
export function fencesNeeded(earlier: Manner, later: Manner, distance: Distance): Needs {
  return {
    release: earlier.writes && earlier.reach < distance ? distance : undefined,
    acquire: earlier.writes && !later.writes && later.reach < distance ? distance : undefined,
  };
}

/** How to mend an order that lacks a fence. */
export function fenceAdvice(order: "unreleased" | "unacquired", distance: Distance): string {
  const [fence, scope] =
    distance === Scope.system ? ["__threadfence_system()", "system"] : ["__threadfence()", "agent"];
  return order === "unreleased"
    ? `the data can still be in the writer's cache when the flag is set. Call ${fence} between writing the data and setting the flag, or make that a release with ${scope} scope.`
    : `the reader's cache can still hold older data. Call ${fence} between reading the flag and reading the data, or make the first an acquire with ${scope} scope.`;
}
