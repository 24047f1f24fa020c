// The instructions that can be reached from one place, with their steps and successors. Calls are stepped over.
import { decode } from "../isa/decode.ts";
import type { Instruction, Target } from "../isa/instruction.ts";
import { lift } from "../isa/lift.ts";
import type { MemoryStep, Step } from "../isa/step.ts";

/** A code object's bytes, and how to read them. */
export interface MachineCode {
  code: DataView;
  target: Target;
  waveSize: 32 | 64;
  /** No pass depends on it, but with the kernel's own, the JIT can use what was lifted here. */
  mode?: number;
}

const NO_STEPS: readonly Step[] = [];

export class Line {
  readonly successors: Line[] = [];
  readonly predecessors: Line[] = [];
  private lifted: Step[] | undefined;
  private memorySteps: MemoryStep[] | undefined;

  constructor(
    readonly source: MachineCode,
    readonly offset: number,
    readonly instruction: Instruction,
  ) {}

  get steps(): Step[] {
    const { target, waveSize, mode = 0 } = this.source;
    this.lifted ??= lift(this.instruction, { target, waveSize, mode, offset: this.offset });
    return this.lifted;
  }

  /** Its steps, unless it is vector arithmetic. Most code is, and so is never lifted. */
  get effects(): readonly Step[] {
    return this.instruction.mnemonic.startsWith("v_") ? NO_STEPS : this.steps;
  }

  get accesses(): MemoryStep[] {
    this.memorySteps ??= this.effects.filter((step) => step.kind === "memory");
    return this.memorySteps;
  }

  has(kind: Exclude<Step["kind"], "compute" | "whole-wave">): boolean {
    return this.effects.some((step) => step.kind === kind);
  }
}

export interface Listing {
  /** The entry first. */
  lines: Line[];
  /** It calls or jumps to code that is not listed. */
  leaves: boolean;
}

export function lineAt(source: MachineCode, offset: number): Line | undefined {
  const instruction = decode(source.target, source.waveSize, source.code, offset);
  return instruction && new Line(source, offset, instruction);
}

function offsetsAfter({ offset, instruction, effects }: Line): number[] {
  const [last, next] = [effects.at(-1), offset + instruction.size];
  if (last?.kind === "branch") return last.condition ? [next, last.target] : [last.target];
  if (last?.kind === "jump") return last.link === undefined ? [] : [next];
  return last?.kind === "end" || last?.kind === "trap" || last?.kind === "unsupported" ? [] : [next];
}

/** Goes no further than the lines that `stops` picks. */
export function listFrom(source: MachineCode, entry: number, stops?: (line: Line) => boolean): Listing {
  const found = new Map([[entry, lineAt(source, entry)]]);
  const lines: Line[] = [];
  for (const line of found.values()) {
    if (!line) continue;
    lines.push(line);
    for (const offset of stops?.(line) ? [] : offsetsAfter(line)) {
      if (!found.has(offset)) found.set(offset, lineAt(source, offset));
      const successor = found.get(offset);
      if (successor) line.successors.push(successor);
      successor?.predecessors.push(line);
    }
  }
  return { lines, leaves: lines.some((line) => line.has("jump")) };
}
