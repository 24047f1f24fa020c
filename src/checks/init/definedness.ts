// Derives, from the expression for a value, those for its unwritten bits and for their origin. The rules look at values
// too: a written 0 decides an AND, and a written bit that differs decides a comparison.

import { bool, constant, i32, pack, type Value, type ValueType } from "../../isa/value.ts";
import type { Graph } from "../../jit/graph.ts";
import type { ValueShadow } from "../../jit/hooks.ts";
import { COMPUTED } from "../../jit/layout.ts";
import { leaf, type Node, ORIGINS, reachable, UNWRITTEN } from "../../jit/node.ts";

const SHADOW_TYPE: Record<ValueType, ValueType> = { bool: "bool", i32: "i32", f32: "i32", i64: "i64", f64: "i64" };

const any = (unwritten: Value): Value => (unwritten.type === "bool" ? unwritten : unwritten.ne(0));
const spread = (condition: Value, type: ValueType): Value =>
  type === "bool" ? condition : condition.select(constant(type, -1), 0);

/** An integer whose unwritten bits may be anything. */
class Partly {
  readonly value: Value;

  constructor(
    value: Value,
    readonly unwritten: Value,
  ) {
    this.value = value.as(unwritten.type);
  }

  get least(): Value {
    return this.value.and(this.unwritten.not());
  }

  get most(): Value {
    return this.value.or(this.unwritten);
  }

  /** Signed order as unsigned order. */
  get biased(): Partly {
    return new Partly(this.value.xor(this.value.type === "i64" ? 1n << 63n : 1 << 31), this.unwritten);
  }
}

const undecided = (test: "ltU" | "leU", a: Partly, b: Partly): Value =>
  a.least[test](b.most).xor(a.most[test](b.least));

const choice = (condition: Partly, a: Partly, b: Partly): Value =>
  condition.unwritten.select(
    a.unwritten.or(b.unwritten).or(a.value.xor(b.value)),
    condition.value.select(a.unwritten, b.unwritten),
  );

/** Nothing where any unwritten bit spoils the whole result. */
function unwrittenBits({ operator, type, args }: Node, [a, b, c]: Partly[]): Value | undefined {
  switch (operator) {
    case "select":
      return choice(a, b, c);
    case "bitcast":
    case "not":
    case "abs":
      return a.unwritten;
    case "low":
    case "high":
      return a.unwritten[operator]();
    case "pack":
      return pack(a.unwritten, b.unwritten);
  }
  if (args[0].type === "f32" || args[0].type === "f64") return operator === "neg" ? a.unwritten : undefined;
  const either = () => a.unwritten.or(b.unwritten);
  switch (operator) {
    case "and":
      return either().and(a.most).and(b.most);
    case "or":
      return either().and(a.least.or(b.least).not());
    case "xor":
      return either();
    case "shl":
    case "shrU":
    case "shrS":
      return a.unwritten[operator](b.value).or(spread(any(b.unwritten.and(type === "i64" ? 63 : 31)), type));
    case "add":
      return either().or(a.least.add(b.least).xor(a.most.add(b.most)));
    case "sub":
      return either().or(a.least.sub(b.most).xor(a.most.sub(b.least)));
    case "mul":
      return a.most.eq(0).or(b.most.eq(0)).select(0, either().or(either().neg()));
    case "eq":
      return any(either()).and(a.value.xor(b.value).and(either().not()).eq(0));
    case "ltU":
    case "leU":
      return undecided(operator, a, b);
    case "ltS":
      return undecided("ltU", a.biased, b.biased);
    case "leS":
      return undecided("leU", a.biased, b.biased);
    case "minU":
    case "maxU":
    case "minS":
    case "maxS": {
      const [x, y] = operator.endsWith("S") ? [a.biased, b.biased] : [a, b];
      const less = new Partly(x.value.leU(y.value), undecided("leU", x, y));
      return operator.startsWith("min") ? choice(less, a, b) : choice(less, b, a);
    }
    default:
      return undefined;
  }
}

