import { type Operator, Value, type ValueType } from "../isa/value.ts";

/** Registers have three planes: their values, their unwritten bits, and the origins of those. */
export type Plane = 0 | 1 | 2;
export const VALUES = 0;
export const UNWRITTEN = 1;
export const ORIGINS = 2;

/** What a "leaf" stands for. Some have one argument. */
export type LeafKind =
  /** Register `index` as the run found it; with an argument, the register that many places further. */
  | "sgpr"
  | "vgpr"
  /** The lane that the argument names, of vector register `index`. */
  | "lane"
  /** Each lane's bit of an i64. */
  | "laneBit"
  /** The i64 mask of the active lanes where a bool holds, and the unsigned maximum of an i32 over the active lanes. */
  | "ballot"
  | "maximum"
  /** Its argument, which has been checked for unwritten bits and so has none. */
  | "checked"
  /** Register `index`, which is kept as rows. Its four elements, and those of all made of it, stand for rows. */
  | "rows"
  /** The i64 mask whose sixteen bits for each row are that row's element of an i32. */
  | "rowBits"
  /** For each lane: its row's element of the staged vector `index`, and `index` times its place in its row. */
  | "staged"
  | "ramp"
  | "laneId"
  | "codeBase"
  | "clock"
  | "computeUnit"
  | "waveInGroup";

export interface Leaf {
  kind: LeafKind;
  index: number;
  plane: Plane;
}

export const leaf = (kind: LeafKind, type: ValueType, args: Value[] = [], index = 0, plane: Plane = VALUES): Value =>
  new Value("leaf", type, args, { kind, index, plane } satisfies Leaf);

const VARYING_LEAVES = new Set<LeafKind>(["vgpr", "laneId", "laneBit", "rows", "staged", "ramp"]);

/** A value in its simplest form. Equal values of one graph are the same node, and arguments have lower ids. */
export class Node extends Value {
  declare readonly args: readonly Node[];
  readonly kind: LeafKind | undefined;
  /** It has a value for each lane. */
  readonly varying: boolean;
  /** It is known only after the run's loop over the lanes. */
  readonly late: boolean;
  /** The last walk of `reachable` that came here. */
  walk = 0;

  constructor(
    readonly id: number,
    operator: Operator,
    type: ValueType,
    args: readonly Node[],
    detail: unknown,
  ) {
    super(operator, type, args, detail);
    const kind = operator === "leaf" ? (detail as Leaf).kind : undefined;
    const reduces = kind === "ballot" || kind === "maximum";
    this.kind = kind;
    this.varying = kind !== undefined && VARYING_LEAVES.has(kind);
    this.late = reduces;
    for (let index = 0; index < args.length; index++) {
      this.varying ||= args[index].varying && !reduces && kind !== "rowBits";
      this.late ||= args[index].late;
    }
  }

  get leaf(): Leaf {
    return this.detail as Leaf;
  }

  /** The bits of a constant of up to 32 bits. Wider constants are packed pairs. */
  get bits(): number | undefined {
    return this.operator === "const" ? (this.detail as number) : undefined;
  }
}

/** The arguments that are worked out whatever the values. */
export const eagerArguments = (node: Node): readonly Node[] =>
  node.operator === "usually" ? node.args.slice(0, 2) : node.args;

let walks = 0;
const byId = (a: Node, b: Node): number => a.id - b.id;

/** The nodes that `roots` need, arguments first. `follow` gives the arguments to look at. */
export function reachable(roots: readonly Node[], follow = (node: Node): readonly Node[] => node.args): Node[] {
  const walk = ++walks;
  const found: Node[] = [];
  for (let nodes = roots, next = 0; ; nodes = follow(found[next++])) {
    for (let index = 0; index < nodes.length; index++) {
      if (nodes[index].walk !== walk) found.push(nodes[index]);
      nodes[index].walk = walk;
    }
    if (next === found.length) return found.sort(byId);
  }
}
