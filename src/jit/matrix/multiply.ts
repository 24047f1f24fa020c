// A product's arithmetic. The inputs are first converted and laid out by position and then by line. Each tile of the
// result then takes one loop, whose sums stay in the processor's registers.
import { type Matrix, type Product, SCALE_BLOCK } from "../../isa/matrix/product.ts";
import { insertField } from "../../isa/semantics/bits.ts";
import type { Value } from "../../isa/value.ts";
import { brIf, type Code, I64, loop, V128 } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { f64x2, i64, v128 } from "../../wasm/ops.ts";
import { FIXED, VGPR_BYTES } from "../layout.ts";
import { dealingOf, forEachRow, QuadCode, type Routine, range, registersOf, type Tiling, tilingOf } from "./quads.ts";

/** With up to this many elements a lane, an input is converted without a loop. */
const FEW_ELEMENTS = 1;

export class Multiplier {
  private readonly lines: number;
  private readonly elementBytes: number;
  /** The distance between the positions of a converted input. */
  private readonly stride: number;
  private readonly converted = new Map<Matrix, number>();
  private free: number = FIXED.snapshots;

  /** `addressOf` gives the i64 address of a matrix's first register, and `result` is D's. */
  constructor(
    private readonly routine: Routine,
    private readonly product: Product,
    private readonly addressOf: (matrix: Matrix) => Code,
    private readonly result: Code,
  ) {
    this.lines = product.shape.blocks * product.shape.m;
    this.elementBytes = product.type === "f64" ? 8 : 4;
    this.stride = this.lines * this.elementBytes;
  }

  emit(): Code {
    const { a, b, c, indices, scales, shape } = this.product;
    const { tiles, cells } = tilingOf(c, shape, Math.min(shape.m, 32 / this.elementBytes));
    const rows = tiles.map(({ offset, row, column }) => [offset, row * this.elementBytes, column * this.elementBytes]);
    return [
      [a, b, ...(scales ?? [])].map((input) => this.convert(input, this.elementBytes)),
      indices ? this.convert(indices, 4) : [],
      scales ? [this.scale(a, scales[0]), this.scale(b, scales[1])] : [],
      forEachRow(this.routine, rows, ([offset, row, column]) => this.tile(cells, offset, row, column)),
    ];
  }

  private convert(input: Matrix, bytes: number): Code {
    const start = this.free;
    this.converted.set(input, start);
    this.free += input.length * this.lines * bytes;
    const { quads, elements } = dealingOf(input, this.product.shape);
    const rows = quads.map(({ offset, line, position }) => [offset, start + (position * this.lines + line) * bytes]);
    const convertQuad = ([from, to]: Code[]): Code => {
      const code = new QuadCode(this.routine);
      const words = code.words(i64.add(this.addressOf(input), from));
      for (const { element, position } of elements)
        code.store(to, position * this.lines * bytes, input.value(words, element));
      return code.statements;
    };
    if (elements.length > FEW_ELEMENTS) return forEachRow(this.routine, rows, convertQuad);
    return rows.map((row) => convertQuad(row.map(i64.const)));
  }

  private startOf(input: Matrix): number {
    return this.converted.get(input) as number;
  }

  private scale(input: Matrix, factors: Matrix): Code {
    const { stride } = this;
    const rows = range(factors.length).flatMap((group) =>
      range(stride, 16).map((at) => [
        this.startOf(input) + group * SCALE_BLOCK * stride + at,
        this.startOf(factors) + group * stride + at,
      ]),
    );
    return forEachRow(this.routine, rows, ([values, factor]) =>
      range(SCALE_BLOCK * stride, stride).map((at) =>
        v128.store(values, at, f64x2.mul(v128.load(values, at), v128.load(factor))),
      ),
    );
  }

