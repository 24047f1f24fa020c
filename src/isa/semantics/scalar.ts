// Integer instructions of the scalar unit. Those that match a vector instruction are its aliases instead.
import { EXEC, SCC } from "../registers.ts";
import { constant, pack, type Value } from "../value.ts";
import {
  addOverflows,
  addWithCarry,
  type Carried,
  field,
  firstOneFromBottom,
  firstOneFromTop,
  firstUnlikeSign,
  packHalves,
  reverseBits,
  signExtend,
  subtractOverflows,
  subtractWithBorrow,
  toBit,
} from "./bits.ts";
import { computes, type Lifter, type Lifters, type Operations, operation, uniform } from "./definition.ts";
import { decode, type Format } from "./formats.ts";
import { extendField } from "./integer.ts";
import type { Operands } from "./operands.ts";

type Binary = (a: Value, b: Value) => Value;
const WIDTHS = [32, 64] as const;

const readScc = ({ wave }: Operands): Value => wave.sgpr(SCC).ne(0);
const writeScc = ({ wave }: Operands, condition: Value): void => wave.setSgpr(SCC, toBit(condition));
const anyBitSet = (words: Value[]): Value => words.reduce((all, word) => all.or(word)).ne(0);

/** SCC becomes the formula's carry. */
const withCarry = (formula: (a: Value, b: Value, scc: Value) => Carried): Lifter =>
  computes((operands) => {
    const { result, carry } = formula(operands.read(0, "b32"), operands.read(1, "b32"), readScc(operands));
    operands.write("b32", result);
    writeScc(operands, carry);
  });

/** SCC says whether the result is other than zero. */
const testingResult = (sources: Format[], formula: (...values: Value[]) => Value): Lifter =>
  computes((operands) => {
    const result = formula(...sources.map((format, source) => operands.read(source, format)));
    operands.write(result.type === "i64" ? "b64" : "b32", result);
    writeScc(operands, result.ne(0));
  });

/** Works a word at a time, so that the halves of a lane mask stay apart. */
const wordwise = (count: number, sources: number, formula: (...words: Value[]) => Value): Lifter =>
  computes((operands) => {
    const inputs = Array.from({ length: sources }, (_, source) => operands.readWords(source, count));
    const results = inputs[0].map((_, word) => formula(...inputs.map((words) => words[word])));
    operands.writeWords(results);
    writeScc(operands, anyBitSet(results));
  });

/** Combines the source with EXEC into EXEC. The destination gets the old mask or the new one. */
const updateExec = (count: number, formula: Binary, keep: "old" | "new"): Lifter =>
  computes((operands) => {
    const { wave } = operands;
    const source = operands.readWords(0, count);
    const before = source.map((_, word) => wave.sgpr(EXEC + word));
    const after = source.map((bits, word) => formula(bits, before[word]));
    operands.writeWords(keep === "old" ? before : after);
    for (const [word, bits] of after.entries()) wave.setSgpr(EXEC + word, bits);
    writeScc(operands, anyBitSet(after));
  });

const LOGIC: Record<string, Binary> = {
  and: (a, b) => b.and(a),
  or: (a, b) => b.or(a),
  xor: (a, b) => b.xor(a),
  andn1: (a, b) => b.and(a.not()),
  andn2: (a, b) => a.and(b.not()),
  orn1: (a, b) => b.or(a.not()),
  orn2: (a, b) => a.or(b.not()),
  nand: (a, b) => a.and(b).not(),
  nor: (a, b) => a.or(b).not(),
  xnor: (a, b) => a.xor(b).not(),
};

/** The lowest bit of each group of four says whether any bit of the group is set. */
function quadFlags(word: Value): Value {
  const pairs = word.or(word.shrU(1));
  return pairs.or(pairs.shrU(2)).and(0x11111111);
}

/** Moves `count` bits, which lie `from` apart, to lie `to` apart. */
const respace = (word: Value, count: number, from: number, to: number): Value =>
  Array.from({ length: count }, (_, bit) => field(word, bit * from, 1).shl(bit * to)).reduce((all, bit) => all.or(bit));

