import type { Target } from "../instruction.ts";
import { type Encoding, type Field, read } from "./encoding.ts";

/** Image instructions never run. They are decoded as far as their name and size, for the finding that says so. */
export function imageEncodings({ generation }: Target): Encoding[] {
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
