import { type Encoding, patternOf, write } from "../encodings/encoding.ts";

/** Values for an encoding's operand and modifier fields. */
export type Setting = Readonly<Record<string, number>>;

/** An opcode's dwords, and one more for a literal. Other fields are zero. */
export function encodeOpcode(encoding: Encoding, number: number, setting: Setting): Uint32Array {
  const words = new Uint32Array(encoding.dwords + 1);
  words[0] = patternOf(encoding).match;
  const [low, high] = encoding.opcode;
  write(words, low, number);
  if (high) write(words, high, number >> low[1]);
  for (const [name, value] of Object.entries(setting)) {
    const field = encoding.operands[name] ?? encoding.modifiers?.[name];
    if (field) write(words, field, value);
  }
  return words;
}
