// Follows a kernel from its thread ids, to decide at each point which registers are kept as rows.
import { type MemoryStep, type RegisterRange, registerRun } from "../../isa/step.ts";
import type { RowAccess } from "../hooks.ts";
import { hasVector, type Liveness, liveness } from "../liveness.ts";
import type { Block, Item, Place } from "../region.ts";
import { Run } from "../run.ts";
import { type Kept, Registers } from "./registers.ts";
import { type Experience, RowRun } from "./row-run.ts";

export interface Planner extends Experience {
  /** Whether the step can take an address that is kept as rows. */
  takesRows(step: MemoryStep): boolean;
  /** A wave that comes to any other block goes over to the plain code. */
  wants(block: Block): boolean;
}

export interface StepPlan {
  /** To be spread first: always, and unless all lanes are on. */
  spreads: Kept[];
  merges: Kept[];
  rows?: RowAccess;
}

export interface ItemPlan {
  before: Registers;
  after: Registers;
  /** Absent where waves go over to the plain code, which ends the block. */
  work?: RowRun | StepPlan;
}

export interface BlockPlan {
  start: Registers;
  items: Map<Item, ItemPlan>;
  /** Absent if no wave gets there. */
  end?: Registers;
}

const allOf = (ranges: RegisterRange[]): number[] => ranges.flatMap(({ first, count }) => registerRun(first, count));

function addressStride({ vectorAddress }: MemoryStep, registers: Registers): number | undefined {
  if (!vectorAddress || (vectorAddress.wide && registers.kept(vectorAddress.index + 1)?.stride !== 0)) return undefined;
  return registers.kept(vectorAddress.index)?.stride;
}

function planAccess(step: MemoryStep, registers: Registers, merged: bigint, planner: Planner): StepPlan {
  const { vectorAddress, descriptor, half } = step;
  const words = Math.ceil(step.bytes / 4);
  const stride = planner.takesRows(step) ? addressStride(step, registers) : undefined;
  const results = registerRun(step.result, words);
  const spreads = registers.spread([
    ...(stride === undefined ? registerRun(vectorAddress?.index, vectorAddress?.wide ? 2 : 1) : []),
    ...registerRun(descriptor?.recordIndex, 1),
    ...registerRun(step.data, words),
    ...registerRun(step.compare, words),
    ...(half || step.bytesIn !== undefined ? results : []),
  ]);
  const stillRead = results.filter((index) => registers.isSet(index) && hasVector(merged, index));
  const merges = registers.unspread(stillRead);
  const ignoresExec = results.length > 0 && !half && stillRead.length === 0;
  const keepsResult = ignoresExec && stride === 0 && results.every(Registers.canKeep);
  for (const index of results) {
    if (keepsResult) registers.keep(index, 0);
    else registers.putInLanes(index);
  }
  return { spreads, merges, rows: stride === undefined ? undefined : { stride, ignoresExec, keepsResult } };
}

function planItem(item: Item, registers: Registers, merged: bigint, planner: Planner): ItemPlan["work"] {
  if (item instanceof Run) return item.indexes("vgpr") ? undefined : new RowRun(item, registers, merged, planner);
  const { step } = item;
  if (step.kind === "memory" && step.space !== "scalar") return planAccess(step, registers, merged, planner);
  if (step.kind === "shuffle") return { spreads: registers.spread([step.addresses]), merges: [] };
  if (step.kind !== "whole-wave") return { spreads: [], merges: [] };
  const spreads = registers.spread(allOf([...step.reads, ...step.writes]));
  for (const index of allOf(step.writes)) registers.putInLanes(index);
  return { spreads, merges: [] };
}

function planBlock(block: Block, start: Registers, live: Liveness, planner: Planner): BlockPlan {
  const items = new Map<Item, ItemPlan>();
  let before = start;
  for (const item of block.items) {
    const after = before.copy();
    const work = planItem(item, after, live.inactiveLanesAfter(item), planner);
    items.set(item, { before, after, work });
    if (!work) return { start, items };
    before = after;
  }
  return { start, items, end: before };
}

/** Waves that call, or that change their mode in a way that is not known yet, go over to the plain code. */
function successorsOf({ exit, taken, next }: Block): Place[] {
  if (exit?.kind === "jump" || (exit?.kind === "mode" && exit.value === undefined)) return [];
  return [taken, next].filter((place) => place !== undefined);
}

/** For the blocks that waves reach from `entry`, where their first registers hold thread ids with these strides. */
export function planRows(blocks: Block[], entry: Place, idStrides: number[], planner: Planner): Map<Place, BlockPlan> {
  const live = liveness(blocks);
  const ids = new Registers();
  for (const [index, stride] of idStrides.entries()) ids.keep(index, stride);
  const starts = new Map([[entry, ids]]);
  const plans = new Map<Place, BlockPlan>();
  const known = new Set(blocks.filter(planner.wants).map(({ place }) => place));
  for (const due = new Set([entry]); due.size > 0; ) {
    for (const block of blocks) {
      if (!due.delete(block.place)) continue;
      const plan = planBlock(block, (starts.get(block.place) as Registers).copy(), live, planner);
      plans.set(block.place, plan);
      for (const place of plan.end ? successorsOf(block).filter((place) => known.has(place)) : []) {
        const arriving = (plan.end as Registers).limitedTo(live.vectorsAt(place));
        const start = starts.get(place);
        if (!start) starts.set(place, arriving);
        if (!start || start.meet(arriving)) due.add(place);
      }
    }
  }
  return plans;
}