  private tile(cells: Tiling["cells"], offset: Code, row: Code, column: Code): Code {
    const { product, routine, stride } = this;
    const sums = cells.map(() => range(this.elementBytes, 4).map(() => routine.fn.local(V128)));
    const addendOf = (code: QuadCode, cell: Tiling["cells"][number]) => () =>
      product.c.value(code.words(i64.add(this.addressOf(product.c), offset), cell.offset), cell.element);

    const first = new QuadCode(routine);
    for (const [at, cell] of cells.entries()) assign(first, sums[at], product.start(addendOf(first, cell)));
    const last = new QuadCode(routine);
    const results = cells.map((cell, at) => product.finish(this.read(last, sums[at]), addendOf(last, cell)));
    this.store(last, cells, results, i64.add(this.result, offset));

    const along = routine.fn.local(I64);
    return [
      first.statements,
      along.set(i64.const(0)),
      loop((again) => [
        this.addTerms(cells, sums, along.get, row, column),
        brIf(again, i64.ne(along.tee(i64.add(along.get, i64.const(stride))), i64.const(product.a.length * stride))),
      ]),
      last.statements,
    ];
  }

  private read(code: QuadCode, sum: Local[]): Value {
    return code.input(
      this.product.type,
      sum.map((local) => local.get),
    );
  }

  /** For the position that is `along` bytes into A. */
  private addTerms(cells: Tiling["cells"], sums: Local[][], along: Code, firstRow: Code, firstColumn: Code): Code {
    const { product, elementBytes } = this;
    const { type, a, b } = product;
    const code = new QuadCode(this.routine);
    const inA = i64.add(along, firstRow);
    const splat = type === "f64" ? v128.load64Splat : v128.load32Splat;
    const rows = range(4).map((row) => {
      const [vector] = code.lanes(code.input("i32", [splat(inA, this.startOf(a) + row * elementBytes)]));
      return code.input(type, type === "f64" ? [vector, vector] : [vector]);
    });
    const columns = new Map<string, Value>();
    for (const [at, { row, column }] of cells.entries()) {
      const key = `${product.indices ? row : 0} ${column}`;
      const inB = i64.add(this.alongB(along, inA, row), firstColumn);
      const vectors = range(4 * elementBytes, 16).map((half) =>
        v128.load(inB, this.startOf(b) + column * elementBytes + half),
      );
      const [x, y, sum] = [rows[row], columns.get(key) ?? code.input(type, vectors), this.read(code, sums[at])];
      columns.set(key, y);
      const splits = product.hasExactTerms && !this.routine.environment.fusedMultiplyAdd;
      assign(code, sums[at], splits ? x.mul(y).add(sum) : x.fma(y, sum));
    }
    return code.statements;
  }

  /** Each two elements of a sparse A choose among four of B. */
  private alongB(along: Code, inA: Code, row: number): Code {
    const { indices } = this.product;
    if (!indices) return along;
    const index = i64.load32U(i64.shrU(inA, i64.const(this.elementBytes / 8)), this.startOf(indices) + 4 * row);
    const group = i64.shl(i64.and(along, i64.const(-2 * this.stride)), i64.const(1));
    return i64.add(group, i64.mul(index, i64.const(this.stride)));
  }

  private store(code: QuadCode, cells: Tiling["cells"], results: Value[], address: Code): void {
    const { bits } = this.product.c;
    const words = new Map<number, Value>();
    for (const [at, { offset, element }] of cells.entries()) {
      const [low, high] = registersOf(element, bits).map((register) => offset + register * VGPR_BYTES);
      const result = results[at];
      if (bits === 64) words.set(low, result.low()).set(high, result.high());
      else if (bits === 32) words.set(low, result);
      else words.set(low, insertField(words.get(low) ?? code.words(address, low)(0), result, 16 * (element & 1), 16));
    }
    for (const [offset, word] of words) code.store(address, offset, word);
  }
}

function assign(code: QuadCode, locals: Local[], value: Value): void {
  const sets = code.lanes(value).map((vector, half) => locals[half].set(vector));
  code.statements.push(sets);
}
