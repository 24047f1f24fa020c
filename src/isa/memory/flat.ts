import { returnsOldValue } from "../encodings/memory.ts";
import type { Instruction } from "../instruction.ts";
import { TEMP_VGPR } from "../registers.ts";
import { cachePolicy } from "../scopes.ts";
import { isAtomic, type LiftContext, type MemoryStep, type Step } from "../step.ts";
import { compute, dataRegisters, registerOf, throughLds } from "./common.ts";
import { accessNamed } from "./mnemonics.ts";
import { transposed } from "./transpose.ts";

/** The flat, global and scratch instructions. */
export function liftFlat(instruction: Instruction, { target, waveSize }: LiftContext): Step[] | undefined {
  const { mnemonic, encoding, modifiers } = instruction;
  const access = accessNamed(mnemonic.slice(encoding.length + 1).replace(/_lds|_addtid|_tr/, ""));
  if (!access) return undefined;
  const toLds = mnemonic.includes("_lds_") || modifiers.lds === 1;
  const byLane = mnemonic.includes("_addtid");
  const hasResult = isAtomic(access) ? returnsOldValue(instruction) : access.operation === "load" && !toLds;
  if (toLds && (access.operation !== "load" || access.half)) return undefined;

  const operands = [...instruction.operands];
  const result = hasResult ? registerOf(operands.shift()) : undefined;
  const address = byLane ? undefined : operands.shift();
  const data = access.operation === "load" ? 0 : (registerOf(operands.shift()) ?? 0);
  const scalar = registerOf(operands.shift());
  const step: MemoryStep = {
    kind: "memory",
    space: encoding === "scratch" ? "private" : encoding === "flat" ? "flat" : "global",
    ...access,
    ...dataRegisters(access, data, result),
    ...(encoding === "scratch" ? { scalarOffset: scalar } : { scalarBase: scalar }),
    vectorAddress: address?.kind === "vgpr" ? { index: address.index, wide: address.count === 2 } : undefined,
    offset: modifiers.offset ?? 0,
    ...cachePolicy(instruction, target, access),
  };
  if (mnemonic.includes("_tr_")) {
    if (waveSize === 64) return undefined;
    return access.bytes === 16 ? transposed(step, result ?? 0, 16, 8) : transposed(step, result ?? 0, 8, 16, 4);
  }
  if (!byLane) return toLds ? throughLds(step, target) : [step];
  if (toLds || scalar === undefined) return undefined;
  return [
    compute((wave) => wave.setVgpr(TEMP_VGPR, wave.laneId().shl(2))),
    { ...step, vectorAddress: { index: TEMP_VGPR, wide: false } },
  ];
}
