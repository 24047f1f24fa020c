// Image instructions. Their operands are the data, the image's descriptor, the sampler's, and then each address register.
import type { Instruction, Operand, Target } from "../instruction.ts";
import { AGPR_BASE } from "../registers.ts";
import { type Encoding, type Field, read } from "./encoding.ts";

/** Three coordinates and six derivatives. How many an instruction has depends on its image. */
const MOST_ADDRESSES = 9;
const PROBES = [{ dmask: 1 }, { dmask: 15 }, { dmask: 3 }];
const bit = (at: number): Field => [at, 1];
const byte = (at: number): Field => [at, 8];

/** Less the addresses that only some images have: on gfx9 the instruction does not say how many it takes. */
export const sureOperands = ({ encoding, modifiers, operands }: Instruction): Operand[] =>
  encoding === "mimg" && modifiers.dim === undefined ? operands.slice(0, 4) : operands;

/** Addresses that have no field of their own follow the last that has. */
function setOperands(instruction: Instruction, data: number, image: number, sampler: number, named: number[]): true {
  const addresses = Array.from({ length: MOST_ADDRESSES }, (_, at) =>
    Math.min(named[at] ?? named[named.length - 1] + at + 1 - named.length, AGPR_BASE - 1),
  );
  instruction.operands = [
    { kind: "vgpr", index: data, count: 1 },
    { kind: "sgpr", index: image, count: 8 },
    { kind: "sgpr", index: sampler, count: 4 },
    ...addresses.map((index) => ({ kind: "vgpr", index, count: 1 }) as const),
  ];
  return true;
}

function wideEncoding(name: string, prefix: string, own: Record<string, Field>, addresses: Field[]): Encoding {
  return {
    name,
    prefix,
    dwords: 3,
    opcode: [[14, 8]],
    operands: {},
    modifiers: { dmask: [22, 4], dim: [0, 3], r128: bit(4), d16: bit(5), a16: bit(6), ...own },
    probes: PROBES,
    refine(instruction, _slots, { words }) {
      const named = addresses.map((field) => read(words, field));
      return setOperands(instruction, read(words, byte(32)), read(words, [41, 9]), read(words, [55, 9]), named);
    },
  };
}

export function imageEncodings({ generation, family }: Target): Encoding[] {
  if (generation === 12) {
    const addresses = [64, 72, 80, 88].map(byte);
    return [
      wideEncoding("vimage", "110100", { tfe: bit(55) }, [...addresses, byte(56)]),
      wideEncoding("vsample", "111001", { tfe: bit(3), lwe: bit(40) }, addresses),
    ];
  }
  const modifiers: Record<number, Record<string, Field>> = {
    9: { a16: bit(15), [family === "gfx90a" ? "acc" : "tfe"]: bit(16), lwe: bit(17), d16: bit(63) },
    10: { dim: [3, 3], r128: bit(15), tfe: bit(16), lwe: bit(17), a16: bit(62), d16: bit(63) },
    11: { dim: [2, 3], r128: bit(15), a16: bit(16), d16: bit(17), tfe: bit(53), lwe: bit(54) },
  };
  return [
    {
      name: "mimg",
      prefix: "111100",
      dwords: 2,
      opcode: [[18, 7], bit(generation === 11 ? 25 : 0)],
      operands: {},
      modifiers: { dmask: [8, 4], ...modifiers[generation] },
      probes: PROBES,
      refine(instruction, _slots, { words }) {
        const extraDwords = generation === 9 ? 0 : read(words, generation === 10 ? [1, 2] : bit(0));
        instruction.size += 4 * extraDwords;
        const fields = [32, ...Array.from({ length: 4 * extraDwords }, (_, at) => 64 + 8 * at)];
        return setOperands(
          instruction,
          read(words, byte(40)) + (instruction.modifiers.acc ? AGPR_BASE : 0),
          4 * read(words, [48, 5]),
          4 * read(words, [generation === 11 ? 58 : 53, 5]),
          fields.map((at) => read(words, byte(at))),
        );
      },
    },
  ];
}
