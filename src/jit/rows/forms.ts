// Finds the values of a run that go up evenly along each row of lanes, as indexes and addresses do. One vector, with
// the value in each row's first lane, stands for all of a wave's lanes. Some rules hold only if a guard does.
import { Value } from "../../isa/value.ts";
import type { Graph } from "../graph.ts";
import { ROW } from "../layout.ts";
import { leaf, type Node } from "../node.ts";

/** Lane `l` of a row holds `first + stride * l`. Only an i32 has a stride other than 0. */
export interface Form {
  /** A uniform value, or one with an element for each row. */
  first: Value;
  stride: number;
}

/** Asks to rely on the i32 `strays` being 0 in every row, for the sake of a node. False if that may not be done. */
type Assume = (node: Node, strays: Value) => boolean;

/** With larger strides, rows often wrap round. */
const LARGEST_STRIDE = 2 ** 20;

export const spanOf = (stride: number): number => stride * (ROW - 1);
export const isPowerOfTwo = (stride: number): boolean =>
  stride > 0 && stride <= LARGEST_STRIDE && (stride & (stride - 1)) === 0;

/** What turns the order of an operator's operands into that of unsigned values. */
export const signBias = ({ operator }: Node): number => (operator.endsWith("S") ? 1 << 31 : 0);

const lastOf = ({ first, stride }: Form): Value => first.add(spanOf(stride));
const isModest = ({ stride }: Form): boolean => Math.abs(stride) <= LARGEST_STRIDE;
export const redone = ({ operator, type, detail }: Node, args: Value[]): Value =>
  new Value(operator, type, args, detail);

/** Whether a row passes from the largest unsigned value to 0, or back. */
function wraps(form: Form): Value {
  const [low, high] = form.stride > 0 ? [form.first, lastOf(form)] : [lastOf(form), form.first];
  return low.leU(high).not();
}

export class Forms {
  private readonly forms = new Map<Node, Form>();

  /** `strideOf` tells of the registers that are kept as rows. */
  constructor(
    private readonly graph: Graph,
    private readonly strideOf: (register: number) => number | undefined,
    private readonly assume: Assume,
  ) {}

  of(node: Node): Form | undefined {
    return node.varying ? this.forms.get(node) : { first: node, stride: 0 };
  }

  /** For a varying node, after its arguments. */
  derive(node: Node): void {
    const form = node.operator === "leaf" ? this.ofLeaf(node) : this.ofOperation(node);
    if (form) this.forms.set(node, { first: this.graph.add(form.first), stride: form.stride | 0 });
  }

  private ofLeaf({ kind, leaf: { index } }: Node): Form | undefined {
    const stride = kind === "vgpr" ? this.strideOf(index) : undefined;
    return stride === undefined ? undefined : { first: leaf("rows", "i32", [], index), stride };
  }

  private ofOperation(node: Node): Form | undefined {
    const forms = node.args.map((arg) => this.of(arg));
    if (!forms.every((form) => form !== undefined)) {
      if (node.operator === "high") return this.highProduct(node);
      return node.operator === "select" ? this.carry(node) : undefined;
    }
    const first = redone(
      node,
      forms.map((form) => form.first),
    );
    const stride = forms.every((form) => form.stride === 0) ? 0 : this.strideAfter(node, forms);
    return stride === undefined ? undefined : { first, stride };
  }

  private strideAfter(node: Node, [a, b, c]: Form[]): number | undefined {
    const bits = node.args[1]?.bits;
    switch (node.operator) {
      case "add":
        return a.stride + b.stride;
      case "sub":
        return a.stride - b.stride;
      case "neg":
      case "not":
        return -a.stride;
      case "mul":
        return bits === undefined ? undefined : Math.imul(a.stride, bits);
      case "shl":
        return bits === undefined ? undefined : a.stride << bits;
      case "select":
        return b.stride === c.stride ? b.stride : undefined;
      case "shrU":
      case "shrS":
        return bits === undefined ? undefined : this.shiftedDown(node, a, 2 ** (bits & 31));
      case "and":
      case "or":
      case "xor":
        return a.stride === 0 ? this.bitwise(node, b, a, undefined) : this.bitwise(node, a, b, bits);
      case "minS":
      case "maxS":
      case "minU":
      case "maxU":
        return a.stride === 0 ? this.clamped(node, b, a) : this.clamped(node, a, b);
      default:
        return undefined;
    }
  }

