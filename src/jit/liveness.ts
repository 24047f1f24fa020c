// Drops the writes that nothing reads. A vector write replaces only the active lanes, so a register is followed in two
// ways: as needed in the lanes that are active now, which a write satisfies, and as needed in any lane.
import { EXEC, MODE, TEMP_SGPR, TEMP_VGPR } from "../isa/registers.ts";
import type { MemoryStep } from "../isa/step.ts";
import { type Node, reachable } from "./node.ts";
import type { Block, Item, Place } from "./region.ts";
import { Run } from "./run.ts";

/** Sets of registers, one bit each. */
interface Live {
  scalar: bigint;
  activeLanes: bigint;
  anyLane: bigint;
}

interface Effect {
  reads: Live;
  scalarWrites: bigint;
  vectorWrites: bigint;
  /** Lanes may be switched on between the start and the vector work, and between that and the end. */
  widensBefore: boolean;
  widensAfter: boolean;
}

const scalars = (first: number | undefined, count = 1): bigint =>
  first === undefined ? 0n : ((1n << BigInt(count)) - 1n) << BigInt(first);
const vectors = (first: number | undefined, count = 1): bigint =>
  first === undefined ? 0n : scalars(first - TEMP_VGPR, count);

export const hasVector = (registers: bigint, index: number): boolean => (registers & vectors(index)) !== 0n;

const ALWAYS = scalars(EXEC, 2) | scalars(MODE);
const ALL_SCALARS = scalars(0, TEMP_SGPR);
const ALL_VECTORS = vectors(0, 512);
const NOTHING: Live = { scalar: ALWAYS, activeLanes: 0n, anyLane: 0n };
const EVERYTHING: Live = { scalar: ALL_SCALARS, activeLanes: 0n, anyLane: ALL_VECTORS };
const WITH_TEMPORARIES: Live = { scalar: -1n, activeLanes: 0n, anyLane: -1n };

const noEffect = (): Effect => ({
  reads: { ...NOTHING },
  scalarWrites: 0n,
  vectorWrites: 0n,
  widensBefore: false,
  widensAfter: false,
});

const wordWithin = (inner: Node, outer: Node): boolean =>
  inner === outer ||
  inner.bits === 0 ||
  ((inner.operator === "and" || inner.kind === "checked") &&
    inner.args.some((arg) => arg === outer || (inner.kind && wordWithin(arg, outer))));

function runEffect(run: Run): Effect {
  const effect = noEffect();
  const { reads } = effect;
  for (const node of reachable(run.roots)) {
    if (node.kind === "sgpr") reads.scalar |= node.args.length > 0 ? ALL_SCALARS : scalars(node.leaf.index);
    else if (node.kind === "vgpr") reads.activeLanes |= node.args.length > 0 ? ALL_VECTORS : vectors(node.leaf.index);
    else if (node.kind === "lane") reads.anyLane |= vectors(node.leaf.index);
  }
  for (const { index, offset } of run.scalarWrites.values()) if (!offset) effect.scalarWrites |= scalars(index);
  for (const { index, offset } of run.vectorWrites.values()) if (!offset) effect.vectorWrites |= vectors(index);

  const { graph } = run;
  const within = (inner: Node, outer: Node) =>
    inner === outer ||
    (wordWithin(graph.add(inner.low()), graph.add(outer.low())) &&
      wordWithin(graph.add(inner.high()), graph.add(outer.high())));
  const atStart = run.initialExec;
  effect.widensBefore = !within(run.exec ?? atStart, atStart);
  effect.widensAfter = !within(run.currentExec, run.exec ?? atStart);
  return effect;
}

function memoryEffect(step: MemoryStep): Effect {
  const effect = noEffect();
  const { reads } = effect;
  const words = Math.ceil(step.bytes / 4);
  reads.scalar |= scalars(step.scalarBase, 2) | scalars(step.scalarOffset) | scalars(step.descriptor?.index, 4);
  reads.scalar |= scalars(step.bytesIn);
  if (step.space === "scalar") {
    reads.scalar |= scalars(step.data, words) | scalars(step.compare, words);
    effect.scalarWrites = scalars(step.result, words);
    return effect;
  }
  reads.activeLanes =
    vectors(step.vectorAddress?.index, step.vectorAddress?.wide ? 2 : 1) |
    vectors(step.descriptor?.recordIndex) |
    vectors(step.data, words) |
    vectors(step.compare, words);
  if (!step.half) effect.vectorWrites = vectors(step.result, words);
  return effect;
}

