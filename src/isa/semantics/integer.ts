// Integer arithmetic and bit operations of the vector unit.
import { i32, i64, pack, type Value } from "../value.ts";
import {
  addOverflows,
  addWithCarry,
  bytesOf,
  type Carried,
  clampSigned,
  field,
  firstOneFromBottom,
  firstOneFromTop,
  firstUnlikeSign,
  isBitSet,
  lowBits,
  packFields,
  reverseBits,
  signExtend,
  subtractOverflows,
  subtractWithBorrow,
  unpackFields,
} from "./bits.ts";
import {
  computes,
  type Formula,
  type Lifter,
  type Lifters,
  type Operation,
  type Operations,
  operation,
  uniform,
} from "./definition.ts";
import type { Format } from "./formats.ts";
import { selectOrSquareRoot } from "./square-root.ts";

const u24 = (value: Value): Value => value.and(0xffffff);
const i24 = (value: Value): Value => signExtend(value, 24);
const clampU16 = (value: Value): Value => clampSigned(value, 0, 0xffff);
const clampI16 = (value: Value): Value => clampSigned(value, -0x8000, 0x7fff);
const clampI64ToU32 = (value: Value): Value => value.high().eq(0).select(value.low(), -1);
const clampI64ToI32 = (value: Value): Value =>
  value.high().eq(value.low().shrS(31)).select(value.low(), value.high().shrS(31).xor(0x7fffffff));
const limitLike = (value: Value): Value => value.shrS(31).xor(0x7fffffff);
const subtractClampedU = (a: Value, b: Value): Value => a.maxU(b).sub(b);

export const nextRandom = (seed: Value): Value => seed.shl(1).xor(seed.ltS(0).select(197, 0));

function arithmetic(): Operations {
  const sum: Formula = ([a, b]) => a.add(b);
  const difference: Formula = ([a, b]) => a.sub(b);
  const reversed: Formula = ([a, b]) => b.sub(a);
  const multiplyAdd: Formula = ([a, b, c]) => a.mul(b).add(c);
  const unsignedMad = (a: Value, b: Value, c: Value): Value => clampI64ToU32(a.mulWideU(b).add(c.extendU()));
  const signedMad = (a: Value, b: Value, c: Value): Value => clampI64ToI32(a.mulWideS(b).add(c.extendS()));
  const madU16 = uniform("u16", 3, multiplyAdd, { clamped: ([a, b, c]) => a.mul(b).add(c).minU(0xffff) });
  const madI16 = uniform("i16", 3, multiplyAdd, { clamped: ([a, b, c]) => clampI16(a.mul(b).add(c)) });
  return {
    v_add_u32: uniform("b32", 2, sum, { clamped: ([a, b]) => a.minU(b.not()).add(b) }),
    v_sub_u32: uniform("b32", 2, difference, { clamped: ([a, b]) => subtractClampedU(a, b) }),
    v_subrev_u32: uniform("b32", 2, reversed, { clamped: ([a, b]) => subtractClampedU(b, a) }),
    v_add_i32: uniform("b32", 2, sum, { clamped: ([a, b]) => addOverflows(a, b).select(limitLike(a), a.add(b)) }),
    v_sub_i32: uniform("b32", 2, difference, {
      clamped: ([a, b]) => subtractOverflows(a, b).select(limitLike(a), a.sub(b)),
    }),
    v_add_u16: uniform("u16", 2, sum, { clamped: ([a, b]) => clampU16(a.add(b)) }),
    v_sub_u16: uniform("u16", 2, difference, { clamped: ([a, b]) => clampU16(a.sub(b)) }),
    v_subrev_u16: uniform("u16", 2, reversed, { clamped: ([a, b]) => clampU16(b.sub(a)) }),
    v_add_i16: uniform("i16", 2, sum, { clamped: ([a, b]) => clampI16(a.add(b)), keepsOtherHalf: true }),
    v_sub_i16: uniform("i16", 2, difference, { clamped: ([a, b]) => clampI16(a.sub(b)), keepsOtherHalf: true }),
    v_add3_u32: uniform("b32", 3, ([a, b, c]) => a.add(b).add(c)),
    v_xad_u32: uniform("b32", 3, ([a, b, c]) => a.xor(b).add(c)),
    v_add_lshl_u32: uniform("b32", 3, ([a, b, c]) => a.add(b).shl(c)),
    v_lshl_add_u32: uniform("b32", 3, ([a, b, c]) => a.shl(b).add(c)),
    v_lshl_add_u64: operation("b64", ["b64", "b32", "b64"], ([a, b, c]) => a.shl(b.and(7)).add(c)),

    v_mul_lo_u16: uniform("b16", 2, ([a, b]) => a.mul(b)),
    v_mul_lo_u32: uniform("b32", 2, ([a, b]) => a.mul(b)),
    v_mul_hi_u32: uniform("b32", 2, ([a, b]) => a.mulWideU(b).high()),
    v_mul_hi_i32: uniform("b32", 2, ([a, b]) => a.mulWideS(b).high()),
    v_mul_hi_u32_u24: uniform("b32", 2, ([a, b]) => u24(a).mulWideU(u24(b)).high()),
    v_mul_hi_i32_i24: uniform("b32", 2, ([a, b]) => i24(a).mulWideS(i24(b)).high()),
    v_mul_u32_u24: uniform("b32", 2, ([a, b]) => u24(a).mul(u24(b)), {
      clamped: ([a, b]) => unsignedMad(u24(a), u24(b), i32(0)),
    }),
    v_mul_i32_i24: uniform("b32", 2, ([a, b]) => i24(a).mul(i24(b)), {
      clamped: ([a, b]) => signedMad(i24(a), i24(b), i32(0)),
    }),
    v_mad_u32_u24: uniform("b32", 3, ([a, b, c]) => u24(a).mul(u24(b)).add(c), {
      clamped: ([a, b, c]) => unsignedMad(u24(a), u24(b), c),
    }),
    v_mad_i32_i24: uniform("b32", 3, ([a, b, c]) => i24(a).mul(i24(b)).add(c), {
      clamped: ([a, b, c]) => signedMad(i24(a), i24(b), c),
    }),
    v_mad_u32_u16: operation("b32", ["u16", "u16", "b32"], multiplyAdd, {
      clamped: ([a, b, c]) => unsignedMad(a, b, c),
    }),
    v_mad_i32_i16: operation("b32", ["i16", "i16", "b32"], multiplyAdd, { clamped: ([a, b, c]) => signedMad(a, b, c) }),
    v_mad_legacy_u16: madU16,
    v_mad_legacy_i16: madI16,
    v_mad_u16: { ...madU16, keepsOtherHalf: true },
    v_mad_i16: { ...madI16, keepsOtherHalf: true },
  };
}

