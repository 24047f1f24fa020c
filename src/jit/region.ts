// Finds the code that can be reached from one place without an indirect jump, and cuts it into blocks.

import { decode } from "../isa/decode.ts";
import type { Instruction, Target } from "../isa/instruction.ts";
import { lift } from "../isa/lift.ts";
import type {
  ComputeStep,
  ControlStep,
  FenceStep,
  LiftContext,
  MemoryStep,
  ShuffleStep,
  Step,
  WholeWaveStep,
} from "../isa/step.ts";
import type { Place } from "./layout.ts";
import { Run } from "./run.ts";

/** Long straight code is cut so that it can be spread over several functions. */
const MAX_BLOCK_INSTRUCTIONS = 256;

/** A copy of another code object, at `position` after a kernel's own. The original lies `distance` from the kernel's. */
export interface Guest {
  position: number;
  size: number;
  distance: number;
}

/** A code object, and what all of one compilation of it takes as given. */
export interface Variant {
  code: DataView;
  target: Target;
  waveSize: 32 | 64;
  tracking: boolean;
  guests?: readonly Guest[];
}

export type { Place };

const POSITIONS = 2 ** 32;
/** Few of the possible modes occur, so a place holds the number of one. */
const modes: number[] = [];

export function placeAt(position: number, mode: number): Place {
  const known = modes.indexOf(mode);
  return (position >>> 0) + POSITIONS * (known < 0 ? modes.push(mode) - 1 : known);
}

export const positionOf = (place: Place): number => place % POSITIONS;
export const modeOf = (place: Place): number => modes[Math.floor(place / POSITIONS)];

type Branch = Extract<ControlStep, { kind: "branch" }>;

/** A step that is compiled by itself. */
export interface LoneStep {
  step: MemoryStep | WholeWaveStep | FenceStep | ShuffleStep;
  offset: number;
  after: Place;
}

/** A step that can be part of a run. */
export interface ArithmeticStep {
  step: ComputeStep | Required<Branch>;
  offset: number;
  place: Place;
  instruction: Instruction;
  /** How many of its block's instructions come before it. */
  earlier: number;
}

export type Item = Run | LoneStep;

export const isArithmetic = (placed: LoneStep | ArithmeticStep): placed is ArithmeticStep =>
  placed.step.kind === "compute" || placed.step.kind === "branch";

function addTo(run: Run, { step, offset }: ArithmeticStep): boolean {
  return step.kind === "branch" ? run.endWithBranch(step.condition, offset) : run.append(step, offset);
}

/** A new run that starts with the step. */
export function runOf(first: ArithmeticStep, { waveSize, tracking }: Variant): Run {
  const run = new Run(waveSize, tracking, first.place);
  addTo(run, first);
  return run;
}

export class Block {
  instructions = 0;
  /** A branch's condition is the last. */
  readonly steps: (LoneStep | ArithmeticStep)[] = [];
  /** The step that ends it, and that step's instruction. */
  exit?: ControlStep;
  exitOffset = 0;
  /** Where a branch goes when taken, and where all else goes on. */
  taken?: Place;
  next?: Place;
  /** By the place of each of its runs. */
  readonly instructionsBefore = new Map<Place, number>();
  private fused?: Item[];

  constructor(
    readonly place: Place,
    private readonly variant: Variant,
  ) {}

  /** Its steps with the arithmetic fused into runs, which is costly, and done only when asked for. */
  get items(): Item[] {
    if (this.fused) return this.fused;
    const items: Item[] = [];
    for (const placed of this.steps) {
      const last = items.at(-1);
      if (!isArithmetic(placed)) items.push(placed);
      else if (!(last instanceof Run && addTo(last, placed))) {
        items.push(runOf(placed, this.variant));
        this.instructionsBefore.set(placed.place, placed.earlier);
      }
    }
    this.fused = items;
    return items;
  }
}

export const instructionsIn = (blocks: Block[]): number => blocks.reduce((sum, block) => sum + block.instructions, 0);

/** One step, or an instruction that has none. */
class Link {
  step: Step | undefined = undefined;
  instruction: Instruction | undefined = undefined;
  taken: Place | undefined = undefined;
  next: Place | undefined = undefined;
  /** The one at `next`, if that is in the region. */
  following: Link | undefined = undefined;
  startsBlock = false;
  /** Of its instruction. */
  readonly offset: number;
  readonly index: number;

  constructor(readonly place: Place) {
    const position = positionOf(place);
    this.index = position % STEPS_PER_INSTRUCTION;
    this.offset = position - this.index;
  }
}

const FINAL_STEPS = new Set(["end", "trap", "unsupported"]);
const INLINE_STEPS = new Set(["compute", "memory", "whole-wave", "fence", "wait", "shuffle"]);
const STEPS_PER_INSTRUCTION = 4;

interface Lifted {
  steps: Step[];
  instruction?: Instruction;
}

export function liftContext({ target, waveSize, guests }: Variant, offset: number, mode: number): LiftContext {
  const guest = guests?.findLast(({ position }) => position <= offset);
  return { target, waveSize, mode, offset, shift: guest && guest.distance - guest.position };
}

const refuse = (what: string): Lifted => ({ steps: [{ kind: "unsupported", what }] });

