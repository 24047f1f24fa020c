import { i32, pack, type Value } from "../isa/value.ts";
import { type Leaf, Node } from "./node.ts";
import { simplify } from "./simplify.ts";
import { splitWide } from "./wide.ts";

const COMMUTATIVE = new Set(["add", "mul", "and", "or", "xor", "eq", "ne", "minS", "minU", "maxS", "maxU"]);

/** Constants go last, then uniform values, so that rules look in one place. */
const rank = (node: Node): number => (node.operator === "const" ? 2 : node.varying ? 0 : 1);

/** Turns expressions into shared, simplified nodes. */
export class Graph {
  private readonly byKey = new Map<string, Node>();
  private readonly byValue = new Map<Value, Node>();
  private readonly objectIds = new Map<unknown, number>();
  size = 0;

  add(value: Value): Node {
    if (value instanceof Node) return value;
    if (value.operator === "const") return this.constant(value);
    let node = this.byValue.get(value);
    if (!node) {
      node = this.intern(
        value,
        value.args.map((arg) => this.add(arg)),
      );
      this.byValue.set(value, node);
    }
    return node;
  }

  /** Frees what only adding needs. Later additions are still right, but share nothing with earlier ones. */
  forget(): void {
    this.byKey.clear();
    this.byValue.clear();
  }

  private constant(value: Value): Node {
    const bits = value.detail as number | bigint;
    if (typeof bits === "number") return this.intern(value, []);
    return this.add(pack(i32(Number(BigInt.asIntN(32, bits))), i32(Number(bits >> 32n))).as(value.type));
  }

  private intern({ operator, type, detail }: Value, args: Node[]): Node {
    if (COMMUTATIVE.has(operator) && rank(args[0]) > rank(args[1])) args.reverse();
    let key = operator + type;
    for (const arg of args) key += `,${arg.id}`;
    if (detail !== undefined) key += `:${this.detailKey(operator, detail)}`;
    let node = this.byKey.get(key);
    if (!node) {
      node = new Node(this.size++, operator, type, args, detail);
      const simpler = simplify(node) ?? splitWide(node);
      if (simpler) node = this.add(simpler);
      this.byKey.set(key, node);
    }
    return node;
  }

  private detailKey(operator: string, detail: unknown): string | number {
    if (operator === "const") return detail as number;
    if (operator === "leaf") {
      const { kind, index, plane } = detail as Leaf;
      return kind + (4 * index + plane);
    }
    if (!this.objectIds.has(detail)) this.objectIds.set(detail, this.objectIds.size);
    return this.objectIds.get(detail) as number;
  }
}
