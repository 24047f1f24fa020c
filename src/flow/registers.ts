// The registers that an instruction reads and writes, in one numbering for scalar and vector ones.
import type { Operand } from "../isa/instruction.ts";
import { AGPR_BASE, SGPR_COUNT, TEMP_SGPR, TEMP_VGPR } from "../isa/registers.ts";
import { type MemoryStep, type RegisterRange, registerRun, type Step } from "../isa/step.ts";
import { Dataflow } from "./dataflow.ts";
import type { Line } from "./listing.ts";

const V0 = SGPR_COUNT - TEMP_VGPR;

export const vector = (index: number): number => V0 + index;

const isTemporary = (register: number): boolean => register >= TEMP_SGPR && register < V0;

export function registerName(register: number): string {
  const index = register - V0;
  return index < 0 ? `s${register}` : index < AGPR_BASE ? `v${index}` : `a${index - AGPR_BASE}`;
}

export function rangeOf(operand: Operand | undefined): RegisterRange | undefined {
  if (operand?.kind === "sgpr") return { first: operand.index, count: operand.count };
  return operand?.kind === "vgpr" ? { first: vector(operand.index), count: operand.count } : undefined;
}

export interface Registers {
  reads: number[];
  writes: number[];
}

export function addressRegistersOf({ scalarBase, scalarOffset, descriptor, vectorAddress }: MemoryStep): number[] {
  return [
    ...registerRun(scalarBase, 2),
    ...registerRun(scalarOffset, 1),
    ...registerRun(descriptor?.index, 4),
    ...registerRun(vectorAddress?.index, vectorAddress?.wide ? 2 : 1).map(vector),
    ...registerRun(descriptor?.recordIndex, 1).map(vector),
  ];
}

const ofSteps = new WeakMap<Step, Registers>();

export function registersOfStep(step: Step, waveSize: number): Registers {
  const registers = ofSteps.get(step) ?? findRegisters(step, waveSize);
  ofSteps.set(step, registers);
  return registers;
}

function findRegisters(step: Step, waveSize: number): Registers {
  if (step.kind === "memory") {
    const run = (first?: number): number[] =>
      registerRun(first, Math.ceil(step.bytes / 4)).map((index) => (step.space === "scalar" ? index : vector(index)));
    return { reads: [...addressRegistersOf(step), ...run(step.data), ...run(step.compare)], writes: run(step.result) };
  }
  if (step.kind === "whole-wave") {
    const all = (ranges: RegisterRange[]): number[] =>
      ranges.flatMap(({ first, count }) => registerRun(vector(first), count));
    return { reads: all(step.reads), writes: all(step.writes) };
  }
  if (step.kind === "jump") return { reads: registerRun(step.address, 2), writes: [] };
  const flow = new Dataflow(waveSize);
  if (step.kind === "compute") step.run(flow);
  if (step.kind === "branch") step.condition?.(flow);
  return {
    reads: [...flow.scalarReads, ...[...flow.vectorReads, ...flow.crossLaneReads].map(vector)],
    writes: [...flow.scalarWrites, ...[...flow.vectorWrites, ...flow.laneWrites].map(vector)],
  };
}

/** Equal instructions share their steps. */
const known = new WeakMap<Step[], Registers>();

/** What one step hands to the next is left out. */
export function registersOf(line: Line): Registers {
  let registers = known.get(line.steps);
  if (registers) return registers;
  registers = { reads: [], writes: [] };
  for (const step of line.steps) {
    const { reads, writes } = registersOfStep(step, line.source.waveSize);
    for (const read of reads) if (!isTemporary(read) && !registers.writes.includes(read)) registers.reads.push(read);
    for (const write of writes) if (!isTemporary(write)) registers.writes.push(write);
  }
  known.set(line.steps, registers);
  return registers;
}
