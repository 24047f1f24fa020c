// A product's effect on unwritten bits. A result depends on its row of A, its column of B and its element of C, so
// unwritten padding rows harm no others.
import type { Matrix, Product } from "../../isa/matrix/product.ts";
import type { Value } from "../../isa/value.ts";
import type { Code } from "../../wasm/code.ts";
import { i64, v128 } from "../../wasm/ops.ts";
import { COMPUTED, FIXED, VGPR_BYTES } from "../layout.ts";
import { dealingOf, forEachRow, QuadCode, type Routine, range, registersOf, tilingOf } from "./quads.ts";

/** The largest origin in each line of A, and of B. */
const ROWS = FIXED.snapshots;
const COLUMNS = ROWS + VGPR_BYTES;

/** The i64 addresses are those of first registers: the inputs' origins, then D's origins and its unwritten bits. */
export function spreadOrigins(
  routine: Routine,
  { shape, a, b, c, indices, scales }: Product,
  addressOf: (matrix: Matrix) => Code,
  [origins, unwritten]: Code[],
): Code {
  const gather = (lines: number, input: Matrix | undefined): Code => {
    if (input?.register === undefined) return [];
    const { quads, elements } = dealingOf(input, shape);
    const registers = [...new Set(elements.flatMap(({ element }) => registersOf(element, input.bits)))];
    const rows = quads.map(({ offset, line }) => [offset, lines + 4 * line]);
    return forEachRow(routine, rows, ([from, to]) => {
      const code = new QuadCode(routine);
      const words = registers.map(code.words(i64.add(addressOf(input), from)));
      code.store(to, 0, largest([code.words(to)(0), ...words]));
      return code.statements;
    });
  };

  const { tiles, cells } = tilingOf(c, shape, 4);
  const spreadTile = ([tile, row, column]: Code[]): Code => {
    const code = new QuadCode(routine);
    const words = new Map<number, Value[]>();
    const ofColumns = code.words(column)(0);
    for (const cell of cells) {
      const registers = registersOf(cell.element, c.bits);
      const addends =
        c.register === undefined ? [] : registers.map(code.words(i64.add(addressOf(c), tile), cell.offset));
      const sources = [code.input("i32", [v128.load32Splat(row, 4 * cell.row)]), ofColumns, ...addends];
      for (const offset of registers.map((register) => cell.offset + register * VGPR_BYTES))
        words.set(offset, [...(words.get(offset) ?? []), ...sources]);
    }
    for (const [offset, sources] of words) {
      const origin = largest(sources);
      code.store(i64.add(origins, tile), offset, origin.ne(0).select(origin.or(COMPUTED), 0));
      code.store(i64.add(unwritten, tile), offset, origin.ne(0).select(-1, 0));
    }
    return code.statements;
  };

  const rows = tiles.map(({ offset, row, column }) => [offset, ROWS + 4 * row, COLUMNS + 4 * column]);
  return [
    range(4 * shape.blocks * shape.m, 16).map((at) => [ROWS, COLUMNS].map((to) => v128.store(to, at, v128.const(0)))),
    [a, indices, scales?.[0]].map((input) => gather(ROWS, input)),
    [b, scales?.[1]].map((input) => gather(COLUMNS, input)),
    forEachRow(routine, rows, spreadTile),
  ];
}

const largest = (origins: Value[]): Value => origins.reduce((x, y) => x.maxU(y));
