// One thread's share of a launch. Groups run one after another in one slot; more become resident only when those that
// are do not end, since they may be waiting for them.
import { EXEC } from "../isa/registers.ts";
import { FIXED, GROUP, KEPT_REGISTERS, rowsOffset, sgprOffset, vgprOffset, WAVE } from "../jit/layout.ts";
import { TURN } from "../jit/turn.ts";
import type { CompiledKernel, Executor } from "./executor.ts";
import { coordinatesIn, shapeOf } from "./grid.ts";
import type { GroupQueue } from "./group-queue.ts";
import { type Slot, type SlotShape, waveAt, waveBytesOf } from "./group-slots.ts";
import { Holds } from "./holds.ts";
import type { Dim3, Launch } from "./launch.ts";
import { Outcome, START } from "./runner.ts";
import type { Depth, Survey } from "./survey/survey.ts";
import { Surveyor } from "./survey/surveyor.ts";
import { fitsRows } from "./wave-start.ts";

/** A group that has not ended after this many turns lets another start; sooner if it polls or reads the clock, at once if it spins. */
const PATIENCE = 256;
const PATIENCE_WHILE_WAITING = 8;

/** In wave instructions. A group that spins needs only to look again. */
const WAVE_TURN = 4096;
const SPINNING_TURN = 256;
/** Between turns the caches are cold, so a long turn grows by its length each time that its kernel has run this much. */
const SETTLED = 1_000_000;
const LONGEST_STRETCH = 6;
/** Unoptimised code keeps its counters in private memory, near the start. */
const CHECKED_PRIVATE_BYTES = 256;
/** Ever larger samples of a wave's state: its scalar registers, then with one lane in 32 of the rest, then all. */
const SAMPLED_LANES = [0, 32, 1];

interface Resident {
  slot: Slot;
  turns: number;
  /** After its last turn, of each sample up to the first that had changed. */
  checksums: number[];
  spinning: boolean;
  /** In its last turn. A group that has been seen to spin gets short turns whenever it polls, as it is likely to again. */
  polled: boolean;
  hasSpun: boolean;
}

function summed(start: number, words: Int32Array, from: number, to: number, by: number): number {
  let sum = start;
  for (let at = from >> 2; at < to >> 2; at += by) sum = (Math.imul(sum, 31) + words[at]) | 0;
  return sum;
}

export class LaunchShare {
  /** Wave instructions run so far. */
  spent = 0;
  /** In its last turn it polled, or was held back. */
  mayBeWaiting = false;
  readonly kernel: CompiledKernel;
  private readonly slotShape: SlotShape;
  private readonly hasPartialGroups: boolean;
  private readonly residents: Resident[] = [];
  private cursor = 0;
  /** Where groups wait, one that works goes on for many turns, and so overruns a barrier if it can. This counts them. */
  private lead = 0;
  private anyHasSpun = false;
  private invitations = 0;
  private readonly holds: Holds | undefined;
  private surveyor: Surveyor | undefined;
  private progress = "";

  constructor(
    private readonly executor: Executor,
    readonly launch: Launch,
    readonly queue: GroupQueue,
  ) {
    const { grid, group } = launch;
    const kernel = executor.kernelOf(launch);
    this.kernel = kernel;
    if (launch.schedule !== undefined) this.holds = new Holds(executor.arena.i32, launch.schedule, queue.total);
    this.hasPartialGroups = grid[0] % group[0] !== 0 || grid[1] % group[1] !== 0 || grid[2] % group[2] !== 0;
    const storage = executor.access.storage(launch, kernel.waveSize);
    this.slotShape = {
      waves: Math.ceil((group[0] * group[1] * group[2]) / kernel.waveSize),
      waveBytes: waveBytesOf(kernel),
      ldsStorage: storage.lds,
      privateStorage: storage.private,
    };
  }

