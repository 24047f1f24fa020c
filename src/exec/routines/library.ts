// Compiles each routine when a step first needs it, and writes the code that calls it.
import { isAtomic, type MemoryStep, registerRun } from "../../isa/step.ts";
import type { HookSite, RowAccess } from "../../jit/hooks.ts";
import { FIXED, sgprOffset, WAVE } from "../../jit/layout.ts";
import { execAt, scalarPairAt } from "../../jit/leaves.ts";
import { block, br, type Code, I32, I64, ret, when } from "../../wasm/code.ts";
import { type Callee, type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i32, i64, joined } from "../../wasm/ops.ts";
import { SITE } from "../access/layout.ts";
import { addressRegisters, isRare, type Site, takesRows, wordsOf } from "../access/site.ts";
import type { Arena } from "../arena.ts";
import { having, type Instrument } from "../instrument.ts";
import { bufferRoutine, flatRoutine, slowRoutine, trackingRoutine } from "./dispatch.ts";
import { linearRoutine } from "./linear.ts";
import { privateRoutine } from "./private.ts";
import { RowShortcut } from "./row-shortcut.ts";
import { keepingRoutine } from "./rows.ts";
import { copyScalars, scalarRoutine } from "./scalar.ts";
import {
  callSlowPath,
  type Helpers,
  long,
  plus,
  ROUTINE,
  RoutineBuilder,
  type RoutineHooks,
  type Shape,
  type SiteRoutine,
  smaller,
  type Toolkit,
} from "./shape.ts";

/** A unit with more would take long to compile. */
const MAX_SHORTCUTS = 48;
/** Serving this many lanes one by one costs about as much as compiling a hot routine. */
const LANES_UNTIL_HOT = 500_000;

function baseOf({ space, scalarBase, scalarOffset, offset }: MemoryStep, wave: Code): Code {
  const parts: Code[] = [];
  if (scalarBase !== undefined) parts.push(scalarPairAt(wave, scalarBase));
  if (scalarOffset !== undefined) parts.push(i64.load32U(wave, sgprOffset(scalarOffset)));
  const constant = space === "buffer" ? 0 : offset;
  return parts.length === 0
    ? long(constant)
    : plus(
        parts.reduce((a, b) => i64.add(a, b)),
        constant,
      );
}

/** `registers` are the offsets of scalar ones. */
function unlessShadowed(wave: Code, registers: number[], fast: Code, slow: Code): Code {
  if (registers.length === 0) return fast;
  const bits = registers.map((at) => i32.load(i64.load(wave, WAVE.shadowBits), at)).reduce((a, b) => i32.or(a, b));
  return when(bits, slow, fast, I32);
}

type Caller = Pick<HookSite, "fn" | "wave" | "waveSize" | "tracking" | "hot" | "rows">;

export class Library implements Toolkit {
  private readonly routines = new Map<string, Callee>();
  /** The hot routines that cold ones have come to pass their work to. */
  private readonly successors = new WebAssembly.Table({ element: "anyfunc", initial: 0 });
  /** By their slots there, the shapes of the cold ones. */
  private readonly warming: Shape[] = [];
  private readonly rowFinders = new WeakMap<MemoryStep, number>();
  private readonly shortcuts = new WeakMap<FunctionBuilder, number>();

  constructor(
    private readonly arena: Arena,
    private readonly instruments: readonly Instrument[],
    readonly helpers: Helpers,
  ) {}

  routine(shape: Shape): Callee {
    const name = Object.values(shape).join("_");
    let routine = this.routines.get(name);
    if (!routine) {
      const build = (fn: FunctionBuilder): Code => {
        const [write, builder] = [this.writerOf(shape), new RoutineBuilder(fn, shape, this)];
        const warms = write === linearRoutine && !shape.hot && !shape.movesShadow;
        return [warms ? this.passOnOnceHot(builder) : [], write(builder)];
      };
      routine = new ModuleBuilder(name, ROUTINE, build).instantiate(this.arena.memory);
      this.routines.set(name, routine);
    }
    return routine;
  }

  hooksFor(routine: RoutineBuilder): RoutineHooks[] {
    const hooks = having(this.instruments, "routine").map((instrument) => instrument.routine(routine));
    return hooks.sort((a, b) => Number(a.admitsLast ?? false) - Number(b.admitsLast ?? false));
  }

  freeLds(wave: Code): Code {
    const limits = having(this.instruments, "freeLds").map((instrument) => instrument.freeLds(wave));
    return limits.length > 0 ? limits.reduce(smaller) : i64.load(FIXED.ldsBytes);
  }

  /** As `JitHooks.access`. */
  emit(site: Site, hook: HookSite): Code {
    const { step } = site;
    const { fn, wave, waveSize } = hook;
    const lanes = step.space === "scalar" ? long(1) : execAt(wave, waveSize);
    const slow = (): Code => callSlowPath(fn, this.helpers, i32.const(site.id), wave, lanes);
    const count = step.coherent ? i32.store(FIXED.polls, 0, i32.add(i32.load(FIXED.polls), i32.const(1))) : [];
    if (isRare(step)) return [count, slow()];
    if (hook.rows) return this.rowAccess(site, hook, hook.rows, lanes);
    if (hook.hot && !hook.tracking) this.shareRegularity(site, hook.sameAddressesAs);
    const fast =
      step.space === "scalar" ? this.scalarLoad(site, hook) : this.call(site, hook, lanes, baseOf(step, wave));
    if (!hook.tracking) return [count, fast];

    const results = registerRun(step.space === "scalar" ? step.result : undefined, wordsOf(step)).map(sgprOffset);
    return [count, unlessShadowed(wave, [...addressRegisters(step)[0], ...results], fast, slow())];
  }

