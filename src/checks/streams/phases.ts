// Cuts one thread's part of a launch into phases, so that a flag orders what lies on its two sides and no more.
//
// A phase holds either data or flags that are used in one way, and ends where the other begins. A launch that runs alone,
// and that both sets and reads flags in a block of its GPU's ordinary memory, is only keeping its own blocks in order: those flags cut nothing, and so
// order its data as a whole.
import { isMainThread } from "node:worker_threads";
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Workbench } from "../../exec/instrument.ts";
import type { Launch, Region } from "../../exec/launch.ts";
import type { FenceStep } from "../../isa/step.ts";
import { type Board, Field } from "./board.ts";
import type { ExactWait, LatePoll, Phase, Way } from "./events.ts";
import { type Recorder, Recorders } from "./footprints.ts";

/** The bits say what is done with a flag. */
export const Role = { data: 0, reads: 1, sets: 2, exchanges: 3 } as const;
export type Role = (typeof Role)[keyof typeof Role];

/** A launch gives way after each of its first few signals. */
const EARLY_SIGNALS = 4;

interface OpenPhase {
  from: number;
  role: Role;
  recorders: Recorders;
  /** The blocks whose writing has been told of, and those that will be if the phase outlasts the turn. */
  writing: Phase["writing"];
  untold: number[];
  fence: FenceStep | undefined;
  waits: ExactWait[] | undefined;
  late: LatePoll | undefined;
}

export class Phases {
  private data: OpenPhase | undefined;
  private flags: OpenPhase | undefined;
  /** By block, all that has been done with flags there. */
  private roles: Map<number, number> | undefined;
  /** Whether the latest flag was one that cuts. */
  private cuts = true;
  private signals = 0;
  private starts = 0;
  private flushes: number;

  constructor(
    private readonly bench: Workbench,
    private readonly board: Board,
    private readonly state: LaunchState,
    /** Other kernels are one phase. */
    private readonly kernels: { synchronises(launch: Launch): boolean },
  ) {
    this.flushes = board.read(Field.flushes);
  }

  /** May close all windows. */
  recorderFor(region: Region, offset: number, way: Way, role: Role): Recorder {
    const isData = role === Role.data || !this.kernels.synchronises(this.state.launch);
    const phase = isData ? this.openData() : this.openFlags(region, role);
    const recorder = phase.recorders.of(region, offset, way);
    if (!isData && way.kind === "write") recorder.watch(offset);
    if (way.kind === "read" || way.kind === "flag" || recorder.told === "signals") return recorder;
    const signalsHost = region.hostVisible && ((role & Role.sets) !== 0 || way.kind === "atomic");
    if (recorder.told && !signalsHost) return recorder;
    recorder.told = signalsHost ? "signals" : "writes";
    // No other operation runs or starts during such a turn, and most launches end in it.
    if (!signalsHost && isMainThread && this.board.read(Field.launches) === 1) phase.untold.push(region.block);
    else this.announce(phase, region.block, signalsHost);
    return recorder;
  }

  /** Whether the launch keeps the flags in this region to itself. */
  owns({ block, hostVisible, isShared }: Region): boolean {
    const isAlone = this.board.read(Field.launches) === 1;
    return (
      !this.state.recordsReads || (isAlone && !hostVisible && !isShared && this.roles?.get(block) === Role.exchanges)
    );
  }

  waited(region: Region, wait: ExactWait): void {
    const phase = this.openFlags(region, Role.reads);
    phase.waits ??= [];
    phase.waits.push(wait);
  }

  /** A late poll gets a phase to itself, which the next load that may poll ends. */
  polledLate(region: Region, late: LatePoll): void {
    this.closeFlags();
    this.openFlags(region, Role.reads).late = late;
  }

  endLatePoll(): void {
    if (this.flags?.late) this.closeFlags();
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
    const starts = this.board.read(Field.starts);
    if (!this.cuts && starts !== this.starts) this.closeData();
    this.starts = starts;
  }

  /** Flags are told of before any other launch has its turn. */
  endTurn(): void {
    this.closeFlags();
    const flushes = this.board.read(Field.flushes);
    if (flushes !== this.flushes) this.closeData();
    this.flushes = flushes;
    const { data } = this;
    if (data) for (const block of data.untold.splice(0)) this.announce(data, block, false);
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
    // Flags that cut nothing go first, since the data beside them may have followed them.
    if (this.cuts && (this.data || this.flags?.role !== role)) this.closeFlags();
    if (this.cuts) this.closeData();
    // So a launch that waits for it sees the first values, and not only one that vouches for all that was done since.
    if (this.cuts && !this.flags && role === Role.sets && this.signals++ < EARLY_SIGNALS) this.bench.giveWay();
    this.flags ??= this.open(role);
    return this.flags;
  }

  private open(role: Role): OpenPhase {
    const recorders = new Recorders(this.bench.arena);
    const from = this.board.nextTime;
    return {
      from,
      role,
      recorders,
      writing: undefined,
      untold: [],
      fence: undefined,
      waits: undefined,
      late: undefined,
    };
  }

  private announce(phase: OpenPhase, block: number, signalsHost: boolean): void {
    const { from } = phase;
    const [launch, time] = [this.state.launch.id, this.board.takeTime()];
    phase.writing ??= { id: time, blocks: [] };
    phase.writing.blocks.push(block);
    this.bench.emit({ type: "first-write", launch, time, from, phase: phase.writing.id, block, signalsHost });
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

  private send({ from, recorders, fence, waits, late, writing }: OpenPhase): void {
    const footprints = recorders.take();
    const time = this.board.takeTime();
    this.bench.emit({
      type: "footprints",
      launch: this.state.launch.id,
      from,
      time,
      footprints,
      fence,
      waits,
      late,
      writing,
    });
  }
}