  /**
   * `usualFuel` is that of this thread's short turns. Once this says "done", which it also does for a launch that was
   * stopped, it must not be called again.
   */
  advance(wantedFuel: number, usualFuel: number): "running" | "spinning" | "done" {
    const { executor, queue, residents } = this;
    const stretch = wantedFuel > usualFuel ? Math.min(LONGEST_STRETCH, 1 + Math.floor(this.kernel.spent / SETTLED)) : 1;
    const fuel = Math.min(stretch * wantedFuel, executor.arena.fuelLimit);
    const words = executor.arena.i32;
    this.enter((stretch * wantedFuel) / usualFuel);
    if (!queue.recordsReads) executor.access.stopRecordingReads();
    this.holds?.releaseDue();
    if (this.holds) executor.starter.advanceClock(fuel);
    this.mayBeWaiting = false;
    words[TURN.budget / 4] = fuel;
    let idleTurns = 0;
    let hasChanged = false;
    while (words[TURN.budget / 4] > 0 && !queue.stopped) {
      if (this.admit()) idleTurns = 0;
      else if (idleTurns >= residents.length) break;
      else idleTurns = this.resumeNext() ? idleTurns + 1 : 0;
      hasChanged ||= idleTurns === 0;
    }
    const spent = fuel - words[TURN.budget / 4] - executor.forgone;
    this.spent += spent;
    this.kernel.spent += spent;
    const isLast = queue.stopped || (residents.length === 0 && !queue.hasGroup());
    executor.access.leave(isLast);
    if (isLast) return this.finish();
    if (this.holds?.any) this.mayBeWaiting = true;
    const stuck =
      !this.holds?.any && residents.length > 0 && this.invitations === 0 && residents.every(({ spinning }) => spinning);
    // A group that got further before it waited again may have let another launch go on.
    return stuck && !hasChanged ? "spinning" : "running";
  }

  /** Called between turns. Only groups that were there at the last survey too are stepped through. */
  survey(depth: Depth): Survey {
    const { executor, queue, residents, launch } = this;
    const groupsWait = queue.hasGroup();
    const worthwhile = !this.hasMoved() && !this.holds?.any && (depth === "deep" || this.mayBeWaiting);
    this.surveyor ??= new Surveyor(executor, launch, this.kernel.waveSize);
    const admits = groupsWait && residents.length < launch.residentGroups;
    const slots = depth === "look" || (worthwhile && !admits) ? residents.map(({ slot }) => slot) : [];
    this.enter(0);
    const survey = { ...this.surveyor.survey(slots, depth), groupsWait };
    executor.access.leave(false);
    return slots.length < residents.length || admits ? { ...survey, verdict: "running" } : survey;
  }

  /** Whether a group has started or ended since this was last asked. */
  hasMoved(): boolean {
    const before = this.progress;
    this.progress = `${this.queue.next} ${this.residents.length}`;
    return this.progress !== before;
  }

  private enter(usualTurns: number): void {
    this.executor.enter(this.launch, this.kernel, this.queue.counts, usualTurns);
    this.executor.arena.i32[TURN.waveBytes / 4] = this.slotShape.waveBytes;
  }

  private finish(): "done" {
    for (const { slot } of this.residents) this.executor.slots.giveBack(slot);
    this.executor.access.finish();
    return "done";
  }

  /** Starts groups if there is a reason to, and runs them until one does not end. */
  private admit(): boolean {
    const { executor, queue, residents, launch } = this;
    if (residents.length > 0 && this.invitations === 0) return false;
    const slot =
      residents.length < launch.residentGroups && queue.hasGroup() ? executor.slots.take(this.slotShape) : undefined;
    this.invitations = slot ? Math.max(0, this.invitations - 1) : 0;
    if (!slot) {
      if (residents.length === 0 && queue.hasGroup()) this.refuse();
      return false;
    }
    const { i32: words, view } = executor.arena;
    const id = coordinatesIn(queue.counts, queue.next);
    view.setFloat64(slot.address + GROUP.number, queue.next, true);
    for (let axis = 0; axis < 3; axis++) words[(slot.address + GROUP.x) / 4 + axis] = id[axis];
    const shape = this.hasPartialGroups ? shapeOf(launch, id) : launch.group;
    const rows = fitsRows(shape) ? this.kernel.rows : undefined;
    const rowEntry = rows?.review(this.kernel.spent);
    executor.starter.setGroupShape(shape, this.kernel);
    executor.starter.setEntry(rowEntry || this.kernel.firstEntry, Boolean(rowEntry));

    const singly = this.hasPartialGroups || residents.length > 0 || this.holds;
    const offered = singly ? 1 : Math.min(queue.end - queue.next, 2 ** 30);
    words[START.heldWaves / 4] = this.holds?.choose(slot, queue.next, 0) ?? 0;
    const ended = this.run(slot, offered, true);
    const started = offered - words[START.groupsLeft / 4] + (ended ? 0 : 1);
    queue.next += started;
    rows?.started(started * this.slotShape.waves);
    if (ended) executor.slots.giveBack(slot);
    else residents.push({ slot, turns: 0, checksums: [], spinning: false, polled: false, hasSpun: false });
    return true;
  }

