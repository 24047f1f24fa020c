// Cuts one thread's part of a launch into phases, so that a flag orders what lies on its two sides and no more.
//
// A phase holds either data or flags that are used in one way, and ends where the other begins. A launch that runs alone,
// and that both sets and reads flags in a block of its GPU's ordinary memory, is only keeping its own blocks in order: those flags cut nothing, and so
// order its data as a whole.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Workbench } from "../../exec/instrument.ts";
import type { Region } from "../../exec/launch.ts";
import type { FenceStep } from "../../isa/step.ts";
import type { Board } from "./board.ts";
import type { ExactWait, Way } from "./events.ts";
import { type Recorder, Recorders } from "./footprints.ts";

/** The bits say what is done with a flag. */
export const Role = { data: 0, reads: 1, sets: 2, exchanges: 3 } as const;
export type Role = (typeof Role)[keyof typeof Role];

interface OpenPhase {
  from: number;
  role: Role;
  recorders: Recorders;
  /** The blocks whose writing has been told of, and whether as a signal to the host. */
  written: Map<number, boolean>;
  id?: number;
  fence?: FenceStep;
  waits?: ExactWait[];
}

export class Phases {
  private data: OpenPhase | undefined;
  private flags: OpenPhase | undefined;
  /** By block, all that has been done with flags there. */
  private roles: Map<number, number> | undefined;
  /** Whether the latest flag was one that cuts. */
  private cuts = true;
  private starts = 0;
  private flushes: number;

  constructor(
    private readonly bench: Workbench,
    private readonly board: Board,
    private readonly state: LaunchState,
    /** Other kernels are one phase. */
    private readonly synchronises: () => boolean,
  ) {
    this.flushes = board.read("flushes");
  }

  /** May close all windows. */
  recorderFor(region: Region, offset: number, way: Way, role: Role): Recorder {
    const phase = role === Role.data || !this.synchronises() ? this.openData() : this.openFlags(region, role);
    if (way.kind !== "read" && way.kind !== "flag") {
      this.announce(phase, region.block, region.hostVisible && ((role & Role.sets) !== 0 || way.kind === "atomic"));
    }
    return phase.recorders.of(region, offset, way);
  }

  /** Whether the launch keeps the flags in this region to itself. */
  owns({ block, hostVisible, isShared }: Region): boolean {
    const isAlone = this.board.read("launches") === 1;
    return (
      !this.state.recordsReads || (isAlone && !hostVisible && !isShared && this.roles?.get(block) === Role.exchanges)
    );
  }

  waited(region: Region, wait: ExactWait): void {
    const phase = this.openFlags(region, Role.reads);
    phase.waits ??= [];
    phase.waits.push(wait);
  }

  fence(fence: FenceStep): void {
    // A poll that acquires in each round stays one phase.
    const { flags } = this;
    if (flags && !fence.releases) {
      if ((flags.fence?.scope ?? 0) <= fence.scope) flags.fence = fence;
      return;
    }
    this.closeFlags();
    if (this.cuts) this.closeData();
    this.send({ ...this.open(Role.data), fence });
  }

  /** A launch that has started meanwhile may have read a flag that cut nothing, which must not cover what is to come. */
  beginTurn(): void {
    const starts = this.board.read("starts");
    if (!this.cuts && starts !== this.starts) this.closeData();
    this.starts = starts;
  }

  /** Flags are told of before any other launch has its turn. */
  endTurn(): void {
    this.closeFlags();
    const flushes = this.board.read("flushes");
    if (flushes !== this.flushes) this.closeData();
    this.flushes = flushes;
  }

  finish(): void {
    this.closeFlags();
    this.closeData();
  }

  private openData(): OpenPhase {
    if (this.cuts) this.closeFlags();
    this.data ??= this.open(Role.data);
    return this.data;
  }

  private openFlags(region: Region, role: Role): OpenPhase {
    this.roles ??= new Map();
    this.roles.set(region.block, (this.roles.get(region.block) ?? 0) | role);
    this.cuts = !this.owns(region);
    if (this.cuts) this.closeData();
    if (this.cuts && this.flags?.role !== role) this.closeFlags();
    this.flags ??= this.open(role);
    return this.flags;
  }

  private open(role: Role): OpenPhase {
    const recorders = new Recorders(this.bench.arena);
    return { from: this.board.nextTime, role, recorders, written: new Map() };
  }

  private announce(phase: OpenPhase, block: number, signalsHost: boolean): void {
    const { written, from } = phase;
    if (written.has(block) && (written.get(block) || !signalsHost)) return;
    written.set(block, signalsHost);
    const [launch, time] = [this.state.launch.id, this.board.takeTime()];
    phase.id ??= time;
    this.bench.emit({ type: "first-write", launch, time, from, phase: phase.id, block, signalsHost });
  }

  private closeData(): void {
    if (this.data) this.close(this.data);
    this.data = undefined;
  }

  private closeFlags(): void {
    if (this.flags) this.close(this.flags);
    this.flags = undefined;
  }

  private close(phase: OpenPhase): void {
    this.bench.windows.closeAll();
    this.send(phase);
  }

  private send({ from, recorders, fence, waits, id, written }: OpenPhase): void {
    const [launch, footprints, time] = [this.state.launch.id, recorders.take(), this.board.takeTime()];
    const writing = id === undefined ? undefined : { id, blocks: [...written.keys()] };
    this.bench.emit({ type: "footprints", launch, from, time, footprints, fence, waits, writing });
  }
}
