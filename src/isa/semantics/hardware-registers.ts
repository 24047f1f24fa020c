// Instructions that read and write MODE and the wave's other hardware registers.
import type { Target } from "../instruction.ts";
import { FLAT_SCRATCH, LDS_APERTURE, M0, MODE, PRIVATE_APERTURE, STATIC_MODE_MASK } from "../registers.ts";
import type { Wave } from "../step.ts";
import { i32, type Value } from "../value.ts";
import { field, insertField } from "./bits.ts";
import { computes, immediateOf, type Lifter, type Lifters, unsupported } from "./definition.ts";
import { DENORMAL_FIELD, INDEXING_FIELD, ROUNDING_FIELD } from "./mode.ts";
import type { Operands } from "./operands.ts";

const MODE_ID = 1;
const SCHEDULING_MODE_ID = 26;
/** Where M0 mirrors the indexing enables. */
const M0_ENABLES = 12;

function parseSelector(bits: number): { id: number; offset: number; width: number } {
  const offset = (bits >> 6) & 31;
  return { id: bits & 63, offset, width: Math.min(((bits >> 11) & 31) + 1, 32 - offset) };
}

/** The scalar register that stands for a hardware register, if any does. */
const backingRegister = (id: number, { generation }: Target): number | undefined =>
  generation >= 10 && (id === 20 || id === 21) ? FLAT_SCRATCH + id - 20 : undefined;

/** The wave's slot from bit 0; the compute unit's number is split between a unit field and a shader engine field. */
const identity = (wave: Wave, unitOffset: number, engineOffset: number): Value =>
  field(wave.waveInGroup(), 0, 4)
    .or(field(wave.computeUnit(), 0, 4).shl(unitOffset))
    .or(field(wave.computeUnit(), 4, 2).shl(engineOffset));

/** The shader's clock runs at 2 GHz, which is near the rate that every model reports. */
export const cycleCount = (wave: Wave): Value => wave.clock().mul(20);

function reader(id: number, target: Target): ((wave: Wave) => Value) | undefined {
  const { generation, family } = target;
  const register = backingRegister(id, target);
  if (register !== undefined) return (wave) => wave.sgpr(register);
  if (id === MODE_ID) return (wave) => field(wave.sgpr(MODE), 0, INDEXING_FIELD);
  if (id === 4 && generation <= 10) return (wave) => identity(wave, 8, 13);
  if (id === 23 && generation >= 10) return (wave) => identity(wave, 10, 18);
  if (id === 20 && family === "gfx940") return (wave) => field(wave.computeUnit(), 6, 3);
  if (id === 15 && generation <= 11) return () => i32(((LDS_APERTURE / 2 ** 48) << 16) | (PRIVATE_APERTURE / 2 ** 48));
  if (id === 29 && generation >= 10) return (wave) => field(cycleCount(wave).low(), 0, generation >= 12 ? 32 : 20);
  if (id === 30 && generation >= 12) return (wave) => cycleCount(wave).high();
  return undefined;
}

const getRegister: Lifter = (instruction, context) => {
  const { id, offset, width } = parseSelector(immediateOf(instruction.operands[1]));
  const read = reader(id, context.target);
  if (!read) return unsupported(`s_getreg_b32 of hardware register ${id}`);
  return computes((operands) => operands.writeWords([field(read(operands.wave), offset, width)]))(instruction, context);
};

/** Sets a field of MODE to a number, or to a source that is known only at run time. */
const setMode =
  (offset: number, width: number, bits: number | ((operands: Operands) => Value)): Lifter =>
  (instruction, context) => {
    const steps = computes((operands) => {
      const value = typeof bits === "number" ? i32(bits) : bits(operands);
      operands.wave.setSgpr(MODE, insertField(operands.wave.sgpr(MODE), value, offset, width));
    })(instruction, context);
    const changed = ((2 ** width - 1) << offset) & STATIC_MODE_MASK;
    if (changed === 0) return steps;
    const value = typeof bits === "number" ? (context.mode & ~changed) | ((bits << offset) & changed) : undefined;
    return [...steps, { kind: "mode", value }];
  };

const setRegister: Lifter = (instruction, context) => {
  const [selector, source] = instruction.operands;
  const { id, offset, width } = parseSelector(immediateOf(selector));
  const read = (operands: Operands): Value => operands.read(0, "b32");
  if (id === MODE_ID && offset < INDEXING_FIELD) {
    const bits =
      source.kind === "literal" || source.kind === "immediate" || source.kind === "integer" ? source.value : read;
    return setMode(offset, Math.min(width, INDEXING_FIELD - offset), bits)(instruction, context);
  }
  if (id === SCHEDULING_MODE_ID && context.target.generation >= 12) return [];
  const register = backingRegister(id, context.target);
  if (register === undefined) return unsupported(`${instruction.mnemonic} of hardware register ${id}`);
  return computes((operands) => {
    operands.wave.setSgpr(register, insertField(operands.wave.sgpr(register), read(operands), offset, width));
  })(instruction, context);
};

const setModeToImmediate =
  (offset: number): Lifter =>
  (instruction, context) =>
    setMode(offset, 4, immediateOf(instruction.operands[0]))(instruction, context);

const updateM0 = (update: (m0: Value, operands: Operands) => Value): Lifter =>
  computes((operands) => operands.wave.setSgpr(M0, update(operands.wave.sgpr(M0), operands)), 0);

const withIndex = (m0: Value, operands: Operands): Value => insertField(m0, operands.read(0, "b32"), 0, 8);

const startIndexing: Lifter = (instruction, context) => {
  const enables = immediateOf(instruction.operands[1]);
  const fillM0 = updateM0((m0, operands) => insertField(withIndex(m0, operands), i32(enables), M0_ENABLES, 4));
  return [...fillM0(instruction, context), ...setMode(INDEXING_FIELD, 4, enables)(instruction, context)];
};

const changeIndexing: Lifter = (instruction, context) => {
  const enables = immediateOf(instruction.operands[0]);
  const steps = updateM0((m0) => insertField(m0, i32(enables), M0_ENABLES, 4))(instruction, context);
  const isOn = context.mode >>> INDEXING_FIELD !== 0;
  return isOn ? [...steps, ...setMode(INDEXING_FIELD, 4, enables)(instruction, context)] : steps;
};

export const hardwareRegisterLifters = (): Lifters => ({
  s_getreg_b32: getRegister,
  s_setreg_b32: setRegister,
  s_setreg_imm32_b32: setRegister,
  s_round_mode: setModeToImmediate(ROUNDING_FIELD),
  s_denorm_mode: setModeToImmediate(DENORMAL_FIELD),
  s_set_gpr_idx_on: startIndexing,
  s_set_gpr_idx_off: setMode(INDEXING_FIELD, 4, 0),
  s_set_gpr_idx_mode: changeIndexing,
  s_set_gpr_idx_idx: updateM0(withIndex),
});
