// Source fields can name any register or constant, but some opcodes take only one kind. No assembler emits the others.
import type { Operand } from "./instruction.ts";

type Rule = (operands: Operand[]) => boolean;

const isVector = ({ kind }: Operand): boolean => kind === "vgpr";

const RULES: [RegExp, Rule][] = [
  [/^s_movrelsd/, (operands) => operands.every(({ kind }) => kind === "sgpr")],
  [/^s_movreld/, (operands) => operands[0].kind === "sgpr"],
  [/^s_(setpc|swappc|movrels)/, (operands) => operands.at(-1)?.kind === "sgpr"],
  [/^v_mqsad_u32_u8/, (operands) => isVector(operands[3])],
  [/^v_(swap|movrels|permlane\d+_swap)/, (operands) => operands.every(isVector)],
  [/^v_(writelane|s)_/, (operands) => !operands.slice(1).some(isVector)],
  [/^v_readlane_/, (operands) => !isVector(operands[2])],
  [/^v_cvt_scalef32_(sr_)?pk32_/, (operands) => isVector(operands[1])],
  [/^v_cvt_scalef32_2xpk16_/, (operands) => isVector(operands[1]) && isVector(operands[2])],
];

const known = new Map<string, Rule | undefined>();

export function operandRuleOf(mnemonic: string): Rule | undefined {
  if (!known.has(mnemonic)) known.set(mnemonic, RULES.find(([names]) => names.test(mnemonic))?.[1]);
  return known.get(mnemonic);
}
