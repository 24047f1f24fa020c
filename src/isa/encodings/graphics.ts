import type { Target } from "../instruction.ts";
import type { Encoding, Field } from "./encoding.ts";

/** These instructions never run. They are decoded as far as their name and size, for the finding that says so. */
export function graphicsEncodings({ generation }: Target): Encoding[] {
  const named = (name: string, prefix: string, dwords: number, opcode: Field): Encoding => ({
    name,
    prefix,
    dwords,
    opcode: [opcode],
    operands: {},
  });
  // An export has no opcode; a bit of its prefix stands in.
  const exports = named("exp", generation === 9 ? "110001" : "111110", 2, [26, 1]);
  if (generation < 11) return [exports, named("vintrp", generation === 9 ? "110101" : "110010", 1, [16, 2])];
  return [exports, named("vinterp", "11001101", 2, [16, 7]), named("ldsdir", "11001110", 1, [20, 2])];
}
