import type { Family, Target } from "./instruction.ts";

/** Processors that share a table of opcodes. The first of each row is the one whose opcodes are probed. */
const OPCODE_SETS: readonly (readonly [Family, number, string])[] = [
  ["gfx9", 9, "gfx900 gfx902 gfx909 gfx90c gfx9-generic"],
  ["gfx9", 9, "gfx906 gfx904"],
  ["gfx9", 9, "gfx908"],
  ["gfx90a", 9, "gfx90a"],
  ["gfx940", 9, "gfx942 gfx940 gfx941 gfx9-4-generic"],
  ["gfx940", 9, "gfx950"],
  ["gfx10", 10, "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic"],
  ["gfx11", 11, "gfx1100 gfx1101 gfx1102 gfx1103 gfx11-generic"],
  ["gfx11", 11, "gfx1150 gfx1151 gfx1152 gfx1153"],
  ["gfx12", 12, "gfx1201 gfx1200 gfx12-generic"],
];

const targets = new Map<string, { target: Target; opcodeSet: number }>();
for (const [opcodeSet, [family, generation, names]] of OPCODE_SETS.entries()) {
  for (const name of names.split(" ")) targets.set(name, { target: { name, family, generation }, opcodeSet });
}

/** Takes a processor name without features, such as "gfx942" or "gfx11-generic". */
export function targetNamed(name: string): Target | undefined {
  return targets.get(name)?.target;
}

/** The target's position in `representativeTargets()`. */
export function opcodeSetOf(target: Target): number | undefined {
  return targets.get(target.name)?.opcodeSet;
}

/** One target for each table of opcodes. */
export function representativeTargets(): Target[] {
  return OPCODE_SETS.map(([family, generation, names]) => ({ name: names.split(" ")[0], family, generation }));
}
