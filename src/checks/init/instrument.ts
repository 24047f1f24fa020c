// Joins the check's parts to the engine's hooks, and keeps the shadow of LDS and private memory.

import type { LaunchState } from "../../exec/access/launch-state.ts";
import { setLong } from "../../exec/access/layout.ts";
import { privateRowsBytes, type Site } from "../../exec/access/site.ts";
import type { Instrument, Storage, Workbench } from "../../exec/instrument.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import type { Launch } from "../../exec/launch.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import { fillBytes, fourOf } from "../../exec/routines/bytes.ts";
import { isNonzero, long, plus, type RoutineBuilder, type RoutineHooks } from "../../exec/routines/shape.ts";
import type { ShadowRules } from "../../jit/hooks.ts";
import { FIXED, GROUP, WAVE } from "../../jit/layout.ts";
import { br, brIf, type Code, I32, I64, loop, when } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { i8x16, i32, i64, v128 } from "../../wasm/ops.ts";
import { deriveDefinedness } from "./definedness.ts";
import { InitLanes } from "./lanes.ts";
import { SHADOW_AT, WRITTEN_LDS } from "./layout.ts";
import { Movers } from "./movers.ts";
import { Origins } from "./origins.ts";
import { InitRoutineCode, writtenLds } from "./routine-code.ts";
import { Shadow } from "./shadow.ts";
import { WRITTEN } from "./shadow-words.ts";
import { Shuffles } from "./shuffles.ts";
import { WrittenWindows } from "./written-windows.ts";

/** Shadow comes in multiples of this. */
const LINE = 64;

function clearShadow(fn: FunctionBuilder, storage: Code, distanceField: number, sizeField: number): Code {
  const [at, end] = [fn.local(I64), fn.local(I64)];
  return when(isNonzero(i64.load(sizeField)), [
    end.set(i64.add(at.tee(i64.add(storage, i64.load(distanceField))), i64.load(sizeField))),
    loop((next) => [fillBytes(at.get, 0, LINE, 0), brIf(next, i64.ltU(at.tee(plus(at.get, LINE)), end.get))]),
  ]);
}

export class InitInstrument implements Instrument {
  readonly freeLds = writtenLds;
  private readonly origins: Origins;
  private readonly movers: Movers;
  private readonly lanes: InitLanes;
  private readonly windows: WrittenWindows;
  private readonly shuffles: Shuffles;
  private state!: LaunchState;

  constructor(private readonly bench: Workbench) {
    const shadow = new Shadow(bench.arena);
    this.origins = new Origins(bench);
    this.shuffles = new Shuffles(bench, (...place) => this.origins.ofShuffle(this.state, ...place));
    this.movers = new Movers(bench);
    this.lanes = new InitLanes(bench, shadow, this.origins, this.movers);
    this.windows = new WrittenWindows(bench, shadow);
  }

  readonly shadowRules: ShadowRules = {
    derive: deriveDefinedness,
    shuffle: (step, at) => this.shuffles.emit(step, at),
    decided: (wave, offset, origin, low, high) => {
      for (let lane = 0; lane < 64; lane++) {
        if (((lane < 32 ? low : high) >>> lane) & 1)
          this.origins.report(this.state, "branch", wave, offset, lane, origin);
      }
    },
  };

  /** The shadow goes on past the LDS, unwritten, which ends the search in `barrierPassed`. */
  storage(launch: Launch, waveSize: 32 | 64): Storage {
    const lds = launch.ldsBytes > 0 ? alignUp(launch.ldsBytes / 4 + 16, LINE) : 0;
    return { lds, private: alignUp(privateRowsBytes(launch, waveSize) / 4, LINE) };
  }

  enter(state: LaunchState, at: Storage): void {
    const words = this.bench.arena.i32;
    const bytes = this.storage(state.launch, state.waveSize);
    this.state = state;
    setLong(words, SHADOW_AT.lds, at.lds);
    setLong(words, SHADOW_AT.ldsBytes, bytes.lds);
    setLong(words, SHADOW_AT.private, at.private);
    setLong(words, SHADOW_AT.privateBytes, bytes.private);
    this.windows.noticeUnwriting();
  }

  leave(): void {
    this.origins.endTurn();
    this.movers.endTurn();
  }

  groupStart(fn: FunctionBuilder, group: Code, lds: Code): Code {
    return [i64.store(group, WRITTEN_LDS, long(0)), clearShadow(fn, lds, SHADOW_AT.lds, SHADOW_AT.ldsBytes)];
  }

  waveStart(fn: FunctionBuilder, wave: Code): Code {
    return clearShadow(fn, i64.load(wave, WAVE.private), SHADOW_AT.private, SHADOW_AT.privateBytes);
  }

  /** Extends the part of the LDS that is known to be written. */
  barrierPassed(fn: FunctionBuilder, group: Code): Code {
    const [shadow, written, dwords] = [fn.local(I64), fn.local(I64), fn.local(I32)];
    const states = v128.load(i64.add(shadow.get, i64.shrU(written.get, long(2))));
    const unwritten = i8x16.bitmask(i8x16.ne(states, v128.const(fourOf(WRITTEN))));
    return when(i64.ltU(written.tee(i64.load(group, WRITTEN_LDS)), i64.load(FIXED.ldsBytes)), [
      shadow.set(i64.add(i64.load(group, GROUP.bytes + WAVE.lds), i64.load(SHADOW_AT.lds))),
      loop((next) => [
        dwords.set(i32.ctz(i32.or(unwritten, i32.const(1 << 16)))),
        when(i32.eq(dwords.get, i32.const(16)), [written.set(plus(written.get, 64)), br(next)]),
      ]),
      i64.store(group, WRITTEN_LDS, i64.add(written.get, i64.extendU(i32.shl(dwords.get, i32.const(2))))),
    ]);
  }

  routine(routine: RoutineBuilder): RoutineHooks {
    return new InitRoutineCode(routine, this.bench.threads > 1, this.windows.scan);
  }

  openWindow(site: Site, _: number, moved: boolean): void {
    if (moved) this.windows.bePatient(site);
  }

  freeBytes(site: Site): number {
    return this.windows.plan(site);
  }

  takeStep(site: Site, wave: number, lanesLow: number, lanesHigh: number): boolean {
    const served = this.movers.serve(site, wave, this.state.waveSize, lanesLow, lanesHigh);
    if (served) this.windows.noticeUnwriting();
    return served;
  }

  beginLane(access: LaneAccess): void {
    this.lanes.begin(access);
  }

  touch(access: LaneAccess, start: number, bytes: number): void {
    this.lanes.touch(access, start, bytes);
  }

  endLane(access: LaneAccess): void {
    this.lanes.end(access);
  }

  endStep(access: LaneAccess): void {
    this.lanes.endStep(access);
    this.origins.endLoad();
    this.windows.noticeUnwriting();
  }
}