  private refuse(): void {
    const origin: Dim3 = [0, 0, 0];
    const place = { launch: this.launch.id, stack: [this.kernel.entry], group: origin, thread: origin };
    this.executor.emit({
      type: "unsupported",
      place,
      what: "a workgroup whose private memory exceeds the 2 GiB that a thread has for waves",
    });
    this.queue.stop();
  }

  /** Returns whether the group only spun. */
  private resumeNext(): boolean {
    const { residents, executor } = this;
    const words = executor.arena.i32;
    const { lead } = this;
    if (lead === 0) this.cursor = (this.cursor + 1) % residents.length;
    this.lead = 0;
    const resident = residents[this.cursor];
    words[FIXED.polls / 4] = 0;
    const budget = words[TURN.budget / 4];
    const clock = words[FIXED.clock / 4];
    if (this.run(resident.slot, 1, false, resident.hasSpun && resident.polled ? SPINNING_TURN : WAVE_TURN)) {
      this.holds?.forget(resident.slot);
      executor.slots.giveBack(resident.slot);
      residents.splice(this.cursor--, 1);
      return false;
    }
    if (this.holds?.has(resident.slot) && words[TURN.budget / 4] === budget) {
      this.invitations = 1;
      return true;
    }
    this.holds?.afterTurn(resident.slot, resident.turns + 1);
    const polled = words[FIXED.polls / 4] > 0;
    this.mayBeWaiting ||= polled;
    resident.spinning = polled && this.isUnchanged(resident);
    this.anyHasSpun ||= resident.spinning;
    if (this.anyHasSpun && !this.holds && !(polled && resident.polled)) this.lead = (lead + 1) % PATIENCE;
    resident.polled = polled;
    resident.hasSpun ||= resident.spinning;
    if (!polled) resident.checksums = [];
    // Each reading advances the clock. Groups that wait for it must do so together, or their delays add up.
    const patience = polled || words[FIXED.clock / 4] !== clock ? PATIENCE_WHILE_WAITING : PATIENCE;
    if (++resident.turns % patience === 0 || resident.spinning) this.invitations++;
    return resident.spinning;
  }

  /** Returns whether the last group that was started in the slot has ended. */
  private run(slot: Slot, groups: number, fresh: boolean, waveTurn = WAVE_TURN): boolean {
    const { executor } = this;
    executor.arena.i32[TURN.waveTurn / 4] = waveTurn;
    executor.arena.i32[START.groupsLeft / 4] = groups;
    for (let outcome = executor.runner(slot.address, Number(fresh)); ; outcome = executor.runner(slot.address, 0)) {
      if (outcome === Outcome.ended || outcome === Outcome.preempted) return outcome === Outcome.ended;
      if (!executor.help(outcome)) this.queue.stop();
      if (this.queue.stopped || executor.arena.i32[TURN.budget / 4] <= 0) return false;
    }
  }

  /** Since its last turn. Vector registers are many, so a sample is summed only while the smaller ones stand still. */
  private isUnchanged(resident: Resident): boolean {
    const before = resident.checksums;
    resident.checksums = [];
    return SAMPLED_LANES.every((step, at) => {
      resident.checksums[at] = this.checksum(resident.slot, step);
      return resident.checksums[at] === before[at];
    });
  }

  /** Of the scalar registers, and unless it is 0, of one lane in `step` of the vector registers and of private memory. */
  private checksum(slot: Slot, step: number): number {
    const words = this.executor.arena.i32;
    const privateBytes = Math.min(this.launch.privateBytes, CHECKED_PRIVATE_BYTES) * this.kernel.waveSize;
    let sum = 1;
    for (let index = 0; index < words[(slot.address + GROUP.waveCount) / 4]; index++) {
      const wave = waveAt(slot, index);
      const own = words[(wave + WAVE.private) / 4];
      sum = summed(
        sum,
        words,
        wave + WAVE.sgprs,
        wave + (step === 0 ? sgprOffset(EXEC) : rowsOffset(KEPT_REGISTERS)),
        1,
      );
      if (step === 0) continue;
      sum = summed(sum, words, wave + vgprOffset(0), wave + vgprOffset(this.kernel.usedVectorRegisters), step);
      sum = summed(sum, words, own, own + privateBytes, step);
    }
    return sum;
  }
}
