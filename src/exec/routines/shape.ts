// A routine carries out one kind of memory step for a whole wave, and serves all instructions of that kind.
import type { MemoryStep } from "../../isa/step.ts";
import { allLanesOf } from "../../jit/frame.ts";
import { maskOfSixteen } from "../../jit/pins.ts";
import { type Code, I32, I64, type Label, select, V128, when } from "../../wasm/code.ts";
import type { Callee, FunctionBuilder, Local, Signature } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";
import { SITE, ZERO_REGISTER } from "../access/layout.ts";

export interface Shape extends Pick<MemoryStep, "space" | "operation" | "bytes" | "signExtend" | "half" | "coherent"> {
  /** How many vector registers hold the address. In private memory and LDS only the first counts. */
  addressWords: 0 | 1 | 2;
  returns: boolean;
  waveSize: 32 | 64;
  /** For a wave that keeps register shadow. */
  tracking: boolean;
  /** For code that runs often enough to repay a large routine. */
  hot: boolean;
  /** `RoutineHooks.commit` moves the registers' shadow too, so lanes that have some are not refused. */
  movesShadow: boolean;
  /** The address is kept as rows, and so is the result. */
  hasRows: boolean;
  keepsResult: boolean;
}

/**
 * Takes the wave, the mask of lanes to serve, what to add to each lane's address, and the site's entry. Returns what
 * `JitHooks.access` asks for.
 */
export const ROUTINE: Signature = { params: [I64, I64, I64, I64], result: I32 };

/** A routine for one site, which TypeScript can call. */
export type SiteRoutine = (wave: number, lanesLow: number, lanesHigh: number) => number;

/** The TypeScript that routines call. 64-bit values cross as two halves, to spare bigints. */
export interface Helpers {
  /** Takes the site's id, the wave and a mask of lanes, and returns as a routine does. */
  slow(site: number, wave: number, low: number, high: number): number;
  /** Takes an address, and says whether the site's window now holds it. */
  aim(site: number, low: number, high: number): number;
}

/** Where to go when the site's window must be aimed anew, and when the lanes need the slow path. */
export interface Exits {
  miss: Label;
  doubt: Label;
}

/** The bytes of one lane, or of neighbouring ones, which are in bounds. */
export interface Piece extends Exits {
  /** The i64 distances from the start of the window or LDS, and of the arena. */
  position: Code;
  offset: Code;
  length: number;
  /** For a store, where that is cheap to tell: whether it changes any of the bytes. */
  changes?: Code;
}

/** The code that an instrument adds to a routine. It may leave by a label, after which a piece can come again. */
export interface RoutineHooks {
  // Global memory and LDS.
  /** Once for each step; and after that, and whenever the window has been aimed anew. */
  begin?(): Code;
  open?(): Code;
  /** For a piece that is not free. */
  admit?(piece: Piece): Code;
  /**
   * In LDS, the same for several lanes that are in bounds and aligned to their size, or to four bytes. The i64 positions are
   * cheap to evaluate.
   */
  admitLanes?(positions: Code[], doubt: Label): Code;
  /** It sees only pieces that all others have admitted. */
  readonly admitsLast?: boolean;
  /** For a single lane that all have admitted, just before its bytes move. */
  commit?(piece: Piece): Code;
  /** After a scalar load: the arena offsets between which it may load again unseen. By default, only what is free. */
  seen?(): [low: Code, high: Code];

  // Private memory. `row` is a distance into the wave's, and `offset` one into the lane's.
  /** All of `lanes` touch whole dwords of the same rows. It may move some of them to `refused`. */
  privateRows?(row: Code): Code;
  privateLane?(row: Code, offset: Code, doubt: Label): Code;
}

/** What the code of all routines is made from. */
export interface Toolkit {
  helpers: Helpers;
  routine(shape: Shape): Callee;
  hooksFor(routine: RoutineBuilder): RoutineHooks[];
  /** How much of the start of a wave's LDS no instrument needs to see. */
  freeLds(wave: Code): Code;
}

