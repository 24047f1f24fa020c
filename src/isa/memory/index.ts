import type { Instruction } from "../instruction.ts";
import type { LiftContext, Step } from "../step.ts";
import { liftBuffer } from "./buffer.ts";
import { liftFlat } from "./flat.ts";
import { liftLds } from "./lds.ts";
import { liftScalarMemory } from "./scalar.ts";

const LIFTERS: Readonly<Record<string, (instruction: Instruction, context: LiftContext) => Step[] | undefined>> = {
  smem: liftScalarMemory,
  ds: liftLds,
  flat: liftFlat,
  global: liftFlat,
  scratch: liftFlat,
  mubuf: liftBuffer,
  mtbuf: liftBuffer,
};

const CACHE_CONTROL = /^(s_dcache|s_gl1|buffer|global)_(gl[01]_)?(inv|wb)/;

/** Undefined for other instructions, and for memory instructions that are not implemented. */
export function liftMemory(instruction: Instruction, context: LiftContext): Step[] | undefined {
  const lift = LIFTERS[instruction.encoding];
  if (!lift) return undefined;
  return CACHE_CONTROL.test(instruction.mnemonic) ? [{ kind: "fence" }] : lift(instruction, context);
}
