// Instructions that move values between lanes, or between registers chosen at run time.
import { EXEC, M0 } from "../registers.ts";
import { i32, pack, type Value } from "../value.ts";
import { field, insertField, lowBits } from "./bits.ts";
import { computes, type Lifter, type Lifters, registerOf } from "./definition.ts";
import { isLaneActive } from "./dpp.ts";
import type { Operands } from "./operands.ts";

function firstActiveLane({ wave, context }: Operands): Value {
  return (context.waveSize === 32 ? wave.sgpr(EXEC) : pack(wave.sgpr(EXEC), wave.sgpr(EXEC + 1))).ctz();
}

function readLane(operands: Operands, lane: Value): Value {
  const source = operands.operand(0);
  return source.kind === "vgpr" ? operands.wave.vgprOfLane(source.index, lane) : operands.read(0, "b32");
}

/** Counts the mask's bits that belong to lower lanes, in the half of the wave that starts at lane `first`. */
const countLowerLanes = (first: 0 | 32): Lifter =>
  computes((operands) => {
    const lane = operands.wave.laneId();
    let lower = first === 0 ? lane.minS(32) : lane.sub(32).maxS(0);
    if (operands.context.waveSize === 32) lower = first === 0 ? lane : i32(0);
    const mask = operands.operand(0);
    // A full mask is how programs ask for the lane's number.
    const isFull = mask.kind === "integer" && mask.value === -1;
    const count = isFull
      ? lower
      : operands
          .read(0, "b32")
          .and(lower.eq(32).select(-1, lowBits(lower)))
          .popcount();
    operands.write("b32", count.add(operands.read(1, "b32")));
  });

/** Each lane picks a lane of its own row of 16, or with `crossRows` of the neighbouring row. */
const permuteRows = (crossRows: boolean, column: (operands: Operands, lane: Value) => Value): Lifter =>
  computes((operands) => {
    const { wave, context, modifiers } = operands;
    const lane = wave.laneId();
    const from = lane
      .and(~15)
      .xor(crossRows ? 16 : 0)
      .or(column(operands, lane).and(15));
    const opSel = modifiers.opSel ?? 0;
    const [fetchInactive, zeroIfInactive] = [opSel & 1, opSel & 2];
    const value = readLane(operands, from);
    const fallback = zeroIfInactive ? i32(0) : operands.destinationWord(0);
    operands.writeWords([fetchInactive ? value : isLaneActive(wave, context, from).select(value, fallback)]);
  });

const columnFromScalars = (operands: Operands, lane: Value): Value =>
  lane.and(8).eq(0).select(operands.read(1, "b32"), operands.read(2, "b32")).shrU(lane.shl(2));

/** Lanes of the destination whose number has the bit `distance` trade places with the source's lanes that lack it. */
const swapRows = (distance: 16 | 32): Lifter =>
  computes(({ wave, instruction }) => {
    const [first, second] = instruction.operands.map(registerOf);
    const partner = wave.laneId().xor(distance);
    const isUpper = wave.laneId().and(distance).ne(0);
    wave.setVgpr(first, isUpper.select(wave.vgprOfLane(second, partner), wave.vgpr(first)));
    wave.setVgpr(second, isUpper.select(wave.vgpr(second), wave.vgprOfLane(first, partner)));
  });

const swapHalves: Lifter = computes((operands) => {
  const { wave, instruction } = operands;
  const [first, second] = instruction.operands.map((operand, index) => ({
    register: registerOf(operand),
    offset: operands.isHigh(operand, index === 0 ? 3 : 0) ? 16 : 0,
  }));
  const moved = (into: Value, to: typeof first, from: typeof first): Value =>
    insertField(into, wave.vgpr(from.register).shrU(from.offset), to.offset, 16);
  const updated = moved(wave.vgpr(first.register), first, second);
  if (first.register !== second.register) wave.setVgpr(first.register, updated);
  wave.setVgpr(
    second.register,
    moved(first.register === second.register ? updated : wave.vgpr(second.register), second, first),
  );
});

/** How far M0 moves the source register and the destination register. */
type Offsets = (m0: Value) => { source?: Value; destination?: Value };
const SPLIT: Offsets = (m0) => ({ source: field(m0, 0, 10), destination: field(m0, 16, 10) });

const relativeMove = (offsets: Offsets, count = 1): Lifter =>
  computes((operands) => {
    const { wave, instruction } = operands;
    const [to, from] = instruction.operands;
    const { source, destination } = offsets(wave.sgpr(M0));
    const words = operands.readWords(0, count).map((plain, word) => {
      if (!source) return plain;
      const index = registerOf(from) + word;
      return from.kind === "vgpr" ? wave.indexedVgpr(index, source) : wave.indexedSgpr(index, source);
    });
    if (!destination) return operands.writeWords(words);
    words.forEach((value, word) => {
      if (to.kind === "vgpr") wave.setIndexedVgpr(to.index + word, destination, value);
      else wave.setIndexedSgpr(registerOf(to) + word, destination, value);
    });
  });

function relativeMoves(): Lifters {
  const table: Lifters = {
    s_movrels_b64: relativeMove((source) => ({ source }), 2),
    s_movreld_b64: relativeMove((destination) => ({ destination }), 2),
    v_movrelsd_b32: relativeMove((m0) => ({ source: m0, destination: m0 })),
    v_swaprel_b32: computes(({ wave, instruction }) => {
      const [first, second] = instruction.operands.map(registerOf);
      const { source = i32(0), destination = i32(0) } = SPLIT(wave.sgpr(M0));
      wave.setIndexedVgpr(first, destination, wave.indexedVgpr(second, source));
      wave.setIndexedVgpr(second, source, wave.indexedVgpr(first, destination));
    }),
  };
  for (const unit of ["s", "v"]) {
    table[`${unit}_movrels_b32`] = relativeMove((source) => ({ source }));
    table[`${unit}_movreld_b32`] = relativeMove((destination) => ({ destination }));
    table[`${unit}_movrelsd_2_b32`] = relativeMove(SPLIT);
  }
  return table;
}

export const laneLifters = (): Lifters => ({
  ...relativeMoves(),
  v_readlane_b32: computes((operands) => operands.writeWords([readLane(operands, operands.read(1, "b32"))])),
  v_readfirstlane_b32: computes((operands) => operands.writeWords([readLane(operands, firstActiveLane(operands))])),
  v_writelane_b32: computes((operands) => {
    const register = registerOf(operands.instruction.operands[0]);
    operands.wave.setVgprOfLane(register, operands.read(1, "b32"), operands.read(0, "b32"));
  }),
  v_mbcnt_lo_u32_b32: countLowerLanes(0),
  v_mbcnt_hi_u32_b32: countLowerLanes(32),
  v_permlane16_b32: permuteRows(false, columnFromScalars),
  v_permlanex16_b32: permuteRows(true, columnFromScalars),
  v_permlane16_var_b32: permuteRows(false, (operands) => operands.read(1, "b32")),
  v_permlanex16_var_b32: permuteRows(true, (operands) => operands.read(1, "b32")),
  v_permlane64_b32: computes((operands) => {
    if (operands.context.waveSize === 64) operands.writeWords([readLane(operands, operands.wave.laneId().xor(32))]);
  }),
  v_permlane16_swap_b32: swapRows(16),
  v_permlane32_swap_b32: swapRows(32),
  v_swap_b16: swapHalves,
  v_swap_b32: computes(({ wave, instruction }) => {
    const [first, second] = instruction.operands.map(registerOf);
    wave.setVgpr(first, wave.vgpr(second));
    wave.setVgpr(second, wave.vgpr(first));
  }),
});
