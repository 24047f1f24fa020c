import type { Instruction } from "../instruction.ts";
import { fenceOf } from "../scopes.ts";
import { unsupported } from "../semantics/definition.ts";
import type { LiftContext, Step } from "../step.ts";
import { liftBuffer } from "./buffer.ts";
import { clearsOtherHalf, compute } from "./common.ts";
import { liftFlat } from "./flat.ts";
import { liftImage } from "./images.ts";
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
  mimg: liftImage,
  vimage: liftImage,
  vsample: liftImage,
};

/** Undefined for instructions that are not of a memory encoding. */
export function liftMemory(instruction: Instruction, context: LiftContext): Step[] | undefined {
  const lift = LIFTERS[instruction.encoding];
  if (!lift) return undefined;
  const fence = fenceOf(instruction, context.target);
  if (fence) return [fence];
  const steps = lift(instruction, context);
  if (!steps) {
    const flags = ["gds", "lds", "tfe", "lwe", "a16", "d16", "r128"].filter((flag) => instruction.modifiers[flag]);
    return unsupported([instruction.mnemonic, ...flags].join(" "));
  }
  return clearsOtherHalf(context.target) ? steps.flatMap(withOtherHalfCleared) : steps;
}

function withOtherHalfCleared(step: Step): Step[] {
  if (step.kind !== "memory" || !step.half || step.result === undefined) return [step];
  const { half, result } = step;
  return [step, compute((wave) => wave.setVgpr(result, wave.vgpr(result).and(half === "low" ? 0xffff : ~0xffff)))];
}
