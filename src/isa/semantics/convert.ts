// Conversions among integers, halves, bfloats, singles and doubles.
import { i32, type Value } from "../value.ts";
import { clampSigned, field, packFields, packHalves, signExtend, signedField } from "./bits.ts";
import { type Formula, type Operation, type Operations, operation } from "./definition.ts";
import { clampFloat } from "./floats.ts";
import { encode, type Format } from "./formats.ts";
import type { Rounding } from "./mode.ts";
import { encodeSmall, HALF } from "./small-floats.ts";

const convert = (to: Format, from: Format, formula: (a: Value, rounding: Rounding) => Value = (a) => a): Operation => {
  const apply: Formula = ([a], rounding) => formula(a, rounding);
  // Conversions to integers saturate anyway.
  return operation(to, [from], apply, { clamped: apply });
};

/** An f64 holds any i32, and is rounded to the destination by the mode. */
const carrier = (rounding: Rounding): "f32" | "f64" => (rounding === "nearest" ? "f32" : "f64");

/** From -1 or 0 up to 1, as a 16-bit fixed-point number. */
const normalize = (value: Value, signed: boolean): Value =>
  clampFloat(value, signed ? -1 : 0, 1)
    .resize("f64")
    .mul(signed ? 0x7fff : 0xffff)
    .nearest()
    .convertS("i32");

const toInt16 = (value: Value): Value => clampSigned(value, -0x8000, 0x7fff);

function insertByte(value: Value, position: Value, into: Value): Value {
  const byte = value.nearest().convertU("i32").minU(0xff);
  const shift = position.shl(3);
  return into.and(i32(0xff).shl(shift).not()).or(byte.shl(shift));
}

function singleResults(): Operations {
  const table: Operations = {
    v_cvt_f32_f64: convert("f32", "f64"),
    v_cvt_f64_f32: convert("f64", "f32"),
    v_cvt_f32_f16: convert("f32", "f16"),
    v_cvt_f16_f32: convert("f16", "f32"),
    v_cvt_f32_bf16: convert("f32", "bf16"),
    v_cvt_i32_i16: convert("b32", "i16"),
    v_cvt_u32_u16: convert("b32", "u16"),
    v_cvt_f16_i16: convert("f16", "i16", (a) => a.convertS("f32")),
    v_cvt_f16_u16: convert("f16", "u16", (a) => a.convertS("f32")),
    v_cvt_f32_i32: convert("f32", "b32", (a, rounding) => a.convertS(carrier(rounding))),
    v_cvt_f32_u32: convert("f32", "b32", (a, rounding) => a.convertU(carrier(rounding))),
    v_cvt_f64_i32: convert("f64", "b32", (a) => a.convertS("f64")),
    v_cvt_f64_u32: convert("f64", "b32", (a) => a.convertU("f64")),
    v_cvt_i16_f16: convert("i16", "f16", (a) => toInt16(a.convertS("i32"))),
    v_cvt_u16_f16: convert("u16", "f16", (a) => clampSigned(a.convertS("i32"), 0, 0xffff)),
    v_cvt_norm_i16_f16: convert("i16", "f16", (a) => normalize(a, true)),
    v_cvt_norm_u16_f16: convert("u16", "f16", (a) => normalize(a, false)),
    v_cvt_flr_i32_f32: convert("b32", "f32", (a) => a.floor().convertS("i32")),
    v_cvt_rpi_i32_f32: convert("b32", "f32", (a) => a.resize("f64").add(0.5).floor().convertS("i32")),
    v_cvt_off_f32_i4: convert("f32", "b32", (a) =>
      signExtend(a, 4)
        .convertS("f32")
        .mul(1 / 16),
    ),
  };
  for (const format of ["f32", "f64"] as const) {
    table[`v_cvt_i32_${format}`] = convert("b32", format, (a) => a.convertS("i32"));
    table[`v_cvt_u32_${format}`] = convert("b32", format, (a) => a.convertU("i32"));
  }
  for (const byte of [0, 1, 2, 3])
    table[`v_cvt_f32_ubyte${byte}`] = convert("f32", "b32", (a) => field(a, byte * 8, 8).convertS("f32"));
  return table;
}

function packedResults(): Operations {
  const pair = (from: Format, formula: (a: Value) => Value): Operation =>
    operation("b32", [from, from], ([a, b]) => packHalves(formula(a), formula(b)));
  const narrowPair = (to: Format): Formula => {
    return ([a, b], _, { context, modifiers }) =>
      packHalves(encode(context, a, to, modifiers), encode(context, b, to, modifiers));
  };
  const bytePair = (values: Value[], least: number): Value =>
    packFields(
      values.map((value) => clampSigned(value, least, least + 255)),
      8,
    )[0];
  const shiftedPair = (least: number): Operation =>
    operation("b16", ["b32", "b32", "b32"], ([a, b, count]) => bytePair([a.shrS(count), b.shrS(count)], least), {
      keepsOtherHalf: true,
    });
  const table: Operations = {
    v_pack_b32_f16: operation(
      "b32",
      [],
      (_, __, operands) => packHalves(operands.readBits(0, "f16"), operands.readBits(1, "f16")),
      {
        clamped: (_, rounding, operands) =>
          narrowPair("f16")([operands.read(0, "f16"), operands.read(1, "f16")], rounding, operands),
      },
    ),
    v_cvt_pkrtz_f16_f32: pair("f32", (a) => encodeSmall(HALF, a, { rounding: "zero" })),
    v_cvt_pk_f16_f32: operation("b32", ["f32", "f32"], narrowPair("f16"), { clamped: narrowPair("f16") }),
    v_cvt_pk_bf16_f32: operation("b32", ["f32", "f32"], narrowPair("bf16")),
    v_cvt_pk_i16_i32: pair("b32", toInt16),
    v_cvt_pk_u16_u32: pair("b32", (a) => a.minU(0xffff)),
    v_cvt_pk_i16_f32: pair("f32", (a) => toInt16(a.convertS("i32"))),
    v_cvt_pk_u16_f32: pair("f32", (a) => a.convertU("i32").minU(0xffff)),
    v_cvt_pk_u8_f32: operation("b32", ["f32", "b32", "b32"], ([a, byte, into]) => insertByte(a, byte, into)),
    v_sat_pk_u8_i16: convert("b16", "b32", (a) => bytePair([signedField(a, 0, 16), signedField(a, 16, 16)], 0)),
    v_ashr_pk_i8_i32: shiftedPair(-128),
    v_ashr_pk_u8_i32: shiftedPair(0),
  };
  table.v_cvt_pkaccum_u8_f32 = { ...table.v_cvt_pk_u8_f32, accumulates: true };
  for (const format of ["f16", "f32"] as const) {
    table[`v_cvt_pknorm_i16_${format}`] = pair(format, (a) => normalize(a, true));
    table[`v_cvt_pknorm_u16_${format}`] = pair(format, (a) => normalize(a, false));
  }
  return table;
}

export const conversionOperations = (): Operations => ({ ...singleResults(), ...packedResults() });