function stepsAt(variant: Variant, offset: number, mode: number): Lifted {
  const { code, target, waveSize } = variant;
  if (offset + 4 > code.byteLength) return refuse("code outside its code object");
  const instruction = decode(target, waveSize, code, offset);
  if (!instruction) {
    return refuse(`unknown ${target.name} instruction 0x${code.getUint32(offset, true).toString(16).padStart(8, "0")}`);
  }
  const steps = lift(instruction, liftContext(variant, offset, mode));
  if (steps.length > STEPS_PER_INSTRUCTION) throw new Error(`${instruction.mnemonic} has ${steps.length} steps`);
  return { steps, instruction };
}

function fill(link: Link, variant: Variant): void {
  const { offset, index } = link;
  const mode = modeOf(link.place);
  const { steps, instruction } = stepsAt(variant, offset, mode);
  const position = index + 1 < steps.length ? offset + index + 1 : offset + (instruction?.size ?? 4);
  const step: Step | undefined = steps[index];
  link.step = step;
  link.instruction = instruction;
  if (step?.kind === "branch") link.taken = placeAt(step.target, mode);
  if (!step || !isLast(step)) link.next = placeAt(position, step?.kind === "mode" ? (step.value ?? mode) : mode);
}

const isLast = (step: Step): boolean =>
  step.kind === "branch"
    ? !step.condition
    : step.kind === "jump"
      ? step.link === undefined
      : FINAL_STEPS.has(step.kind);

/** A wave that starts tracking does so just after a step that fetched something, or is about to. */
export const mayStartTracking = (step: Step): boolean =>
  step.kind === "shuffle" || (step.kind === "memory" && step.result !== undefined);

/** Gives the links that start blocks. */
function explore(variant: Variant, start: Place, isKnown: (place: Place) => boolean): Link[] {
  const links = new Map<Place, Link>();
  const found: Link[] = [];
  const leaders: Link[] = [];
  const reach = (place: Place, startsBlock: boolean): Link => {
    const seen = links.get(place);
    const link = seen ?? new Link(place);
    if (!seen) {
      links.set(place, link);
      found.push(link);
    }
    if (seen || startsBlock) lead(link, leaders);
    return link;
  };
  reach(start, true);
  for (let at = 0; at < found.length; at++) {
    const link = found[at];
    fill(link, variant);
    const { step, taken, next } = link;
    const endsBlock =
      step !== undefined && (!INLINE_STEPS.has(step.kind) || (variant.tracking && mayStartTracking(step)));
    if (taken !== undefined && !isKnown(taken)) reach(taken, true);
    // After a change of mode that is not known yet, the code to follow is found when a wave gets there.
    const isOpen = step?.kind === "mode" && step.value === undefined;
    if (next !== undefined && !isOpen && !isKnown(next)) link.following = reach(next, endsBlock);
  }
  return leaders;
}

function lead(link: Link, leaders: Link[]): void {
  if (!link.startsBlock) leaders.push(link);
  link.startsBlock = true;
}

/** Equal instructions share their steps, but sites are told apart by them. One shape also makes their fields quick to read. */
const ownCopy = (step: MemoryStep): { [Field in keyof Required<MemoryStep>]: MemoryStep[Field] } => ({
  kind: step.kind,
  space: step.space,
  operation: step.operation,
  bytes: step.bytes,
  bytesIn: step.bytesIn,
  indivisible: step.indivisible,
  scalarBase: step.scalarBase,
  scalarOffset: step.scalarOffset,
  vectorAddress: step.vectorAddress,
  offset: step.offset,
  descriptor: step.descriptor,
  data: step.data,
  compare: step.compare,
  result: step.result,
  signExtend: step.signExtend,
  half: step.half,
  coherent: step.coherent,
  scope: step.scope,
  streaming: step.streaming,
  endsLoad: step.endsLoad,
});

/** Where it has to cut long code, it adds to `leaders`. */
function buildBlock(variant: Variant, first: Link, leaders: Link[]): Block {
  const block = new Block(first.place, variant);
  for (let link = first; ; link = link.following as Link) {
    const { step, instruction, place, offset, next, following } = link;
    const earlier = block.instructions;
    if (link.index === 0) block.instructions++;
    block.next = next;
    block.exitOffset = offset;
    if (step?.kind === "compute" || (step?.kind === "branch" && step.condition))
      block.steps.push({ step, offset, place, instruction, earlier } as ArithmeticStep);
    if (step?.kind === "memory") block.steps.push({ step: ownCopy(step), offset, after: next as Place });
    else if (step?.kind === "whole-wave" || step?.kind === "fence" || step?.kind === "shuffle") {
      block.steps.push({ step, offset, after: next as Place });
    } else if (step && step.kind !== "compute" && step.kind !== "wait") {
      block.exit = step;
      block.taken = link.taken;
      return block;
    }
    if (following && block.instructions >= MAX_BLOCK_INSTRUCTIONS) lead(following, leaders);
    if (!following || following.startsBlock) return block;
  }
}

/** The blocks in address order. Places that are known already belong to other regions. */
export function discoverRegion(variant: Variant, start: Place, isKnown: (place: Place) => boolean): Block[] {
  const leaders = explore(variant, start, isKnown);
  const blocks: Block[] = [];
  for (const leader of leaders) blocks.push(buildBlock(variant, leader, leaders));
  return blocks.sort((a, b) => positionOf(a.place) - positionOf(b.place));
}
