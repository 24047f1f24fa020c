// Finds, by reading a kernel's code, which of its arguments each memory instruction makes its address from. Sets of
// arguments have a bit for each dword.
import { followRegisters } from "../../flow/register-flow.ts";
import type { Operator } from "../../isa/value.ts";
import type { KernelCode } from "../kernel-code.ts";

/** How many leading operands of each operator can be the pointer. */
const POINTER_OPERANDS: Partial<Record<Operator, number>> = {
  add: 2,
  or: 2,
  and: 2,
  sub: 1,
  pack: 1,
  low: 1,
  bitcast: 1,
};

type Words = bigint | undefined;

const wordAt = (offset: number): bigint => 1n << BigInt(offset / 4);
const union = (sets: Words[]): Words => sets.reduce((all: bigint, each) => all | (each ?? 0n), 0n) || undefined;
const either = (a: Words, b: Words): Words => a && b && a | b;

const offsetsIn = (words: Words = 0n): number[] =>
  [...words.toString(2)].reverse().flatMap((bit, word) => (bit === "1" ? 4 * word : []));

/**
 * By instruction, the offsets of the `pointers` among the arguments of which one, on every path, is what an offset is
 * added to.
 */
export function findBases({ listing, descriptor }: KernelCode, pointers: readonly number[]): Map<number, number[]> {
  const bases = new Map<number, number[]>();
  followRegisters<bigint>(listing, descriptor, {
    argument: (offset) => (pointers.includes(offset) ? wordAt(offset) : undefined),
    derive({ operator }, operands) {
      const [, second, third] = operands;
      if (operator === "select") return either(second.fact, third.fact);
      // The distance between two pointers is no pointer, nor are a pointer's low bits.
      if (operator === "sub" && second.fact) return undefined;
      if (operator === "and" && !operands.some(({ constant = 0 }) => constant < 0)) return undefined;
      return union(operands.slice(0, POINTER_OPERANDS[operator] ?? 0).map(({ fact }) => fact));
    },
    join: either,
    access: ({ offset }, _, [base]) => bases.set(offset, offsetsIn(base?.fact)),
  });
  return bases;
}

export interface Inputs {
  /** The offsets of the dwords that its address depends on in any way, and of those that decide a branch before it. */
  address: number[];
  conditions: number[];
}

export function findInputs({ listing, descriptor }: KernelCode, instruction: number): Inputs {
  let [address, conditions]: Words[] = [];
  followRegisters<bigint>(listing, descriptor, {
    argument: (offset) => (offset >= 0 ? wordAt(offset) : undefined),
    // Where only a low word is wanted, compilers leave anything in the high one.
    derive: ({ operator }, operands) =>
      operator === "pack" ? operands[0].fact : union(operands.map(({ fact }) => fact)),
    loaded: (parts) => union(parts.map(({ fact }) => fact)),
    join: (known, arriving) => union([known, arriving]),
    access({ offset }, _, parts) {
      if (offset === instruction) address = union([address, ...parts.map(({ fact }) => fact)]);
    },
    decision({ offset }, condition) {
      if (offset < instruction) conditions = union([conditions, condition]);
    },
  });
  return { address: offsetsIn(address), conditions: offsetsIn(conditions) };
}
