// The memory that a routine may touch, which is its site's window or its group's LDS, and the checks on the way in.
import { FIXED, WAVE } from "../../jit/layout.ts";
import { br, brIf, type Code, I32, I64, type Label, select, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";
import { ENTERED, GROUP_STATE, SHARED_BIAS, SITE } from "../access/layout.ts";
import { SHADOW_BIAS } from "../arena.ts";
import type { EngineOptions } from "../launch.ts";
import { CellChecks } from "./cell-checks.ts";
import { Marks } from "./marks.ts";
import { halves, isNonzero, long, plus, type RoutineBuilder } from "./shape.ts";

/** Where to go when the window or the run does not fit the access, and when a check needs the slow path. */
export interface Exits {
  miss: Label;
  doubt: Label;
}

/** LDS addresses take the low halves of both. */
export const ldsPosition = (address: Code, base: Code): Code => i64.extendU(i32.add(i32.wrap(address), i32.wrap(base)));

/** How much of the start of a wave's LDS needs no look at the shadow. */
export const writtenLds = (wave: Code, { init }: EngineOptions): Code =>
  init ? i64.load(i64.load(wave, WAVE.group), GROUP_STATE.ldsWritten) : i64.load(FIXED.ldsBytes);

export class Window {
  readonly inLds: boolean;
  /** Where the bytes that were last admitted lie in the arena, and the address at which code reaches them. */
  readonly offset: Code;
  readonly pointer: Code;
  private readonly start: Local;
  private readonly size: Local;
  private readonly written: Local;
  /** The base address less the window's. */
  private readonly origin: Local;
  private readonly bitmap: Local;
  private readonly position: Local;
  private readonly found: Local;
  private readonly reached: Local;
  private readonly marks: Marks;
  private readonly cells: CellChecks | undefined;

  constructor(private readonly routine: RoutineBuilder) {
    const local = () => routine.fn.local(I64);
    [this.start, this.size, this.written, this.origin] = [local(), local(), local(), local()];
    [this.bitmap, this.position, this.found] = [local(), local(), local()];
    this.inLds = routine.shape.space === "lds";
    this.reached = local();
    this.offset = this.found.get;
    this.pointer = this.reached.get;
    this.marks = new Marks(routine.fn);
    this.cells = routine.kit.options.races ? new CellChecks(routine) : undefined;
  }

  /** How much of the window's start has no shadow to test or mark and no footprint to record. */
  get freeBytes(): Code {
    const { written, routine } = this;
    return this.records ? select(isNonzero(i64.load(routine.site, SITE.runLow)), long(0), written.get) : written.get;
  }

  /** How far the base plus an address lies into the window. */
  positionOf(address: Code): Code {
    return this.inLds ? ldsPosition(address, this.routine.base) : i64.add(address, this.origin.get);
  }

  pointerTo(position: Code): Code {
    return this.biased(i64.add(this.start.get, position));
  }

  biased(offset: Code): Code {
    return this.inLds ? offset : i64.add(offset, i64.load(SHARED_BIAS));
  }

  private get records(): boolean {
    return !this.inLds && this.routine.kit.options.footprints;
  }

  /** Once for each step. */
  begin(): Code {
    const { site, siteId, fn, kit, shape } = this.routine;
    if (this.inLds || !kit.options.init || shape.operation === "store") return this.cells?.begin() ?? [];
    const patience = i32.load(site, SITE.patience);
    const scan = fn.module.call(kit.helpers.scanShadow, { params: [I32] }, siteId);
    return [
      when(
        i64.ltU(i64.load(site, SITE.written), i64.load(site, SITE.size)),
        when(patience, i32.store(site, SITE.patience, i32.sub(patience, i32.const(1))), scan),
      ),
      this.cells?.begin() ?? [],
    ];
  }

  /** After `begin`, and whenever the site has been aimed anew. */
  open(): Code {
    const { wave, site, base, kit } = this.routine;
    if (this.inLds) {
      return [
        this.start.set(i64.load(wave, WAVE.lds)),
        this.size.set(i64.load(FIXED.ldsBytes)),
        this.written.set(writtenLds(wave, kit.options)),
        this.cells?.open() ?? [],
      ];
    }
    return [
      this.start.set(i64.load(site, SITE.start)),
      this.size.set(i64.load(site, SITE.size)),
      this.written.set(i64.load(site, SITE.written)),
      this.origin.set(i64.sub(base, i64.load(site, SITE.low))),
      this.records ? this.bitmap.set(i64.load(site, SITE.bitmap)) : [],
      this.cells?.open() ?? [],
    ];
  }

  /** Checks and marks `length` bytes at the base plus the i64 `address`. */
  admit(address: Code, length: number, { miss, doubt }: Exits): Code {
    const { position, offset, marks, routine } = this;
    const end = plus(position.get, length);
    const inside = brIf(this.inLds ? doubt : miss, i64.gtU(end, this.size.get));
    return [
      this.inLds
        ? position.set(this.positionOf(address))
        : brIf(miss, i64.ltS(position.tee(this.positionOf(address)), long(0))),
      this.found.set(i64.add(this.start.get, position.get)),
      routine.kit.options.init && !routine.shape.carries
        ? when(i64.gtU(end, this.written.get), [inside, this.shadow(length, doubt)])
        : inside,
      this.records && routine.shape.space !== "scalar"
        ? marks.record(routine.site, this.bitmap.get, offset, length, miss)
        : [],
      this.records && routine.shape.space === "scalar" ? this.recordInRunFirst(length, miss) : [],
      this.cells?.check(this.inLds ? position.get : offset, length, doubt) ?? [],
      this.reached.set(this.biased(offset)),
    ];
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

  /** After a load of `length` bytes has been admitted: lets later ones in the site's run go unchecked, if they can. */
  quieten(length: number): Code {
    const { site } = this.routine;
    const delta = i64.sub(this.start.get, i64.load(site, SITE.low));
    const quiet = (from: Code, to: Code): Code => [
      i64.store(site, SITE.quietDelta, this.biased(delta)),
      i64.store(site, SITE.quietLow, i64.sub(from, delta)),
      i64.store(site, SITE.quietCount, plus(i64.sub(to, from), 1 - length)),
    ];
    const [runLow, runHigh] = [i64.load(site, SITE.runLow), i64.load(site, SITE.runHigh)];
    const writtenEnd = i64.add(this.start.get, this.written.get);
    const whole = when(i64.geU(this.written.get, long(length)), quiet(this.start.get, writtenEnd));
    const inRun = when(i32.and(i64.leU(runHigh, writtenEnd), i64.gtU(runHigh, runLow)), quiet(runLow, runHigh));
    const code = this.records ? when(i64.eqz(runLow), whole, inRun) : whole;
    return this.cells ? when(i64.eqz(i64.load(site, SITE.readCells)), code) : code;
  }

  /** A scalar load keeps its run even beside a bitmap, since the run is what makes it quiet. */
  private recordInRunFirst(length: number, miss: Label): Code {
    const { marks, offset, bitmap } = this;
    const otherwise = when(isNonzero(bitmap.get), marks.setBits(bitmap.get, offset, length), br(miss));
    return marks.extendRun(this.routine.site, offset, length, otherwise);
  }

  /** In the arena, of the bytes that were last admitted. */
  get shadowOffset(): Code {
    return this.inLds
      ? i64.add(i64.add(this.start.get, i64.load(ENTERED.ldsShadow)), i64.shrU(this.position.get, long(2)))
      : plus(i64.shrU(this.offset, long(2)), SHADOW_BIAS);
  }

  private shadow(length: number, doubt: Label): Code {
    const { shape, kit } = this.routine;
    const shadow = this.biased(this.shadowOffset);
    return shape.operation === "store"
      ? this.marks.setShadow(shadow, this.offset, length, !this.inLds && kit.options.threads > 1, doubt)
      : this.marks.testShadow(shadow, this.offset, length, doubt);
  }
}
