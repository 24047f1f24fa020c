import type { Operand, Target } from "../instruction.ts";
import { EXEC, M0, TEMP_VGPR } from "../registers.ts";
import type { ComputeStep, LiftContext, MemoryStep, Step, Wave } from "../step.ts";
import { pack, type Value } from "../value.ts";
import type { AccessForm } from "./mnemonics.ts";

export const compute = (run: (wave: Wave) => void): ComputeStep => ({ kind: "compute", run });

/** The operand's first register. Constants and "off" have none. */
export const registerOf = (operand: Operand | undefined): number | undefined =>
  operand?.kind === "sgpr" || operand?.kind === "vgpr" ? operand.index : undefined;

/** For operands whose field can hold nothing but a register. */
export const indexOf = (operand: Operand): number => registerOf(operand) ?? 0;

/** A vector register's value in the lowest active lane. */
export function ofFirstLane(wave: Wave, register: number, { waveSize }: LiftContext): Value {
  const exec = waveSize === 32 ? wave.sgpr(EXEC) : pack(wave.sgpr(EXEC), wave.sgpr(EXEC + 1));
  return wave.vgprOfLane(register, exec.ctz());
}

/** With ECC, which is on wherever a target has it, a 16-bit load writes the whole register. */
export const clearsOtherHalf = ({ name, family }: Target): boolean =>
  name === "gfx906" || name === "gfx908" || family === "gfx90a" || family === "gfx940";

/** The registers of a scalar, flat or buffer access. A compare-and-swap's data is the new value, then the expected. */
export function dataRegisters(
  access: AccessForm,
  data: number,
  result: number | undefined,
): Pick<MemoryStep, "data" | "compare" | "result"> {
  if (access.operation === "load") return { result };
  if (access.operation === "store") return { data };
  return access.operation.endsWith("cmpswap") ? { data, compare: data + access.bytes / 4, result } : { data, result };
}

/** Sends what `load` reads to the LDS, at M0 plus the instruction's offset plus the lane's place. */
export function throughLds(load: MemoryStep, target: Target): Step[] {
  const address = TEMP_VGPR + 4;
  const stride = load.bytes > 4 ? 16 : 4;
  const mask = target.family === "gfx940" ? 0x3fffc : 0xffff;
  return [
    { ...load, result: TEMP_VGPR },
    compute((wave) => wave.setVgpr(address, wave.laneId().mul(stride).add(wave.sgpr(M0).and(mask)))),
    {
      kind: "memory",
      space: "lds",
      operation: "store",
      bytes: Math.max(load.bytes, 4),
      vectorAddress: { index: address, wide: false },
      offset: load.offset,
      data: TEMP_VGPR,
      endsLoad: true,
    },
  ];
}
