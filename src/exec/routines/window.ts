// The memory that a routine may touch, which is its site's window or its group's LDS, and the checks on the way in.
import { FIXED, WAVE } from "../../jit/layout.ts";
import { brIf, type Code, I32, I64, type Label, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";
import { SHARED_BIAS, SITE } from "../access/layout.ts";
import {
  type Exits,
  halves,
  larger,
  long,
  plus,
  type RoutineBuilder,
  type RoutineHooks,
  smaller,
  times,
} from "./shape.ts";

/** LDS addresses take the low halves of both. */
export const ldsPosition = (address: Code, base: Code): Code => i64.extendU(i32.add(i32.wrap(address), i32.wrap(base)));

/** The address at which code reaches an offset in the arena's shared part. */
export const reachShared = (offset: Code): Code => i64.add(offset, i64.load(SHARED_BIAS));

export class Window {
  readonly inLds: boolean;
  /** The address at which code reaches the bytes that were last admitted. */
  readonly pointer: Code;
  /** How much of its start needs no check but that of bounds. */
  readonly freeBytes: Code;
  readonly bytes: Code;
  private readonly start: Local;
  private readonly size: Local;
  private readonly free: Local;
  /** The base address less the window's. */
  private readonly origin: Local;
  private readonly position: Local;
  private readonly offset: Local;
  private readonly reached: Local;
  private readonly hooks: RoutineHooks[];

  constructor(private readonly routine: RoutineBuilder) {
    const locals = times(7, () => routine.fn.local(I64));
    [this.start, this.size, this.free, this.origin, this.position, this.offset, this.reached] = locals;
    this.inLds = routine.shape.space === "lds";
    this.pointer = this.reached.get;
    this.freeBytes = this.free.get;
    this.bytes = this.size.get;
    this.hooks = routine.kit.hooksFor(routine);
  }

  /** How far the base plus an address lies into the window. */
  positionOf(address: Code): Code {
    return this.inLds ? ldsPosition(address, this.routine.base) : i64.add(address, this.origin.get);
  }

  pointerTo(position: Code): Code {
    return this.reach(i64.add(this.start.get, position));
  }

  /** Once for each step. */
  begin(): Code {
    return this.hooks.map((hooks) => hooks.begin?.() ?? []);
  }

  /** After `begin`, and whenever the site has been aimed anew. */
  open(): Code {
    const { wave, site, base, kit } = this.routine;
    const { start, size, free, origin } = this;
    return [
      this.inLds
        ? [start.set(i64.load(wave, WAVE.lds)), size.set(i64.load(FIXED.ldsBytes)), free.set(kit.freeLds(wave))]
        : [
            start.set(i64.load(site, SITE.start)),
            size.set(i64.load(site, SITE.size)),
            free.set(i64.load(site, SITE.free)),
            origin.set(i64.sub(base, i64.load(site, SITE.low))),
          ],
      this.hooks.map((hooks) => hooks.open?.() ?? []),
    ];
  }

  /** Checks `length` bytes at the base plus the i64 `address`. */
  admit(address: Code, length: number, exits: Exits, changes?: (pointer: Code) => Code | undefined): Code {
    const { position, offset } = this;
    const end = plus(position.get, length);
    return [
      this.inLds
        ? position.set(this.positionOf(address))
        : brIf(exits.miss, i64.ltS(position.tee(this.positionOf(address)), long(0))),
      offset.set(i64.add(this.start.get, position.get)),
      when(i64.gtU(end, this.free.get), [
        brIf(this.inLds ? exits.doubt : exits.miss, i64.gtU(end, this.size.get)),
        this.show("admit", length, exits, changes?.(this.reach(offset.get))),
      ]),
      this.reached.set(this.reach(offset.get)),
    ];
  }

  /** Whether `admitLanes` is of use. */
  get admitsLanes(): boolean {
    const admitters = this.hooks.filter(({ admit }) => admit);
    return admitters.length > 0 && admitters.every(({ admitLanes }) => admitLanes);
  }

  /** As in `RoutineHooks`. */
  admitLanes(positions: Code[], doubt: Label): Code {
    return this.hooks.map((hooks) => hooks.admitLanes?.(positions, doubt) ?? []);
  }

  /** Shows the instruments the bytes that were last located. */
  show(hook: "admit" | "commit", length: number, exits: Exits, changes?: Code): Code {
    const piece = { position: this.position.get, offset: this.offset.get, length, changes, ...exits };
    return this.hooks.map((hooks) => hooks[hook]?.(piece) ?? []);
  }

  /** Asks TypeScript to fit the window to the base plus `address`, and says whether it could. */
  aim(address: Code): Code {
    const { fn, kit, siteId, base } = this.routine;
    const signature = { params: [I32, I32, I32], result: I32 } as const;
    return [
      this.position.set(i64.add(base, address)),
      fn.module.call(kit.helpers.aim, signature, siteId, halves(this.position.get)),
    ];
  }

  /** After a scalar load of `length` bytes has been admitted: lets later ones near it go unchecked, if they can. */
  quieten(length: number): Code {
    const { site, fn } = this.routine;
    const [low, high] = times(2, () => fn.local(I64));
    const delta = i64.sub(this.start.get, i64.load(site, SITE.low));
    const seen = this.hooks.filter(({ admit }) => admit).map((hooks) => hooks.seen?.() ?? [long(0), long(0)]);
    const hasRoom = i64.geS(i64.sub(high.get, low.get), long(length));
    return [
      high.set(i64.add(low.tee(this.start.get), this.free.get)),
      when(i32.eqz(hasRoom), [
        high.set(i64.add(low.get, this.size.get)),
        seen.map(([from, to]) => [low.set(larger(low.get, from)), high.set(smaller(high.get, to))]),
      ]),
      low.set(i64.and(plus(low.get, 3), long(-4))),
      when(hasRoom, [
        i64.store(site, SITE.quietDelta, this.reach(delta)),
        i64.store(site, SITE.quietLow, i64.sub(low.get, delta)),
        i64.store(site, SITE.quietCount, i64.shrU(plus(i64.sub(high.get, low.get), 4 - length), long(2))),
      ]),
    ];
  }

  private reach(offset: Code): Code {
    return this.inLds ? offset : reachShared(offset);
  }
}
