// Instructions that work on two halves or two singles at once, and those that mix the two.
import type { Value } from "../value.ts";
import { packHalves } from "./bits.ts";
import { computes, type Lifter, type Lifters, type Operation, type Operations, withFormula } from "./definition.ts";
import { decode, encode, type Format, widthOf } from "./formats.ts";
import type { Operands } from "./operands.ts";

export const hasBit = (bits: number | undefined, source: number): boolean => (((bits ?? 0) >> source) & 1) === 1;

function elementBits(operands: Operands, source: number, format: Format, second: boolean): Value {
  if (widthOf(format) === 32) return operands.readWords(source, 2, format)[Number(second)];
  const [word] = operands.readWords(source, 1, format);
  return second ? word.shrU(16) : word;
}

/** Applies an operation to the low elements of its sources and to the high ones. */
export function packed(element: Operation): Lifter {
  const { result, sources, accumulates } = element;
  return withFormula(element, (apply) =>
    computes((operands) => {
      const { context, modifiers } = operands;
      const halves = [false, true].map((high) => {
        const [select, negate] = high ? [modifiers.opSelHi ?? 7, modifiers.negHi] : [modifiers.opSel, modifiers.negLo];
        const values = sources.map((format, source) => {
          if (accumulates && source === 2)
            return decode(context, operands.destinationWord(0).shrU(high ? 16 : 0), format);
          const bits = elementBits(operands, source, format, hasBit(select, source));
          return decode(context, bits, format, { neg: hasBit(negate, source) });
        });
        return encode(context, apply(values, operands), result, modifiers);
      });
      operands.writeWords(widthOf(result) === 32 ? halves : [packHalves(halves[0], halves[1])]);
    }),
  );
}

/** An f32 operation whose sources may each be a half. `offset` places a half result in its register. */
const mixed = (single: Operation, offset?: 0 | 16): Lifter =>
  withFormula(single, (apply) =>
    computes((operands) => {
      const { context, modifiers } = operands;
      const values = [0, 1, 2].map((source) => {
        const sign = { neg: hasBit(modifiers.negLo, source), abs: hasBit(modifiers.negHi, source) };
        if (!hasBit(modifiers.opSelHi, source)) return decode(context, operands.readWords(source, 1)[0], "f32", sign);
        return decode(context, elementBits(operands, source, "f16", hasBit(modifiers.opSel, source)), "f16", sign);
      });
      const result = apply(values, operands);
      if (offset === undefined) operands.write("f32", result);
      else operands.writeField(encode(context, result, "f16", modifiers), offset, 16);
    }),
  );

export function packedLifters(operations: Operations): Lifters {
  const table: Lifters = {
    v_pk_mov_b32: computes((operands) =>
      operands.writeWords(
        [0, 1].map((source) => elementBits(operands, source, "b32", hasBit(operands.modifiers.opSel, source))),
      ),
    ),
  };
  for (const name of ["fma", "mad"]) {
    const single = operations[`v_${name}_f32`];
    table[`v_${name}_mix_f32`] = mixed(single);
    table[`v_${name}_mixlo_f16`] = mixed(single, 0);
    table[`v_${name}_mixhi_f16`] = mixed(single, 16);
  }
  return table;
}