function effectOf(item: Item): Effect {
  if (item instanceof Run) return runEffect(item);
  if (item.step.kind === "memory") return memoryEffect(item.step);
  const effect = noEffect();
  if (item.step.kind === "whole-wave")
    for (const { first, count } of item.step.reads) effect.reads.anyLane |= vectors(first, count);
  return effect;
}

function liveBefore({ reads, scalarWrites, vectorWrites, widensBefore, widensAfter }: Effect, after: Live): Live {
  const activeLanes = (after.activeLanes & ~vectorWrites) | reads.activeLanes;
  let anyLane = after.anyLane | reads.anyLane;
  if (widensAfter) anyLane |= after.activeLanes;
  if (widensBefore) anyLane |= activeLanes;
  return { scalar: (after.scalar & ~scalarWrites) | reads.scalar, activeLanes, anyLane };
}

const union = (a: Live, b: Live): Live => ({
  scalar: a.scalar | b.scalar,
  activeLanes: a.activeLanes | b.activeLanes,
  anyLane: a.anyLane | b.anyLane,
});
const equal = (a: Live, b: Live): boolean =>
  a.scalar === b.scalar && a.activeLanes === b.activeLanes && a.anyLane === b.anyLane;

function dropDeadWrites(run: Run, after: Live): void {
  const vectorsNeeded = after.activeLanes | after.anyLane;
  for (const { index, offset } of run.scalarWrites.values())
    if (!offset && !(after.scalar & scalars(index))) run.scalarWrites.delete(index);
  for (const { index, offset } of run.vectorWrites.values())
    if (!offset && !hasVector(vectorsNeeded, index)) run.vectorWrites.delete(index);
}

type Visitor = (item: Item, effect: Effect, after: Live) => void;

/** Shows `visit` each item, and returns what is live where each block starts. */
function analyse(blocks: Block[], visit: Visitor): Map<Place, Live> {
  const effects = new Map(blocks.map((block) => [block, block.items.map(effectOf)]));
  const liveIn = new Map<Place, Live>(blocks.map(({ place }) => [place, NOTHING]));
  const liveAt = (place: Place | undefined): Live =>
    place === undefined ? NOTHING : (liveIn.get(place) ?? (place % 4 === 0 ? EVERYTHING : WITH_TEMPORARIES));

  function walkBack(block: Block, visit?: Visitor): Live {
    let live = union(liveAt(block.next), liveAt(block.taken));
    const { exit } = block;
    if (exit?.kind === "jump") live = { ...EVERYTHING, scalar: ALL_SCALARS | scalars(exit.address, 2) };
    if (exit?.kind === "mode" && exit.value === undefined) live = WITH_TEMPORARIES;
    const ofItems = effects.get(block) as Effect[];
    for (let index = ofItems.length - 1; index >= 0; index--) {
      visit?.(block.items[index], ofItems[index], live);
      live = liveBefore(ofItems[index], live);
    }
    return live;
  }

  const backwards = blocks.toReversed();
  for (let changed = true; changed; ) {
    changed = false;
    for (const block of backwards) {
      const live = walkBack(block);
      changed ||= !equal(live, liveAt(block.place));
      liveIn.set(block.place, live);
    }
  }
  for (const block of blocks) walkBack(block, visit);
  return liveIn;
}

export function removeDeadWrites(blocks: Block[]): void {
  analyse(blocks, (item, _, after) => {
    if (item instanceof Run) dropDeadWrites(item, after);
  });
}

/** Both give sets of vector registers. */
export interface Liveness {
  vectorsAt(place: Place): bigint;
  /** Those that may be read later in lanes that are off while the item writes. */
  inactiveLanesAfter(item: Item): bigint;
}

export function liveness(blocks: Block[]): Liveness {
  const inactive = new Map<Item, bigint>();
  const liveIn = analyse(blocks, (item, { widensAfter }, { anyLane, activeLanes }) => {
    inactive.set(item, widensAfter ? anyLane | activeLanes : anyLane);
  });
  return {
    vectorsAt(place) {
      const { activeLanes, anyLane } = liveIn.get(place) as Live;
      return activeLanes | anyLane;
    },
    inactiveLanesAfter: (item) => inactive.get(item) as bigint,
  };
}
