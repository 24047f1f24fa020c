import type { Slot } from "../encodings/encoding.ts";
import { OPCODES } from "./opcodes.generated.ts";

export interface Opcode {
  number: number;
  mnemonic: string;
  slots: Slot[];
}

function parse(line: string, opcodeSet: number): Opcode | undefined {
  const [number, sets, mnemonic, ...operands] = line.split(" ");
  if (!((Number.parseInt(sets, 16) >> opcodeSet) & 1)) return undefined;
  const slots = operands.map((operand): Slot => {
    const [field, type] = operand.split(":");
    const half = type[1] === "h";
    const [wave32, wave64 = wave32] = half ? [1] : type.slice(1).split("/").map(Number);
    return { field, holds: type[0] as Slot["holds"], dwords: { 32: wave32, 64: wave64 }, half };
  });
  return { number: Number(number), mnemonic, slots };
}

/** Searches the table's text, so that a program pays only for the opcodes that it uses. Cache the answer. */
export function findOpcode(opcodeSet: number, encoding: string, number: number): Opcode | undefined {
  const table = OPCODES[encoding] ?? "";
  const key = `\n${number} `;
  for (let at = table.indexOf(key); at >= 0; at = table.indexOf(key, at + 1)) {
    const opcode = parse(table.slice(at + 1, table.indexOf("\n", at + 1)), opcodeSet);
    if (opcode) return opcode;
  }
  return undefined;
}

export function listOpcodes(opcodeSet: number, encoding: string): Opcode[] {
  const lines = (OPCODES[encoding] ?? "").split("\n").filter((line) => line);
  return lines.flatMap((line) => parse(line, opcodeSet) ?? []);
}
