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

const NONE: readonly never[] = [];

export class Line {
  successors: readonly Line[] = NONE;
  predecessors: readonly Line[] = NONE;
  /** Its steps, unless it is vector arithmetic. Most code is, and so is never lifted. */
  readonly effects: readonly Step[];
  readonly accesses: readonly MemoryStep[];
  private lifted: Step[] | undefined = undefined;

  constructor(
    readonly source: MachineCode,
    readonly offset: number,
    readonly instruction: Instruction,
  ) {
    this.effects = instruction.mnemonic.startsWith("v_") ? NONE : this.steps;
    this.accesses = this.has("memory") ? this.effects.filter((step) => step.kind === "memory") : NONE;
  }

  get steps(): Step[] {
    if (this.lifted) return this.lifted;
    const { target, waveSize, mode = 0 } = this.source;
    this.lifted = lift(this.instruction, { target, waveSize, mode, offset: this.offset, shift: undefined });
    return this.lifted;
  }

  has(kind: Exclude<Step["kind"], "compute" | "whole-wave">): boolean {
    const { effects } = this;
    for (let at = 0; at < effects.length; at++) if (effects[at].kind === kind) return true;
    return false;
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

/** Most have one line, for which pushing would make room for seventeen. */
const withLine = (lines: readonly Line[], line: Line): Line[] => (lines === NONE ? [line] : [...lines, line]);

function goesOn(last: Step | undefined): boolean {
  if (last?.kind === "branch") return last.condition !== undefined;
  if (last?.kind === "jump") return last.link !== undefined;
  return last?.kind !== "end" && last?.kind !== "trap" && last?.kind !== "unsupported";
}

/** Goes no further than the lines that `stops` picks. */
export function listFrom(source: MachineCode, entry: number, stops?: (line: Line) => boolean): Listing {
  const found = new Map<number, Line>();
  const lines: Line[] = [];
  const reach = (offset: number, from?: Line): void => {
    let line = found.get(offset);
    if (!line) {
      line = lineAt(source, offset);
      if (!line) return;
      found.set(offset, line);
      lines.push(line);
    }
    if (!from) return;
    from.successors = withLine(from.successors, line);
    line.predecessors = withLine(line.predecessors, from);
  };
  let leaves = false;
  reach(entry);
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at];
    const { effects, offset, instruction } = line;
    leaves ||= line.has("jump");
    if (stops?.(line)) continue;
    const last = effects.length > 0 ? effects[effects.length - 1] : undefined;
    if (goesOn(last)) reach(offset + instruction.size, line);
    if (last?.kind === "branch") reach(last.target, line);
  }
  return { lines, leaves };
}