function extremes(): Operations {
  const table: Operations = {};
  for (const type of ["i16", "u16", "i32", "u32"] as const) {
    const format: Format = type === "i16" || type === "u16" ? type : "b32";
    const min = (a: Value, b: Value): Value => (type[0] === "i" ? a.minS(b) : a.minU(b));
    const max = (a: Value, b: Value): Value => (type[0] === "i" ? a.maxS(b) : a.maxU(b));
    const ofThree = (formula: Formula): Operation => uniform(format, 3, formula, { keepsOtherHalf: true });
    table[`v_min_${type}`] = uniform(format, 2, ([a, b]) => min(a, b));
    table[`v_max_${type}`] = uniform(format, 2, ([a, b]) => max(a, b));
    table[`v_min3_${type}`] = ofThree(([a, b, c]) => min(min(a, b), c));
    table[`v_max3_${type}`] = ofThree(([a, b, c]) => max(max(a, b), c));
    table[`v_med3_${type}`] = ofThree(([a, b, c]) => max(min(a, b), min(max(a, b), c)));
    table[`v_minmax_${type}`] = ofThree(([a, b, c]) => max(min(a, b), c));
    table[`v_maxmin_${type}`] = ofThree(([a, b, c]) => min(max(a, b), c));
  }
  return table;
}

/** Row `4a + 2b + c` of `table` is the result. Inputs that the table ignores are left out, and so stay harmless. */
function truthTable(table: number, [input, ...rest]: Value[]): Value {
  if (!input) return i32(-table);
  const rows = 1 << rest.length;
  const all = (1 << rows) - 1;
  const [clear, set] = [table & all, table >> rows];
  const [ifClear, ifSet] = [truthTable(clear, rest), truthTable(set, rest)];
  if (clear === set) return ifSet;
  if (clear === (set ^ all)) return input.xor(ifClear);
  // An input that cannot change a bit must not take part in it, or an unwritten one would spoil it.
  if ((clear & ~set) === 0) return input.and(ifSet).or(ifClear);
  if ((set & ~clear) === 0) return input.not().and(ifClear).or(ifSet);
  return input.and(ifSet).or(input.not().and(ifClear)).or(ifSet.and(ifClear));
}

function permuteByte(high: Value, low: Value, selector: Value): Value {
  const byte = isBitSet(selector, 2).select(high, low).shrU(selector.shl(3));
  const signWord = isBitSet(selector, 1).select(high, low);
  const sign = isBitSet(selector, 0).select(signWord, signWord.shl(16)).shrS(31);
  return selector.ltU(8).select(byte, selector.ltU(12).select(sign, selector.eq(12).select(0, -1)));
}

/** The low word of `high:low` shifted right by `count % 32`. */
const funnelShift = (high: Value, low: Value, count: Value): Value => low.shrU(count).or(high.shl(1).shl(count.not()));

