import type { Instruction } from "../instruction.ts";
import type { LiftContext, Step } from "../step.ts";
import { liftDot } from "./dot.ts";
import { liftProduct } from "./multiply.ts";

/** Matrix products and dot products. Undefined for other instructions, and for forms that are not implemented. */
export const liftMatrix = (instruction: Instruction, context: LiftContext): Step[] | undefined =>
  liftProduct(instruction, context) ?? liftDot(instruction, context);
