// A quad is four neighbouring lanes of a register: one vector. These are the tools for working on a matrix by quads.
import type { Matrix, Shape, Words } from "../../isa/matrix/product.ts";
import type { Value, ValueType } from "../../isa/value.ts";
import { brIf, type Code, I64, loop, unreachable } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { i64, v128 } from "../../wasm/ops.ts";
import type { Environment } from "../environment.ts";
import { Graph } from "../graph.ts";
import { VGPR_BYTES } from "../layout.ts";
import { leaf } from "../node.ts";
import { Scope } from "../scope.ts";
import type { Lanes } from "../vector-ops.ts";

export interface Routine {
  fn: FunctionBuilder;
  environment: Environment;
}

export const range = (count: number, step = 1): number[] => Array.from({ length: count / step }, (_, at) => at * step);

/** Straight code for expressions on one quad. */
export class QuadCode {
  private readonly graph = new Graph();
  private readonly scope: Scope;

  constructor({ fn, environment }: Routine) {
    this.scope = new Scope({ fn, environment, temporary: (type) => fn.local(type), leaf: () => unreachable });
  }

  get statements(): Code[] {
    return this.scope.statements;
  }

  input(type: ValueType, lanes: Lanes): Value {
    const node = this.graph.add(leaf("staged", type, [], this.graph.size));
    this.scope.defineLanes(node, lanes);
    return node;
  }

  /** The registers from the i64 `address` plus `offset` on, each loaded when it is first asked for. */
  words(address: Code, offset = 0): Words {
    const loaded: Value[] = [];
    return (register) => {
      loaded[register] ??= this.input("i32", [v128.load(address, offset + register * VGPR_BYTES)]);
      return loaded[register];
    };
  }

  lanes(value: Value): Lanes {
    const node = this.graph.add(value);
    this.scope.evaluate([node]);
    return this.scope.kept(node);
  }

  store(address: Code, offset: number, value: Value): void {
    const stores = this.lanes(value).map((vector, half) => v128.store(address, offset + 16 * half, vector));
    this.statements.push(stores);
  }
}

/** Runs `body` for each row of a table, whose numbers it gets as i64 values. */
export function forEachRow({ fn, environment }: Routine, rows: number[][], body: (row: Code[]) => Code): Code {
  const [cursor, cells] = [fn.local(I64), rows[0].map(() => fn.local(I64))];
  const table = environment.constant(rows.flat());
  const rowBytes = 4 * cells.length;
  return [
    cursor.set(i64.const(table)),
    loop((again) => [
      cells.map((cell, at) => cell.set(i64.load32U(cursor.get, 4 * at))),
      body(cells.map((cell) => cell.get)),
      brIf(
        again,
        i64.ne(cursor.tee(i64.add(cursor.get, i64.const(rowBytes))), i64.const(table + rows.length * rowBytes)),
      ),
    ]),
  ];
}

/** How an input is spread over quads. Lines are counted through all blocks. */
export interface Dealing {
  /** `offset` is the quad's place in a register, in bytes. */
  quads: { offset: number; line: number; position: number }[];
  /** What each quad holds. These positions count from the quad's own. */
  elements: { element: number; position: number }[];
}

export function dealingOf({ layout, length, actualLane }: Matrix, { m, blocks }: Shape): Dealing {
  const places = range(length).map((position) => layout(0, 0, position));
  const [firstLane, firstElement] = places[0];
  const starts = range(length).filter((position) => places[position][1] === firstElement);
  return {
    quads: range(blocks * m, 4).flatMap((line) =>
      starts.map((position) => {
        const [lane] = layout(Math.floor(line / m), line % m, position);
        return { offset: 4 * (actualLane?.(lane) ?? lane), line, position };
      }),
    ),
    elements: places.flatMap(([lane, element], position) => (lane === firstLane ? [{ element, position }] : [])),
  };
}

/** The registers, counted from a matrix's first, that an element touches. */
export const registersOf = (element: number, bits: number): number[] => [
  ...new Set([(element * bits) >> 5, (element * bits + bits - 1) >> 5]),
];

/** C and D are worked on in tiles of four rows. */
export interface Tiling {
  /** `offset` is where the tile starts, in bytes from the first register. Rows and columns count through all blocks. */
  tiles: { offset: number; row: number; column: number }[];
  /** A tile's quads, all counted from its start. */
  cells: { offset: number; element: number; row: number; column: number }[];
}

export function tilingOf({ layout, bits }: Matrix, { m, blocks }: Shape, columns: number): Tiling {
  const tiles = range(blocks * m, 4).flatMap((row) =>
    range(m, columns).map((column) => {
      const [lane, element] = layout(Math.floor(row / m), row % m, column);
      const offset = 4 * lane + VGPR_BYTES * registersOf(element, bits)[0];
      return { offset, row, column: row - (row % m) + column };
    }),
  );
  const cells = range(4).flatMap((row) =>
    range(columns, 4).map((column) => {
      const [lane, element] = layout(0, row, column);
      return { offset: 4 * lane, element, row, column };
    }),
  );
  return { tiles, cells };
}