/** For an i32 or an i64, and a width from 1 up to its own. */
export const extendField = (shifted: Value, width: Value): Value => shifted.shl(width.neg()).shrS(width.neg());

function bitwise(): Operations {
  const table: Operations = {
    v_xnor_b32: uniform("b32", 2, ([a, b]) => a.xor(b).not()),
    v_or3_b32: uniform("b32", 3, ([a, b, c]) => a.or(b).or(c)),
    v_xor3_b32: uniform("b32", 3, ([a, b, c]) => a.xor(b).xor(c)),
    v_and_or_b32: uniform("b32", 3, ([a, b, c]) => a.and(b).or(c)),
    v_lshl_or_b32: uniform("b32", 3, ([a, b, c]) => a.shl(b).or(c)),
    v_lshlrev_b16: uniform("b16", 2, ([count, a]) => a.shl(count.and(15))),
    v_lshrrev_b16: uniform("u16", 2, ([count, a]) => a.shrU(count.and(15))),
    v_ashrrev_i16: uniform("i16", 2, ([count, a]) => a.shrS(count.and(15))),
    v_lshlrev_b32: uniform("b32", 2, ([count, a]) => a.shl(count)),
    v_lshrrev_b32: uniform("b32", 2, ([count, a]) => a.shrU(count)),
    v_ashrrev_i32: uniform("b32", 2, ([count, a]) => a.shrS(count)),
    v_lshlrev_b64: operation("b64", ["b32", "b64"], ([count, a]) => a.shl(count)),
    v_lshrrev_b64: operation("b64", ["b32", "b64"], ([count, a]) => a.shrU(count)),
    v_ashrrev_i64: operation("b64", ["b32", "i64"], ([count, a]) => a.shrS(count)),
    v_alignbit_b32: operation("b32", ["b32", "b32", "b16"], ([a, b, count]) => funnelShift(a, b, count)),
    v_alignbyte_b32: operation("b32", ["b32", "b32", "b16"], ([a, b, count]) => funnelShift(a, b, count.shl(3))),
    v_bfe_u32: uniform("b32", 3, ([a, offset, width]) => a.shrU(offset).and(lowBits(width))),
    v_bfe_i32: uniform("b32", 3, ([a, offset, width]) =>
      width
        .and(31)
        .eq(0)
        .select(0, extendField(a.shrS(offset), width)),
    ),
    v_bfi_b32: uniform("b32", 3, ([mask, a, b]) => mask.and(a).or(mask.not().and(b))),
    v_bfm_b32: uniform("b32", 2, ([width, offset]) => lowBits(width).shl(offset)),
    v_bfrev_b32: uniform("b32", 1, ([a]) => reverseBits(a)),
    v_bcnt_u32_b32: uniform("b32", 2, ([a, b]) => a.popcount().add(b)),
    v_ffbl_b32: uniform("b32", 1, ([a]) => firstOneFromBottom(a)),
    v_ffbh_u32: uniform("b32", 1, ([a]) => firstOneFromTop(a)),
    v_ffbh_i32: uniform("b32", 1, ([a]) => firstUnlikeSign(a)),
    v_prng_b32: uniform("b32", 1, ([a]) => nextRandom(a)),
    v_perm_b32: uniform("b32", 3, ([a, b, selectors]) => mapBytes(([pick]) => permuteByte(a, b, pick), selectors)),
  };
  for (const format of ["b16", "b32"] as const) {
    table[`v_mov_${format}`] = uniform(format, 1, ([a]) => a);
    table[`v_not_${format}`] = uniform(format, 1, ([a]) => a.not());
    table[`v_and_${format}`] = uniform(format, 2, ([a, b]) => a.and(b));
    table[`v_or_${format}`] = uniform(format, 2, ([a, b]) => a.or(b));
    table[`v_xor_${format}`] = uniform(format, 2, ([a, b]) => a.xor(b));
    table[`v_cndmask_${format}`] = uniform(format, 2, ([a, b], _, operands) =>
      selectOrSquareRoot(operands.wave, operands.readMask(2), b, a),
    );
    table[`v_bitop3_${format}`] = uniform(
      format,
      3,
      (inputs, _, { modifiers }) => truthTable(modifiers.bitop3 ?? 0, inputs),
      { keepsOtherHalf: true },
    );
  }
  return table;
}

function mapBytes(combine: (bytes: Value[]) => Value, ...words: Value[]): Value {
  const split = words.map(bytesOf);
  const results = [0, 1, 2, 3].map((byte) => combine(split.map((bytes) => bytes[byte])));
  return packFields(results, 8)[0];
}

const distance = (a: Value, b: Value): Value => a.maxU(b).sub(a.minU(b));