const quadMask = (word: Value): Value => respace(quadFlags(word), 8, 4, 1);

/** `control` holds the offset in its low bits and the width from bit 16. */
function extractField(value: Value, control: Value, signed: boolean): Value {
  const width = field(control, 16, 7).minU(value.type === "i64" ? 64 : 32);
  const extended = signed
    ? extendField(value.shrS(control), width)
    : value.shrU(control).and(constant(value.type, -1).shrU(width.neg()));
  return width.eq(0).select(0, extended);
}

function ofWidth(width: 32 | 64): Lifters {
  const count = width / 32;
  const bits = `b${width}` as const;
  const signed: Format = width === 64 ? "i64" : "b32";
  const testBit = (wanted: number): Lifter =>
    computes((operands) => {
      writeScc(operands, operands.read(0, bits).shrU(operands.read(1, "b32")).and(1).eq(wanted));
    }, 0);
  const choose = (otherwise: (operands: Operands, word: number) => Value): Lifter =>
    computes((operands) => {
      const chosen = operands.readWords(0, count);
      operands.writeWords(chosen.map((value, word) => readScc(operands).select(value, otherwise(operands, word))));
    });
  const table: Lifters = {
    [`s_not_${bits}`]: wordwise(count, 1, (a) => a.not()),
    [`s_wqm_${bits}`]: wordwise(count, 1, (a) => quadFlags(a).mul(15)),
    [`s_cselect_${bits}`]: choose((operands, word) => operands.readWords(1, count)[word]),
    [`s_cmov_${bits}`]: choose((operands, word) => operands.destinationWord(word)),
    [`s_lshl_${bits}`]: testingResult([bits, "b32"], (a, shift) => a.shl(shift)),
    [`s_lshr_${bits}`]: testingResult([bits, "b32"], (a, shift) => a.shrU(shift)),
    [`s_ashr_i${width}`]: testingResult([signed, "b32"], (a, shift) => a.shrS(shift)),
    [`s_bfe_u${width}`]: testingResult([bits, "b32"], (a, control) => extractField(a, control, false)),
    [`s_bfe_i${width}`]: testingResult([signed, "b32"], (a, control) => extractField(a, control, true)),
    [`s_bcnt0_i32_${bits}`]: testingResult([bits], (a) => a.not().popcount()),
    [`s_bcnt1_i32_${bits}`]: testingResult([bits], (a) => a.popcount()),
    [`s_bitcmp0_${bits}`]: testBit(0),
    [`s_bitcmp1_${bits}`]: testBit(1),
  };
  for (const [name, formula] of Object.entries(LOGIC)) {
    table[`s_${name}_${bits}`] = wordwise(count, 2, formula);
    table[`s_${name}_saveexec_${bits}`] = updateExec(count, formula, "old");
    table[`s_${name}_wrexec_${bits}`] = updateExec(count, formula, "new");
  }
  return table;
}

const magnitude = (value: Value): Value => value.ltS(0).select(value.neg(), value);
const signedSum = (a: Value, b: Value): Carried => ({ result: a.add(b), carry: addOverflows(a, b) });
const immediate16 = (operands: Operands): Value => signExtend(operands.read(0, "b32"), 16);

