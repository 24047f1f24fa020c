// The two ways to define an instruction: as an `Operation`, a function of its sources, or as a `Lifter`, which is free.
import type { Instruction, Operand } from "../instruction.ts";
import type { LiftContext, Step } from "../step.ts";
import type { Value } from "../value.ts";
import { type Format, isFloat } from "./formats.ts";
import { type Rounding, roundingOf } from "./mode.ts";
import { Operands } from "./operands.ts";

export type Lifter = (instruction: Instruction, context: LiftContext) => Step[];

/** `rounding` is the mode that applies to the result's format. */
export type Formula = (sources: Value[], rounding: Rounding, operands: Operands) => Value;

export interface Operation {
  result: Format;
  sources: Format[];
  formula: Formula;
  /** What an integer operation gives under the clamp modifier. */
  clamped?: Formula;
  /** The last source is the destination itself. */
  accumulates?: boolean;
  /** See `Operands.write`. */
  keepsOtherHalf?: boolean;
}

export type Operations = Record<string, Operation>;
export type Lifters = Record<string, Lifter>;

export const operation = (
  result: Format,
  sources: Format[],
  formula: Formula,
  options: Partial<Operation> = {},
): Operation => ({ result, sources, formula, ...options });

/** An operation whose result and `count` sources have one format. */
export const uniform = (format: Format, count: number, formula: Formula, options?: Partial<Operation>): Operation =>
  operation(format, new Array<Format>(count).fill(format), formula, options);

export const unsupported = (what: string): Step[] => [{ kind: "unsupported", what }];

/** One compute step. The sources follow `destinations` operands. */
export const computes =
  (run: (operands: Operands) => void, destinations = 1): Lifter =>
  (instruction, context) => [
    { kind: "compute", run: (wave) => run(new Operands(wave, instruction, context, destinations)) },
  ];

/** Hands `define` the operation's formula under the instruction's clamp modifier and the wave's rounding mode. */
export function withFormula(
  { result, formula, clamped }: Operation,
  define: (apply: (sources: Value[], operands: Operands) => Value) => Lifter,
): Lifter {
  return (instruction, context) => {
    const chosen = instruction.modifiers.clamp && !isFloat(result) ? clamped : formula;
    if (!chosen) return unsupported(`${instruction.mnemonic} with clamp`);
    const rounding = isFloat(result) ? roundingOf(context, result) : "nearest";
    return define((sources, operands) => chosen(sources, rounding, operands))(instruction, context);
  };
}

export function liftOperation(definition: Operation): Lifter {
  const { result, sources, accumulates, keepsOtherHalf } = definition;
  return withFormula(definition, (apply) =>
    computes((operands) => {
      const values = sources.map((format, source) =>
        accumulates && source === sources.length - 1 ? operands.readDestination(format) : operands.read(source, format),
      );
      operands.write(result, apply(values, operands), keepsOtherHalf);
    }),
  );
}

export function registerOf(operand: Operand): number {
  if (!("index" in operand)) throw new TypeError(`expected a register, not ${operand.kind}`);
  return operand.index;
}

export function immediateOf(operand: Operand): number {
  if (!("value" in operand)) throw new TypeError(`expected a constant, not ${operand.kind}`);
  return operand.value;
}