/** Whether unwritten bits were only carried along, as padding and unwritten fields are by code that is right. */
function onlyMoves({ operator, type }: Node, [a, b]: Partly[], result: Value): Value {
  switch (operator) {
    case "bitcast":
    case "low":
    case "high":
    case "pack":
    case "and":
    case "or":
      return bool(true);
    case "select":
      return a.unwritten.not();
    case "shl":
    case "shrU":
    case "shrS":
      // Shifting a wholly unwritten word by part of a byte is how compilers multiply and divide it.
      return b.value.and(7).eq(0).or(a.unwritten.ne(-1));
    case "add":
    case "sub":
    case "xor": {
      if (type !== "i32" && type !== "i64") return bool(false);
      // One field of a word changes while an unwritten one beside it does not.
      const touched = a.unwritten.and(b.most).or(b.unwritten.and(a.most));
      return touched
        .eq(0)
        .and(result.eq(a.unwritten.or(b.unwritten)))
        .and(result.ne(-1));
    }
    default:
      return bool(false);
  }
}

class Definedness {
  private readonly shadows = new Map<Node, ValueShadow>();

  constructor(private readonly graph: Graph) {}

  of(root: Node): ValueShadow {
    const needed = (node: Node) =>
      this.shadows.has(node) ? [] : node.operator === "usually" ? [node.args[2]] : node.args;
    for (const node of reachable([root], needed)) {
      if (!this.shadows.has(node)) this.shadows.set(node, this.derive(node));
    }
    return this.known(root);
  }

  private known(node: Node): ValueShadow {
    return this.shadows.get(node) as ValueShadow;
  }

  private shadow(unwritten: Value, origin: Value): ValueShadow {
    return { unwritten: this.graph.add(unwritten), origin: this.graph.add(origin) };
  }

  private derive(node: Node): ValueShadow {
    const type = SHADOW_TYPE[node.type];
    if (node.operator === "usually") return this.known(node.args[2]);
    if (node.operator === "leaf") return this.ofLeaf(node);
    const inputs = node.args.map((arg) => this.known(arg));
    if (inputs.every(({ origin }) => origin.bits === 0)) return this.shadow(constant(type, 0), i32(0));

    const origins = inputs.map(({ origin }): Value => origin);
    const merged = origins.reduce((x, y) => x.maxU(y));
    const args = node.args.map((arg, index) => new Partly(arg, inputs[index].unwritten));
    const unwritten = unwrittenBits(node, args);
    if (!unwritten) return this.shadow(spread(merged.ne(0), type), merged.ne(0).select(merged.or(COMPUTED), 0));
    const origin =
      node.operator === "select"
        ? args[0].unwritten.select(merged, node.args[0].select(origins[1], origins[2]))
        : merged;
    const marked = origin.or(onlyMoves(node, args, unwritten).select(0, COMPUTED));
    return this.shadow(unwritten, any(unwritten).select(marked, 0));
  }

  private ofLeaf(node: Node): ValueShadow {
    const { kind, index } = node.leaf;
    const input = node.args.length > 0 ? this.known(node.args[0]) : undefined;
    if (kind === "sgpr" || kind === "vgpr" || kind === "lane") {
      const [unwritten, origin] = ([UNWRITTEN, ORIGINS] as const).map((plane) =>
        leaf(kind, "i32", [...node.args], index, plane),
      );
      if (!input) return this.shadow(unwritten, origin);
      const lost = any(input.unwritten);
      return this.shadow(lost.select(-1, unwritten), lost.select(input.origin.or(COMPUTED), origin));
    }
    if (input && kind === "laneBit") {
      const unwritten = leaf("laneBit", "bool", [input.unwritten]);
      return this.shadow(unwritten, unwritten.select(input.origin, 0));
    }
    if (input && kind === "ballot") {
      return this.shadow(leaf("ballot", "i64", [input.unwritten]), leaf("maximum", "i32", [input.origin]));
    }
    return this.shadow(constant(node.type, 0), i32(0));
  }
}

export function deriveDefinedness(graph: Graph): (value: Node) => ValueShadow {
  const definedness = new Definedness(graph);
  return (value) => definedness.of(value);
}
