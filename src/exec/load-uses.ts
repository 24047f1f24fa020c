// Follows a load's value through the code after it, as if no branch were taken.
import { decode } from "../isa/decode.ts";
import { lift } from "../isa/lift.ts";
import { EXEC } from "../isa/registers.ts";
import { registerRun, type Step } from "../isa/step.ts";
import { sgprOffset, vgprOffset } from "../jit/layout.ts";
import type { Variant } from "../jit/region.ts";
import { addressRegisters, wordsOf } from "./access/site.ts";
import { Dataflow } from "./survey/dataflow.ts";

const MAX_INSTRUCTIONS = 64;
const SELECT = /^(v_cndmask|v_dual_cndmask|s_cselect)_/;

export interface LoadUses {
  /** The offsets of the instructions that use the value, or something computed from it. */
  offsets: number[];
  /** It is never used but as one choice of a select, as where a compiler has moved a load out of an `if`. */
  onlySelected: boolean;
}

/** Registers go by their offsets in a wave. Nothing for a step that leads elsewhere. */
function registersOf(step: Step, waveSize: number): { reads: number[]; writes: number[] } | undefined {
  if (step.kind === "memory") {
    const run = (first?: number) =>
      registerRun(first, wordsOf(step)).map(step.space === "scalar" ? sgprOffset : vgprOffset);
    return {
      reads: [...addressRegisters(step).flat(), ...run(step.data), ...run(step.compare)],
      writes: run(step.result),
    };
  }
  if (step.kind === "branch" && step.condition) return { reads: [], writes: [] };
  if (step.kind !== "compute") return undefined;
  const flow = new Dataflow(waveSize);
  step.run(flow);
  return {
    reads: [...[...flow.scalarReads].map(sgprOffset), ...[...flow.vectorReads, ...flow.crossLaneReads].map(vgprOffset)],
    writes: [...[...flow.scalarWrites].map(sgprOffset), ...[...flow.vectorWrites].map(vgprOffset)],
  };
}

/** Finds no uses for an instruction that loads nothing. */
export function usesOfLoad({ code, target, waveSize }: Variant, start: number): LoadUses {
  const offsets: number[] = [];
  /** The registers that hold the value or depend on it, and whether each has been read. */
  const carriers = new Map<number, boolean>();
  /** Those in which the other arm of an `if` has filled in other lanes. */
  const hidden: number[] = [];
  let [selected, escaped, lanesChanged] = [false, false, false];
  for (let count = 0, offset = start; count < MAX_INSTRUCTIONS && offset + 4 <= code.byteLength; count++) {
    const instruction = decode(target, waveSize, code, offset);
    const steps = instruction && lift(instruction, { target, waveSize, mode: 0, offset });
    const flows = steps?.map((step) => registersOf(step, waveSize));
    if (!instruction || !steps || !flows?.every((flow) => flow !== undefined)) break;
    const selects = [instruction, instruction.partner].some((it) => it && SELECT.test(it.mnemonic));
    for (const [index, { reads, writes }] of flows.entries()) {
      const used = reads.filter((register) => carriers.has(register));
      const isMemory = steps[index].kind === "memory";
      for (const register of used) carriers.set(register, true);
      if (used.length > 0) {
        offsets.push(offset);
        selected ||= selects;
        escaped ||= isMemory || /_cmp|_bitcmp/.test(instruction.mnemonic);
      }
      const carries = count === 0 ? isMemory : used.length > 0 && !selects;
      for (const register of writes) {
        if (!carries && lanesChanged && carriers.get(register) === false) hidden.push(register);
        if (carries) carriers.set(register, false);
        else carriers.delete(register);
      }
      if (!writes.includes(sgprOffset(EXEC))) continue;
      lanesChanged = true;
      for (const register of hidden.splice(0)) carriers.set(register, false);
    }
    if (carriers.size + hidden.length === 0) break;
    offset += instruction.size;
  }
  return { offsets, onlySelected: selected && !escaped && [...carriers.values()].every(Boolean) };
}
