// Instructions of one form differ only in their parameters: which registers they name, and most constants.
import type { Instruction, Operand } from "../../isa/instruction.ts";
import { VCC } from "../../isa/registers.ts";
import type { RegisterFile } from "../frame.ts";
import { VGPR_BYTES } from "../layout.ts";

/** In a template, operand `n` has bank `n` of its register file, whose place in the wave is a parameter. */
export const BANK = {
  vgpr: { registers: 32, registerBytes: VGPR_BYTES },
  sgpr: { registers: 8, registerBytes: 4 },
} as const;
export const BANKS = 8;

export interface Choices {
  /** Constants are part of the form. */
  fixesConstants: boolean;
  /** So is which operands are the same register. */
  fixesSameness: boolean;
}

type Register = Extract<Operand, { kind: RegisterFile }>;
type Constant = Extract<Operand, { value: number }>;

/** Lifters know the named scalar registers by their numbers, so those stay as they are. */
const isMovable = (operand: Operand): operand is Register =>
  operand.kind === "vgpr" || (operand.kind === "sgpr" && operand.index < VCC);

const isHeld = (operand: Operand, { fixesConstants }: Choices): operand is Constant =>
  !fixesConstants && (operand.kind === "integer" || operand.kind === "immediate" || operand.kind === "literal");

const operandsOf = ({ operands, partner }: Instruction): Operand[] =>
  partner ? [...operands, ...partner.operands] : operands;

function bankFor(operand: Register, at: number, operands: Operand[], { fixesSameness }: Choices): number {
  if (!fixesSameness) return at;
  return operands.findIndex((other) => other.kind === operand.kind && other.index === operand.index);
}

export function fitsBanks(instruction: Instruction): boolean {
  const operands = operandsOf(instruction);
  return operands.length <= BANKS && operands.every((it) => !isMovable(it) || it.count <= BANK[it.kind].registers);
}

function headOf({ mnemonic, encoding, modifiers, partner }: Instruction): string {
  let head = `${mnemonic} ${encoding}`;
  for (const name in modifiers) if (modifiers[name] !== undefined) head += ` ${name}${modifiers[name]}`;
  return partner ? `${head} ${headOf(partner)}` : head;
}

/** Names the instruction's form, and adds a parameter for each operand to `parameters`. */
export function formOf(instruction: Instruction, choices: Choices, parameters: number[]): string {
  const operands = operandsOf(instruction);
  let form = headOf(instruction);
  for (let at = 0; at < operands.length; at++) {
    const operand = operands[at];
    let parameter = 0;
    form += `,${operand.kind}`;
    if (isMovable(operand)) {
      const bank = bankFor(operand, at, operands, choices);
      const { registers, registerBytes } = BANK[operand.kind];
      parameter = (operand.index - bank * registers) * registerBytes;
      form += `${bank}x${operand.count}`;
      if (operand.kind === "vgpr" && operand.half) form += operand.half;
    } else if (isHeld(operand, choices)) parameter = operand.value;
    else form += JSON.stringify(operand);
    if (operand.neg) form += "-";
    if (operand.abs) form += "|";
    if (operand.sext) form += "^";
    parameters.push(parameter);
  }
  return form;
}

export interface Generalised {
  instruction: Instruction;
  /** The banks whose parameter is a constant's value, not a distance. */
  constants: Set<number>;
}

/** The instruction with its operands in their banks. `onLook` is called if a lifter looks at a constant's value. */
export function generalised(instruction: Instruction, choices: Choices, onLook: () => void): Generalised {
  const constants = new Set<number>();
  const operands = operandsOf(instruction).map((operand, at, all): Operand => {
    if (isMovable(operand))
      return { ...operand, index: bankFor(operand, at, all, choices) * BANK[operand.kind].registers };
    if (!isHeld(operand, choices)) return operand;
    constants.add(at);
    return {
      ...operand,
      heldIn: at * BANK.sgpr.registers,
      get value() {
        onLook();
        return operand.value;
      },
    };
  });
  const own = operands.splice(0, instruction.operands.length);
  const partner = instruction.partner && { ...instruction.partner, operands };
  return { instruction: { ...instruction, operands: own, partner }, constants };
}