  /** As `Workbench.shadowMover`. */
  shadowMover(site: Site, waveSize: 32 | 64): SiteRoutine {
    const build = (fn: FunctionBuilder): Code => {
      const [wave, low, high] = fn.params.map((param) => i64.extendU(param.get));
      const lanes = joined(low, high);
      const caller = { fn, wave, waveSize, tracking: false, hot: false };
      const slow = callSlowPath(fn, this.helpers, i32.const(site.id), wave, lanes);
      if (isRare(site.step)) return slow;
      const fast = this.call(site, caller, lanes, baseOf(site.step, wave), true);
      return unlessShadowed(wave, addressRegisters(site.step)[0], fast, slow);
    };
    return new ModuleBuilder("mover", { params: [I32, I32, I32], result: I32 }, build).instantiate(this.arena.memory);
  }

  /** A routine serves all cold code, so it can be hot where no unit is. */
  private passOnOnceHot({ fn, shape, lanes }: RoutineBuilder): Code {
    const [slot, countdown] = [this.successors.grow(1), this.arena.requireLocal(4)];
    this.arena.i32[countdown / 4] = LANES_UNTIL_HOT;
    this.warming[slot] = shape;
    const args = fn.params.map(({ get }) => get);
    const left = i32.load(countdown);
    return [
      when(
        i32.ltS(left, i32.const(0)),
        ret(fn.module.callIndirect(this.successors, i32.const(slot), ROUTINE, ...args)),
      ),
      i32.store(countdown, 0, i32.sub(left, i32.wrap(i64.popcount(lanes.get)))),
      when(i32.ltS(left, i32.const(0)), fn.module.call(this.compileSuccessor, { params: [I32] }, i32.const(slot))),
    ];
  }

  private readonly compileSuccessor = (slot: number): void =>
    this.successors.set(slot, this.routine({ ...this.warming[slot], hot: true }));

  /** Lets a step use what an earlier one has found out about their addresses. */
  private shareRegularity({ step, entry }: Site, earlier: MemoryStep | undefined): void {
    if (!takesRows(step)) return;
    this.rowFinders.set(step, entry);
    this.arena.i32[(entry + SITE.leader) / 4] = (earlier && this.rowFinders.get(earlier)) ?? 0;
  }

  private writerOf(shape: Shape): (routine: RoutineBuilder) => Code {
    if (shape.tracking) return trackingRoutine;
    if (shape.keepsResult) return keepingRoutine;
    if (this.instruments.some((instrument) => instrument.needsLanes?.(shape))) return slowRoutine;
    if (shape.space === "flat") return flatRoutine;
    if (shape.space === "buffer") return bufferRoutine;
    if (shape.space === "private") return isAtomic(shape) || shape.movesShadow ? slowRoutine : privateRoutine;
    return shape.space === "scalar" ? scalarRoutine : linearRoutine;
  }

  private call({ step, entry }: Site, caller: Caller, lanes: Code, base: Code, movesShadow = false): Code {
    const { fn, wave, waveSize, tracking, hot, rows } = caller;
    const { space, operation, bytes, vectorAddress } = step;
    const routine = this.routine({
      space,
      operation,
      bytes,
      signExtend: step.signExtend === true,
      half: step.half,
      coherent: step.coherent === true,
      addressWords: vectorAddress ? (vectorAddress.wide ? 2 : 1) : 0,
      returns: step.result !== undefined,
      waveSize,
      tracking: tracking && space !== "scalar",
      hot: hot && space !== "scalar" && space !== "private",
      movesShadow,
      hasRows: rows !== undefined,
      keepsResult: rows?.keepsResult === true,
    });
    return fn.module.call(routine, ROUTINE, wave, lanes, base, long(entry));
  }

  private rowAccess(site: Site, hook: HookSite, rows: RowAccess, lanes: Code): Code {
    const base = baseOf(site.step, hook.wave);
    const call = this.call(site, hook, lanes, base);
    const shortcut = new RowShortcut(site, hook, rows, this);
    const shortcuts = this.shortcuts.get(hook.fn) ?? 0;
    if (!shortcut.applies || shortcuts === MAX_SHORTCUTS) return call;
    this.shortcuts.set(hook.fn, shortcuts + 1);
    return block((done) => [block((no) => [shortcut.emit(base, no), i32.const(0), br(done)]), call], I32);
  }

  private scalarLoad(site: Site, hook: HookSite): Code {
    const { step, entry } = site;
    const { wave } = hook;
    const address = hook.temporary(I64);
    const quiet = [
      address.set(i64.add(address.get, i64.load(entry + SITE.quietDelta))),
      copyScalars(wave, sgprOffset(step.result as number), address.get, step.bytes),
      i32.const(0),
    ];
    const distance = i64.sub(address.tee(baseOf(step, wave)), i64.load(entry + SITE.quietLow));
    return when(
      // The low bits of a misaligned address become high ones, which no count reaches.
      i64.ltU(i64.rotr(distance, long(2)), i64.load(entry + SITE.quietCount)),
      quiet,
      this.call(site, hook, long(1), address.get),
      I32,
    );
  }
}
