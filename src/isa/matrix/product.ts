// D = A * B + C over a whole wave's registers, for any layout and element type.
import type { RegisterRange, WholeWaveStep } from "../step.ts";
import { type Element, F32, type ResultElement } from "./elements.ts";
import type { Place, Shape } from "./layouts.ts";

const LANES = 64;

/** A matrix in registers: where its elements lie, by block, then row (for B, column), then the other index. */
export interface Stored<Type extends Element = Element> {
  registers: RegisterRange;
  type: Type;
  /** Made by `placesOf`. */
  places: Int32Array;
}

export interface Product {
  shape: Shape;
  a: Stored;
  b: Stored;
  c: Stored | number;
  d: Stored<ResultElement>;
  /** For a sparse A: each stored element's position in its group of four. */
  indices?: Stored;
  /** Exponents, one for each 32 elements of a row of A and of a column of B. */
  scales?: [Stored | number, Stored | number];
  /** For each of A and B, the factors of its even and odd stored elements. */
  signs: [a: [number, number], b: [number, number]];
  adjustC(value: number): number;
}

export const SCALE_BLOCK = 32;

/** Each element's word, counted from the first register's first lane, times 32, plus its first bit. */
export function placesOf(
  [blocks, lines, length]: [number, number, number],
  bits: number,
  layout: (block: number, line: number, position: number) => Place,
): Int32Array {
  return Int32Array.from({ length: blocks * lines * length }, (_, at) => {
    const line = Math.floor(at / length);
    const [lane, element] = layout(Math.floor(line / lines), line % lines, at % length);
    const bit = element * bits;
    return ((bit >> 5) * LANES + lane) * 32 + (bit & 31);
  });
}

// Large enough for any instruction. Steps never nest, so one set serves all.
const MOST_ELEMENTS = 4096;
let scratch: Float64Array[] | undefined;

function gather(into: Float64Array, vgprs: Int32Array, source: Stored | number): void {
  if (typeof source === "number") {
    into.fill(source);
    return;
  }
  const { places, type } = source;
  const base = source.registers.first * LANES;
  const spills = 32 % type.bits !== 0;
  for (let at = 0; at < places.length; at++) {
    const word = base + (places[at] >> 5);
    into[at] = type.read(vgprs[word], spills ? vgprs[word + LANES] : 0, places[at] & 31);
  }
}

function applySigns(values: Float64Array, count: number, signs: [number, number]): void {
  if (signs[0] < 0 || signs[1] < 0) for (let at = 0; at < count; at++) values[at] *= signs[at & 1];
}

function applyScales(values: Float64Array, count: number, exponents: Float64Array): void {
  for (let start = 0; start < count; start += SCALE_BLOCK) {
    const exponent = exponents[start / SCALE_BLOCK];
    const factor = exponent === 255 ? Number.NaN : 2 ** (exponent - 127);
    for (let at = start; at < start + SCALE_BLOCK; at++) values[at] *= factor;
  }
}

function multiply(product: Product, vgprs: Int32Array): void {
  scratch ??= Array.from({ length: 4 }, () => new Float64Array(MOST_ELEMENTS));
  const [a, b, c, extra] = scratch;
  const { shape, d, indices, scales, signs } = product;
  const { m, k, blocks } = shape;
  for (const [side, values] of [a, b].entries()) {
    const source = side ? product.b : product.a;
    gather(values, vgprs, source);
    applySigns(values, source.places.length, signs[side]);
    if (!scales) continue;
    gather(extra, vgprs, scales[side]);
    applyScales(values, source.places.length, extra);
  }
  gather(c, vgprs, product.c);
  if (indices) gather(extra, vgprs, indices);
  const stored = indices ? k / 2 : k;
  const roundsEachTerm = product.a.type === F32;
  for (let row = 0; row < blocks * m; row++) {
    const left = row * stored;
    for (let column = 0; column < m; column++) {
      const right = (row - (row % m) + column) * k;
      const at = row * m + column;
      let sum = product.adjustC(c[at]);
      if (indices) for (let i = 0; i < stored; i++) sum += a[left + i] * b[right + (i >> 1) * 4 + extra[left + i]];
      else if (roundsEachTerm) for (let i = 0; i < k; i++) sum = Math.fround(sum + a[left + i] * b[right + i]);
      else for (let i = 0; i < k; i++) sum += a[left + i] * b[right + i];
      const word = d.registers.first * LANES + (d.places[at] >> 5);
      d.type.write(vgprs, word, word + LANES, d.places[at] & 31, sum);
    }
  }
}

/** The largest mark in each of `lines` equal parts of the matrices. */
function largestMarks(marks: Uint32Array, lines: number, sources: (Stored | number | undefined)[]): Uint32Array {
  const largest = new Uint32Array(lines);
  for (const source of sources) {
    if (typeof source !== "object") continue;
    const { places, type } = source;
    for (let at = 0; at < places.length; at++) {
      const line = Math.floor((at * lines) / places.length);
      const word = source.registers.first * LANES + (places[at] >> 5);
      const next = (places[at] & 31) + type.bits > 32 ? marks[word + LANES] : 0;
      largest[line] = Math.max(largest[line], marks[word], next);
    }
  }
  return largest;
}

/** A result depends on its row of A, its column of B and its element of C, so unwritten padding rows harm no others. */
function spread({ shape: { m, blocks }, a, b, c, d, indices, scales }: Product, marks: Uint32Array): void {
  const rows = largestMarks(marks, blocks * m, [a, indices, scales?.[0]]);
  const columns = largestMarks(marks, blocks * m, [b, scales?.[1]]);
  const addends = largestMarks(marks, d.places.length, [c]);
  const wordOf = (at: number): number => d.registers.first * LANES + (d.places[at] >> 5);
  for (let at = 0; at < d.places.length; at++) marks[wordOf(at)] = 0;
  for (let at = 0; at < d.places.length; at++) {
    const row = Math.floor(at / m);
    const word = wordOf(at);
    marks[word] = Math.max(marks[word], rows[row], columns[row - (row % m) + (at % m)], addends[at]);
    if (d.type.bits === 64) marks[word + LANES] = marks[word];
  }
}

/** Matrix instructions work on all lanes, whatever EXEC says. */
export function productStep(product: Product): WholeWaveStep {
  const { a, b, c, d, indices, scales = [] } = product;
  // A 16-bit result may share its register with a half that stays.
  const sources = [a, b, c, indices, ...scales, d.type.bits === 16 ? d : undefined];
  return {
    kind: "whole-wave",
    reads: sources.flatMap((source) => (typeof source === "object" ? [source.registers] : [])),
    writes: [d.registers],
    run: (vgprs) => multiply(product, vgprs),
    spread: (marks) => spread(product, marks),
  };
}
