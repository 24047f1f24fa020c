// The fields of the MODE register.
import type { LiftContext } from "../step.ts";
import type { FloatFormat } from "./floats.ts";

export type Rounding = "nearest" | "up" | "down" | "zero";
export const ROUNDINGS: readonly Rounding[] = ["nearest", "up", "down", "zero"];

export const ROUNDING_FIELD = 0;
export const DENORMAL_FIELD = 4;
/** Four bits that say whether M0 indexes source 0, 1, 2 and the destination. The hardware keeps them in M0. */
export const INDEXING_FIELD = 28;

/** Each field has two bits for f32, then two that f16 and f64 share. */
const setting = (mode: number, start: number, format: FloatFormat): number =>
  (mode >> (format === "f32" ? start : start + 2)) & 3;

export const roundingOf = ({ mode }: LiftContext, format: FloatFormat): Rounding =>
  ROUNDINGS[setting(mode, ROUNDING_FIELD, format)];
export const flushesInputs = ({ mode }: LiftContext, format: FloatFormat): boolean =>
  (setting(mode, DENORMAL_FIELD, format) & 1) === 0;
export const flushesResults = ({ mode }: LiftContext, format: FloatFormat): boolean =>
  (setting(mode, DENORMAL_FIELD, format) & 2) === 0;

export const clampsNaNToZero = ({ mode, target }: LiftContext): boolean =>
  target.generation >= 12 || (mode & 0x100) !== 0;

export const honoursOutputModifier = (context: LiftContext, format: FloatFormat): boolean =>
  context.target.generation >= 11 || ((context.mode & 0x200) === 0 && flushesResults(context, format));

/** FP16_OVFL: a result too large for a format of 16 bits or fewer becomes the largest finite one. */
export const saturatesOverflow = ({ mode }: LiftContext): boolean => (mode & (1 << 23)) !== 0;

/** `position` is a source's number, or 3 for the destination. */
export const isIndexed = ({ mode }: LiftContext, position: number): boolean =>
  ((mode >>> (INDEXING_FIELD + position)) & 1) !== 0;