/** The sum of the fields' absolute differences. If `masked`, fields that are zero in `reference` do not count. */
function sumOfDistances(word: Value, reference: Value, width: number, masked = false): Value {
  const [ours, theirs] = [word, reference].map((value) => unpackFields([value], width, 32 / width));
  return ours
    .map((a, index) =>
      masked ? theirs[index].eq(0).select(0, distance(a, theirs[index])) : distance(a, theirs[index]),
    )
    .reduce((total, term) => total.add(term));
}

function media(): Operations {
  const accumulate = (term: (a: Value, b: Value) => Value): Operation =>
    uniform("b32", 3, ([a, b, c]) => term(a, b).add(c), { clamped: ([a, b, c]) => term(a, b).minU(c.not()).add(c) });
  return {
    v_sad_u8: accumulate((a, b) => sumOfDistances(a, b, 8)),
    v_sad_hi_u8: accumulate((a, b) => sumOfDistances(a, b, 8).shl(16)),
    v_sad_u16: accumulate((a, b) => sumOfDistances(a, b, 16)),
    v_sad_u32: accumulate(distance),
    v_msad_u8: accumulate((a, b) => sumOfDistances(a, b, 8, true)),
    v_lerp_u8: uniform("b32", 3, (words) =>
      mapBytes(
        ([a, b, c]) =>
          a
            .add(b)
            .add(field(c, 0, 1))
            .shrU(1),
        ...words,
      ),
    ),
  };
}

/** Four sums of byte distances, over windows that slide a byte at a time, each added to a field of `width` bits. */
const slidingDistances = (width: 16 | 32, masked: boolean): Lifter =>
  computes((operands) => {
    const [window, reference] = [operands.read(0, "b64"), operands.read(1, "b32")];
    const sums = unpackFields(operands.readWords(2, width / 8), width, 4).map((total, step) => {
      const term = sumOfDistances(window.shrU(step * 8).low(), reference, 8, masked);
      return operands.modifiers.clamp ? term.minU(i32(2 ** width - 1).sub(total)).add(total) : term.add(total);
    });
    operands.writeWords(packFields(sums, width));
  });

type CarryFormula = (a: Value, b: Value, carryIn?: Value) => Carried;

/** `limit` is what the clamp modifier gives in place of a result that carried. */
const withCarryOut = (formula: CarryFormula, takesCarry: boolean, limit: number): Lifter =>
  computes((operands) => {
    const carryIn = takesCarry ? operands.readMask(2) : undefined;
    const { result, carry } = formula(operands.read(0, "b32"), operands.read(1, "b32"), carryIn);
    operands.write("b32", operands.modifiers.clamp ? carry.select(limit, result) : result);
    operands.writeMask(operands.instruction.operands[1], carry);
  }, 2);

const wideMultiplyAdd = (signed: boolean): Lifter =>
  computes((operands) => {
    const [a, b, c] = [operands.read(0, "b32"), operands.read(1, "b32"), operands.read(2, signed ? "i64" : "b64")];
    const product = signed ? a.mulWideS(b) : a.mulWideU(b);
    const sum = product.add(c);
    const overflows = signed ? addOverflows(product, c) : sum.ltU(c);
    const limit = signed ? pack(c.high().shrS(31).not(), limitLike(c.high())) : i64(-1);
    operands.write("b64", operands.modifiers.clamp ? overflows.select(limit, sum) : sum);
    // The carry is bit 64 of the exact sum.
    operands.writeMask(operands.instruction.operands[1], signed ? overflows.xor(sum.ltS(0)) : overflows);
  }, 2);

export const integerOperations = (): Operations => ({ ...arithmetic(), ...extremes(), ...bitwise(), ...media() });

export function integerLifters(): Lifters {
  const subtractReversed: CarryFormula = (a, b, borrowIn) => subtractWithBorrow(b, a, borrowIn);
  return {
    v_mov_b64: computes((operands) => operands.writeWords(operands.readWords(0, 2))),
    v_add_co_u32: withCarryOut(addWithCarry, false, -1),
    v_addc_co_u32: withCarryOut(addWithCarry, true, -1),
    v_sub_co_u32: withCarryOut(subtractWithBorrow, false, 0),
    v_subb_co_u32: withCarryOut(subtractWithBorrow, true, 0),
    v_subrev_co_u32: withCarryOut(subtractReversed, false, 0),
    v_subbrev_co_u32: withCarryOut(subtractReversed, true, 0),
    v_mad_u64_u32: wideMultiplyAdd(false),
    v_mad_i64_i32: wideMultiplyAdd(true),
    v_qsad_pk_u16_u8: slidingDistances(16, false),
    v_mqsad_pk_u16_u8: slidingDistances(16, true),
    v_mqsad_u32_u8: slidingDistances(32, true),
  };
}
