import { returnsOldValue } from "../encodings/memory.ts";
import type { Instruction } from "../instruction.ts";
import { TEMP_SGPR } from "../registers.ts";
import { cachePolicy } from "../scopes.ts";
import { isAtomic, type LiftContext, type MemoryStep, type Step } from "../step.ts";
import { i32 } from "../value.ts";
import { compute, dataRegisters, registerOf, throughLds } from "./common.ts";
import { accessNamed } from "./mnemonics.ts";
import { liftTyped } from "./typed.ts";

export function liftBuffer(instruction: Instruction, { target }: LiftContext): Step[] | undefined {
  const { mnemonic, operands, modifiers } = instruction;
  const [address, descriptor, scalarOffset] = operands.slice(-3).map(registerOf);
  const offsetOperand = operands[operands.length - 1];
  if (operands.length < 3 || descriptor === undefined || modifiers.tfe) return undefined;
  const constantOffset = offsetOperand.kind === "integer" ? offsetOperand.value : 0;
  const isNull = offsetOperand.kind === "special" && offsetOperand.name === "null";
  if (scalarOffset === undefined && offsetOperand.kind !== "integer" && !isNull) return undefined;

  // The scalar offset cannot join the instruction's: it is added after the swizzle, and does not wrap.
  const setUp = constantOffset ? [compute((wave) => wave.setSgpr(TEMP_SGPR, i32(constantOffset)))] : [];
  const place = {
    kind: "memory",
    space: "buffer",
    descriptor: { index: descriptor, recordIndex: modifiers.idxen ? address : undefined },
    scalarOffset: constantOffset ? TEMP_SGPR : scalarOffset,
    vectorAddress: modifiers.offen ? { index: (address ?? 0) + (modifiers.idxen ?? 0), wide: false } : undefined,
    offset: modifiers.offset ?? 0,
  } as const;
  if (mnemonic.includes("_format_")) {
    const policy = cachePolicy(instruction, target, { operation: mnemonic.includes("_load_") ? "load" : "store" });
    const steps = liftTyped(instruction, { ...place, ...policy, indivisible: true }, target);
    return steps && [...setUp, ...steps];
  }
  const data = registerOf(operands[0]) ?? 0;
  const access = accessNamed(mnemonic.slice("buffer_".length));
  if (!access) return undefined;
  const result = !isAtomic(access) || returnsOldValue(instruction) ? data : undefined;
  const step: MemoryStep = {
    ...place,
    ...access,
    ...dataRegisters(access, data, result),
    ...cachePolicy(instruction, target, access),
  };
  if (isAtomic(access)) step.indivisible = true;
  if (!modifiers.lds) return [...setUp, step];
  return access.operation === "load" && !access.half ? [...setUp, ...throughLds(step, target)] : undefined;
}