export function scalarLifters(): Lifters {
  const table: Lifters = {
    ...ofWidth(32),
    ...ofWidth(64),
    s_add_u32: withCarry((a, b) => addWithCarry(a, b)),
    s_addc_u32: withCarry(addWithCarry),
    s_sub_u32: withCarry((a, b) => subtractWithBorrow(a, b)),
    s_subb_u32: withCarry(subtractWithBorrow),
    s_add_i32: withCarry(signedSum),
    s_sub_i32: withCarry((a, b) => ({ result: a.sub(b), carry: subtractOverflows(a, b) })),
    s_min_i32: withCarry((a, b) => ({ result: a.minS(b), carry: a.ltS(b) })),
    s_min_u32: withCarry((a, b) => ({ result: a.minU(b), carry: a.ltU(b) })),
    s_max_i32: withCarry((a, b) => ({ result: a.maxS(b), carry: a.geS(b) })),
    s_max_u32: withCarry((a, b) => ({ result: a.maxU(b), carry: a.geU(b) })),
    s_abs_i32: testingResult(["b32"], magnitude),
    s_absdiff_i32: testingResult(["b32", "b32"], (a, b) => magnitude(a.sub(b))),
    s_quadmask_b32: testingResult(["b32"], quadMask),
    s_quadmask_b64: testingResult(["b64"], (a) => quadMask(a.low()).or(quadMask(a.high()).shl(8)).extendU()),
    s_addk_i32: computes((operands) => {
      const { result, carry } = signedSum(operands.destinationWord(0), immediate16(operands));
      operands.write("b32", result);
      writeScc(operands, carry);
    }),
  };
  for (const shift of [1, 2, 3, 4])
    table[`s_lshl${shift}_add_u32`] = withCarry((a, b) => {
      const { result, carry } = addWithCarry(a.shl(shift), b);
      return { result, carry: carry.or(a.shrU(32 - shift).ne(0)) };
    });
  return table;
}

/** Those that leave SCC alone. */
export function scalarOperations(): Operations {
  const doubled = (half: Value): Value => respace(half, 16, 1, 2).mul(3);
  const table: Operations = {
    s_movk_i32: uniform("b32", 1, ([a]) => signExtend(a, 16)),
    s_mulk_i32: uniform("b32", 2, ([a, old]) => signExtend(a, 16).mul(old), { accumulates: true }),
    s_cmovk_i32: uniform("b32", 2, ([a, old], _, operands) => readScc(operands).select(signExtend(a, 16), old), {
      accumulates: true,
    }),
    s_add_u64: uniform("b64", 2, ([a, b]) => a.add(b)),
    s_sub_u64: uniform("b64", 2, ([a, b]) => a.sub(b)),
    s_mul_u64: uniform("b64", 2, ([a, b]) => a.mul(b)),
    s_sext_i32_i8: uniform("b32", 1, ([a]) => signExtend(a, 8)),
    s_sext_i32_i16: uniform("b32", 1, ([a]) => signExtend(a, 16)),
    s_brev_b64: uniform("b64", 1, ([a]) => reverseBits(a)),
    s_bfm_b64: operation("b64", ["b32", "b32"], ([width, offset]) => constant("i64", 1).shl(width).sub(1).shl(offset)),
    s_ff1_i32_b64: operation("b32", ["b64"], ([a]) => firstOneFromBottom(a)),
    s_flbit_i32_b64: operation("b32", ["b64"], ([a]) => firstOneFromTop(a)),
    s_flbit_i32_i64: operation("b32", ["i64"], ([a]) => firstUnlikeSign(a)),
    s_bitreplicate_b64_b32: operation("b64", ["b32"], ([a]) => pack(doubled(a), doubled(a.shrU(16)))),
    s_cvt_hi_f32_f16: operation("f32", ["b32"], ([a], _, { context }) => decode(context, a.shrU(16), "f16")),
  };
  for (const halves of ["ll", "lh", "hl", "hh"])
    table[`s_pack_${halves}_b32_b16`] = uniform("b32", 2, (words) => {
      const [low, high] = words.map((word, index) => (halves[index] === "h" ? word.shrU(16) : word));
      return packHalves(low, high);
    });
  for (const width of WIDTHS) {
    const bits = `b${width}` as const;
    const bitAt = (position: Value): Value => constant(`i${width}`, 1).shl(position);
    const options = { accumulates: true };
    table[`s_ff0_i32_${bits}`] = operation("b32", [bits], ([a]) => firstOneFromBottom(a.not()));
    table[`s_bitset0_${bits}`] = operation(bits, ["b32", bits], ([bit, old]) => old.and(bitAt(bit).not()), options);
    table[`s_bitset1_${bits}`] = operation(bits, ["b32", bits], ([bit, old]) => old.or(bitAt(bit)), options);
  }
  return table;
}