  /** An index that is held within bounds seldom reaches them. */
  private clamped(node: Node, form: Form, bound: Form): number | undefined {
    if ((bound.first as Node).varying || bound.stride !== 0 || !isModest(form)) return undefined;
    const [first, last] = [form.first, lastOf(form)].map((end) => redone(node, [end, bound.first]).xor(end));
    const unsigned = { ...form, first: form.first.xor(signBias(node)) };
    return this.assume(node, first.or(last).or(wraps(unsigned).select(-1, 0))) ? form.stride : undefined;
  }

  private shiftedDown(node: Node, form: Form, divisor: number): number | undefined {
    const isLost = Math.abs(spanOf(form.stride)) < divisor;
    if (!isModest(form) || (!isLost && form.stride % divisor !== 0)) return undefined;
    const stride = isLost ? 0 : form.stride / divisor;
    return this.assume(node, this.endsAstray(node, form, node.args[1], stride)) ? stride : undefined;
  }

  /** A lane's place in its row decides one field of bits, and at most one carry out of it. */
  private bitwise(node: Node, form: Form, other: Form, bits: number | undefined): number | undefined {
    if (other.stride !== 0 || !isPowerOfTwo(form.stride)) return undefined;
    const field = spanOf(form.stride);
    // Compilers add with "or" where they know that no bit is set twice.
    const inField = bits === undefined ? (node.operator === "or" ? 0 : undefined) : bits & field;
    if (inField !== 0 && inField !== field) return undefined;
    const stride = {
      and: inField ? form.stride : 0,
      or: inField ? 0 : form.stride,
      xor: inField ? undefined : form.stride,
    }[node.operator as "and" | "or" | "xor"];
    if (stride === undefined) return undefined;
    const strays = this.endsAstray(node, form, other.first, stride).or(other.first.and(field).xor(inField));
    return this.assume(node, strays) ? stride : undefined;
  }

  /** How far the operation's result in a row's last lane is from what `stride` makes of that in its first. */
  private endsAstray(node: Node, form: Form, other: Value, stride: number): Value {
    const [first, last] = [form.first, lastOf(form)].map((end) => redone(node, [end, other]));
    return first.add(spanOf(stride)).xor(last);
  }

  /** The high word of an index that has been scaled. */
  private highProduct(node: Node): Form | undefined {
    const [product] = node.args;
    if (product.operator !== "mulWideU" && product.operator !== "mulWideS") return undefined;
    const [form, factor] = [this.of(product.args[0]), product.args[1]];
    if (!form || factor.bits === undefined || factor.bits < 2) return undefined;
    if (Math.abs(form.stride * factor.bits) > LARGEST_STRIDE) return undefined;
    const [first, last] = [form.first, lastOf(form)].map((end) => redone(product, [end, factor]).high());
    return this.assume(node, first.xor(last)) ? { first, stride: 0 } : undefined;
  }

  /** A carry or a borrow, which is nearly always the same throughout a row. */
  private carry(node: Node): Form | undefined {
    const [test, ...choices] = node.args;
    if (test.operator !== "leU" || !choices.every(({ bits }) => bits !== undefined && Math.abs(bits) <= 1))
      return undefined;
    const [a, b] = test.args.map((arg) => this.of(arg));
    if (!a || !b || !isModest(a) || !isModest(b)) return undefined;
    const atFirst = a.first.leU(b.first);
    const changes = atFirst
      .xor(lastOf(a).leU(lastOf(b)))
      .or(wraps(a))
      .or(wraps(b));
    if (!this.assume(node, changes.select(-1, 0))) return undefined;
    return { first: atFirst.select(choices[0], choices[1]), stride: 0 };
  }
}
