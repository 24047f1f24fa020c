// Works out which lanes pass a test of values that have forms, as an i32 with a bit for each lane of each row.
import { i32, type Value } from "../../isa/value.ts";
import { ROW, WHOLE_ROW } from "../layout.ts";
import type { Node } from "../node.ts";
import { type Form, type Forms, isPowerOfTwo, signBias, spanOf } from "./forms.ts";

/** Compares an index that goes up along a row with a bound that does not. */
class Comparison {
  constructor(
    private readonly first: Value,
    private readonly stride: number,
    private readonly bound: Value,
  ) {}

  get below(): Value {
    const { first, bound } = this;
    const beforeWrapping = this.nearerThan(bound.maxU(first).sub(first));
    const wrap = this.capped(first.neg());
    const afterWrapping = this.nearerThan(wrap.add(this.capped(bound))).xor(this.nearerThan(wrap));
    return first.leU(~spanOf(this.stride)).usually(beforeWrapping, beforeWrapping.or(afterWrapping));
  }

  get equal(): Value {
    const distance = this.capped(this.bound.sub(this.first));
    return this.nearerThan(distance.add(1)).xor(this.nearerThan(distance));
  }

  private capped(distance: Value): Value {
    return distance.minU(ROW * this.stride);
  }

  /** The lanes that are less than an unsigned distance above the first. */
  private nearerThan(distance: Value): Value {
    const count = this.capped(distance)
      .add(this.stride - 1)
      .shrU(Math.log2(this.stride));
    // Lanes cannot shift by different counts, but a float's exponent does the same.
    const power = count.add(127).shl(23).as("f32");
    return power
      .add(2 ** 23 - 1)
      .as("i32")
      .and(WHOLE_ROW);
  }
}

function compare(test: Node, a: Form, b: Form): Value | undefined {
  const { operator } = test;
  const isSwapped = a.stride === 0;
  const [index, bound] = isSwapped ? [b, a] : [a, b];
  if (bound.stride !== 0 || !isPowerOfTwo(index.stride)) return undefined;
  const bias = signBias(test);
  const comparison = new Comparison(index.first.xor(bias), index.stride, bound.first.xor(bias));
  if (operator === "eq") return comparison.equal;
  const includesBound = operator.startsWith("le") !== isSwapped;
  const lower = includesBound ? comparison.below.or(comparison.equal) : comparison.below;
  return isSwapped ? lower.xor(WHOLE_ROW) : lower;
}

export function maskOf(test: Node, forms: Forms, depth = 8): Value | undefined {
  const form = forms.of(test);
  if (form) return form.first.select(WHOLE_ROW, i32(0));
  const { operator, args } = test;
  if (["eq", "leU", "leS", "ltS"].includes(operator)) {
    const [a, b] = args.map((arg) => forms.of(arg));
    return a && b && compare(test, a, b);
  }
  if (depth === 0 || !["not", "and", "or", "xor", "select"].includes(operator)) return undefined;
  const masks = args.map((arg) => maskOf(arg, forms, depth - 1));
  if (!masks.every((mask) => mask !== undefined)) return undefined;
  const [a, b, c] = masks;
  if (operator === "not") return a.xor(WHOLE_ROW);
  return operator === "select" ? a.and(b).or(a.not().and(c)) : a[operator as "and" | "or" | "xor"](b);
}
