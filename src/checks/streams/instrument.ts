// Records each launch's footprint in global memory.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { getLong, setLong } from "../../exec/access/layout.ts";
import type { Site } from "../../exec/access/site.ts";
import { threadCount } from "../../exec/grid.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import type { Region } from "../../exec/launch.ts";
import type { RoutineBuilder, RoutineHooks } from "../../exec/routines/shape.ts";
import type { MemoryStep } from "../../isa/step.ts";
import { FootprintCode, RUN } from "./footprint-code.ts";
import { type Recorder, Recorders, type TouchKind } from "./footprints.ts";

/** A run that ends here holds everything. */
const FAR = 2 ** 52;

function touchKindOf({ operation, coherent, result }: MemoryStep): TouchKind {
  if (operation === "load") return coherent ? "flag" : "read";
  if (operation === "store") return "write";
  return result === undefined ? "atomic" : "exchange";
}

export class FootprintInstrument implements Instrument {
  private readonly words: Int32Array;
  private state!: LaunchState;
  private recorders!: Recorders;
  /** By site, while its window is open. */
  private readonly bySite: (Recorder | undefined)[] = [];

  constructor(private readonly bench: Workbench) {
    this.words = bench.arena.i32;
  }

  enter(state: LaunchState): void {
    this.state = state;
    this.recorders = state.own(this.newRecorders);
  }

  finish({ launch }: LaunchState): void {
    this.bench.emit({ type: "footprints", launch: launch.id, footprints: this.recorders.take() });
  }

  routine(routine: RoutineBuilder): RoutineHooks {
    return routine.shape.space === "lds" ? {} : new FootprintCode(routine);
  }

  openWindow({ id, entry, step, region, offset: instruction }: Site, offset: number): void {
    const { words, bySite } = this;
    const kind = touchKindOf(step);
    const records = !region?.internal && (kind !== "read" || this.state.recordsReads);
    const recorder = records ? this.recorders.of(region as Region, kind) : undefined;
    while (bySite.length < id) bySite.push(undefined);
    bySite[id] = recorder;
    setLong(words, entry + RUN.low, recorder ? offset : 0);
    setLong(words, entry + RUN.high, recorder ? offset : FAR);
    setLong(words, entry + RUN.bitmap, recorder?.bitmapFor(instruction) ?? 0);
  }

  freeBytes({ id }: Site): number {
    return this.bySite[id] ? 0 : FAR;
  }

  closeWindow({ id, entry, offset }: Site): void {
    const recorder = this.bySite[id];
    if (!recorder) return;
    const [low, high] = [getLong(this.words, entry + RUN.low), getLong(this.words, entry + RUN.high)];
    if (high > low) recorder.add(low, high, offset);
    this.bySite[id] = undefined;
  }

  touch({ region, site, dword, skew }: LaneAccess, _start: number, bytes: number): void {
    if (!region || region.internal) return;
    const low = dword + skew;
    this.recorders.of(region, touchKindOf(site.step)).add(low, low + bytes, site.offset);
  }

  private readonly newRecorders = ({ launch }: LaunchState): Recorders =>
    new Recorders(this.bench.arena, threadCount(launch));
}
