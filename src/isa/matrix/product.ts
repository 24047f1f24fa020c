// D = A * B + C over a whole wave's registers, for any layout and element type. `jit/matrix/` compiles it.
import type { Value } from "../value.ts";

/** Each of `blocks` products is (m by k) times (k by m). */
export interface Shape {
  m: number;
  k: number;
  blocks: number;
}

/**
 * A `line` is a row of A, C or D, or a column of B. `position` counts the line's stored elements, of which a sparse A
 * has half. Four neighbouring lines of an input, and four neighbouring columns of C and D, lie in neighbouring lanes.
 */
export type Layout = (block: number, line: number, position: number) => [lane: number, element: number];

/** A lane's words of one matrix, counted from its first register. */
export type Words = (register: number) => Value;

export interface Matrix {
  /** Absent for a constant. */
  register?: number;
  /** The width of an element, and how many a line has. */
  bits: number;
  length: number;
  layout: Layout;
  /** The lane that stands in for one of the layout's. */
  actualLane?(lane: number): number;
  /** One of a lane's elements, as the type that sums are kept in. */
  value(words: Words, element: number): Value;
}

export interface Product {
  /** The same for all products that differ only in their registers. */
  form: string;
  shape: Shape;
  /** The type of sums. */
  type: "f32" | "f64";
  /** The type holds every product of two elements, so a multiply-add need not be fused. */
  hasExactTerms: boolean;
  a: Matrix;
  b: Matrix;
  /** D has the same layout. */
  c: Matrix;
  d: number;
  /** For a sparse A: each stored element's position in its group of four, as an i32. */
  indices?: Matrix;
  /** Factors, one for each `SCALE_BLOCK` elements of a row of A and of a column of B. */
  scales?: [Matrix, Matrix];
  /** What a sum starts from, and the bits of its result. Each may ask for C's element. */
  start(addend: () => Value): Value;
  finish(sum: Value, addend: () => Value): Value;
}

export const SCALE_BLOCK = 32;
