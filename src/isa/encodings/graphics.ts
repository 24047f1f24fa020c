import type { Target } from "../instruction.ts";
import { type Encoding, type Field, read } from "./encoding.ts";

/** These instructions never run. They are decoded as far as their name and size, for the finding that says so. */
export const graphicsEncodings = (target: Target): Encoding[] => [...imageEncodings(target), ...pixelEncodings(target)];

function pixelEncodings({ generation }: Target): Encoding[] {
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

function imageEncodings({ generation }: Target): Encoding[] {
  const common = { operands: {}, probes: [{ dmask: 1 }, { dmask: 15 }, { dmask: 3 }] };
  if (generation === 12) {
    const wide: Omit<Encoding, "name" | "prefix"> = {
      ...common,
      dwords: 3,
      opcode: [[14, 8]],
      modifiers: { dmask: [22, 4] },
    };
    return [
      { ...wide, name: "vimage", prefix: "110100" },
      { ...wide, name: "vsample", prefix: "111001" },
    ];
  }
  const extraDwords: Field = generation === 10 ? [1, 2] : [0, 1];
  const opcodeHigh: Field = generation === 11 ? [25, 1] : [0, 1];
  return [
    {
      ...common,
      name: "mimg",
      prefix: "111100",
      dwords: 2,
      opcode: [[18, 7], opcodeHigh],
      modifiers: { dmask: [8, 4] },
      refine(instruction, _slots, { words }) {
        if (generation >= 10) instruction.size += 4 * read(words, extraDwords);
        return true;
      },
    },
  ];
}