export const long = i64.const;
export const plus = (value: Code, amount: number): Code => (amount === 0 ? value : i64.add(value, long(amount)));
export const isNonzero = (value: Code): Code => i64.ne(value, long(0));
export const halves = (value: Code): Code => [i32.wrap(value), i32.wrap(i64.shrU(value, long(32)))];
export const larger = (a: Code, b: Code): Code => select(i64.gtS(a, b), a, b);
export const smaller = (a: Code, b: Code): Code => select(i64.ltS(a, b), a, b);
export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

/** The mask of the lanes for which `test`, given the byte offset of four of them in a register, is all ones. */
export function lanesWhere({ fn, shape: { waveSize } }: RoutineBuilder, test: (at: number) => Code): Code {
  const bytes = fn.local(V128);
  const sixteen = (part: number): Code => {
    const bits = maskOfSixteen(
      times(4, (quad) => test(64 * part + 16 * quad)),
      bytes,
    );
    return i64.shl(i64.extendU(bits), long(16 * part));
  };
  return times(waveSize / 16, sixteen).reduce((a, b) => i64.or(a, b));
}

export const callSlowPath = (fn: FunctionBuilder, helpers: Helpers, site: Code, wave: Code, lanes: Code): Code =>
  fn.module.call(helpers.slow, { params: [I32, I32, I32, I32], result: I32 }, site, i32.wrap(wave), halves(lanes));

/** A routine's function, while it is being written. */
export class RoutineBuilder {
  readonly wave: Code;
  /** The lanes that are still to be served. */
  readonly lanes: Local;
  readonly base: Code;
  readonly site: Code;
  /** The lanes that are left to the slow path. */
  readonly refused: Local;
  readonly allLanes: Code;

  constructor(
    readonly fn: FunctionBuilder,
    readonly shape: Shape,
    readonly kit: Toolkit,
  ) {
    const [wave, lanes, base, site] = fn.params;
    [this.wave, this.lanes, this.base, this.site] = [wave.get, lanes, base.get, site.get];
    this.refused = fn.local(I64);
    this.allLanes = allLanesOf(shape.waveSize);
  }

  get siteId(): Code {
    return i32.load(this.site, SITE.id);
  }

  /** Where one of the site's registers lies, in the wave or in one of its shadows. */
  register(field: "addresses" | "data" | "compare" | "result", plane = this.wave): Code {
    if (field === "addresses" && this.shape.addressWords === 0) return long(ZERO_REGISTER);
    return i64.add(plane, i64.load32U(this.site, SITE[field]));
  }

  /** The byte offset, in any register, of the first lane that is still to be served. */
  get firstLane(): Code {
    return i64.shl(i64.ctz(this.lanes.get), long(2));
  }

  /** Takes the first lane off those that are still to be served, and says whether any are left. */
  get dropLane(): Code {
    const { lanes } = this;
    return isNonzero(lanes.tee(i64.and(lanes.get, i64.sub(lanes.get, long(1)))));
  }

  get refuseLane(): Code {
    const { lanes, refused } = this;
    return refused.set(i64.or(refused.get, i64.and(lanes.get, i64.sub(long(0), lanes.get))));
  }

  /** Has another routine serve some lanes. */
  delegate(changes: Partial<Shape>, lanes: Code, base = this.base): Code {
    const routine = this.kit.routine({ ...this.shape, ...changes });
    return this.fn.module.call(routine, ROUTINE, this.wave, lanes, base, this.site);
  }

  /** Sends the refused lanes to the slow path, and leaves the routine's result. */
  finish(): Code {
    const slow = callSlowPath(this.fn, this.kit.helpers, this.siteId, this.wave, this.refused.get);
    return when(isNonzero(this.refused.get), slow, i32.const(0), I32);
  }
}
