import { i32, pack, type Value } from "../isa/value.ts";
import { type Leaf, Node } from "./node.ts";
import { simplify } from "./simplify.ts";
import { splitWide } from "./wide.ts";

const COMMUTATIVE = new Set(["add", "mul", "fma", "and", "or", "xor", "eq", "ne", "minS", "minU", "maxS", "maxU"]);

/** Constants go last, then uniform values, so that rules look in one place. */
const rank = (node: Node): number => (node.operator === "const" ? 2 : node.varying ? 0 : 1);

/** Float operands of one rank have an order too, so that a product is the same node whichever way it was written. */
function isOutOfOrder({ operator, type }: Value, a: Node, b: Node): boolean {
  const gap = rank(a) - rank(b) || (type === "f32" || type === "f64" ? a.id - b.id : 0);
  return gap > 0 && COMMUTATIVE.has(operator);
}

/** A node as it was asked for, its simplest form, and the next entry with the same hash. */
interface Entry {
  asked: Node;
  simplest: Node;
  next: Entry | undefined;
}

function hashOf({ operator, detail }: Value, args: readonly Node[]): number {
  let hash = operator === "const" ? (detail as number) : operator === "leaf" ? (detail as Leaf).index : 0;
  for (let index = 0; index < args.length; index++) hash = Math.imul(hash + args[index].id + 1, 0x9e3779b1);
  return hash & 0x3fffffff;
}

function isSame(node: Node, { operator, type, detail }: Value, args: readonly Node[]): boolean {
  if (node.operator !== operator || node.type !== type || node.args.length !== args.length) return false;
  for (let index = 0; index < args.length; index++) if (node.args[index] !== args[index]) return false;
  if (operator !== "leaf") return node.detail === detail;
  const { kind, index, plane } = detail as Leaf;
  return node.kind === kind && node.leaf.index === index && node.leaf.plane === plane;
}

/** Turns expressions into shared, simplified nodes. */
export class Graph {
  private readonly entries = new Map<number, Entry>();
  size = 0;

  add(value: Value): Node {
    if (value instanceof Node) return value;
    if (value.graph === this) return value.node as Node;
    const node =
      typeof value.detail === "bigint"
        ? this.wideConstant(value, value.detail)
        : this.intern(
            value,
            value.args.map((arg) => this.add(arg)),
          );
    value.graph = this;
    value.node = node;
    return node;
  }

  private wideConstant({ type }: Value, bits: bigint): Node {
    return this.add(pack(i32(Number(BigInt.asIntN(32, bits))), i32(Number(bits >> 32n))).as(type));
  }

  private intern(value: Value, args: Node[]): Node {
    if (args.length >= 2 && isOutOfOrder(value, args[0], args[1])) [args[0], args[1]] = [args[1], args[0]];
    const hash = hashOf(value, args);
    for (let entry = this.entries.get(hash); entry; entry = entry.next) {
      if (isSame(entry.asked, value, args)) return entry.simplest;
    }
    const asked = new Node(this.size++, value.operator, value.type, args, value.detail);
    const simplest = this.add(simplify(asked) ?? splitWide(asked) ?? asked);
    this.entries.set(hash, { asked, simplest, next: this.entries.get(hash) });
    return simplest;
  }
}
