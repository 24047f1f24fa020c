// LLVM expands a correctly rounded f32 square root into 17 instructions: it scales a tiny input, moves the hardware's
// root by a unit if that is nearer, undoes the scaling, and lets zeros and infinity pass. The whole is one operation.
import type { Wave } from "../step.ts";
import { f32, type Value } from "../value.ts";
import { isOfClass } from "./floats.ts";
import { squareRoot } from "./transcendental.ts";

const TINY = 2 ** -96;
const ZEROS_AND_INFINITY = 0x260;

function correctedRoot(x: Value): Value {
  const root = squareRoot("f32", x);
  const [below, above] = [-1, 1].map((step) => root.as("i32").add(step));
  const residue = (neighbour: Value): Value => neighbour.as("f32").neg().fma(root, x);
  return f32(0)
    .lt(residue(above))
    .select(above, residue(below).le(0).select(below, root.as("i32")));
}

/** `condition ? ifTrue : ifFalse` on i32 values, which is the expansion's last instruction. */
export function selectOrSquareRoot(wave: Wave, condition: Value, ifTrue: Value, ifFalse: Value): Value {
  const selected = condition.select(ifTrue, ifFalse);
  const isTiny = ifTrue.operator === "select" ? ifTrue.args[0] : undefined;
  if (isTiny?.operator !== "lt" || isTiny !== ifFalse.args[0] || isTiny.args[0].type !== "f32") return selected;
  // The limit and the mask are often in registers, so their values are checked when the code runs.
  const [x, limit] = isTiny.args;
  const mask = condition.args[0]?.args[0]?.args.find((arg) => arg.operator !== "usually");
  if (mask?.type !== "i32") return selected;

  const scaled = isTiny.select(x.mul(2 ** 32).as("i32"), x.as("i32"));
  const root = correctedRoot(scaled.as("f32"));
  const unscaled = isTiny.select(
    root
      .as("f32")
      .mul(2 ** -16)
      .as("i32"),
    root,
  );
  if (!wave.isSame?.(selected, isOfClass(scaled.as("f32"), "f32", mask).select(scaled, unscaled))) return selected;
  const isStandard = limit.as("i32").eq(f32(TINY).as("i32")).and(mask.eq(ZEROS_AND_INFINITY));
  return isStandard.usually(x.sqrt().as("i32"), selected);
}
