// Finds the LDS instructions whose address is one constant plus an index, and so means one variable. The others may
// choose between variables: by a select, by paths that meet, by a stored pointer, or by a 0 or 1 times their distance.
import { followRegisters, type Known } from "../../flow/register-flow.ts";
import type { Value } from "../../isa/value.ts";
import type { KernelCode } from "../kernel-code.ts";

interface Sum {
  /** The constant, and the largest factor of any part of the index. */
  base: number;
  scale: number;
  /** Once in a register: the instruction that put it there, and the first of those that have only added to it since. */
  made?: number;
  started?: number;
  /** The registers' sums that it adds up. */
  terms?: Sum[];
}

const PLAIN: Sum = { base: 0, scale: 1 };

const termsOf = (sum: Sum): Sum[] => (sum.made === undefined ? (sum.terms ?? []) : [sum]);

/** No pointer is multiplied, so whatever is becomes an index. */
const scaled = ({ fact = PLAIN }: Known<Sum>, factor: number): Sum => ({
  base: Math.imul(fact.base, factor),
  scale: fact.scale * Math.abs(factor),
});

function derive({ operator }: Value, operands: Known<Sum>[], constant: number | undefined): Sum | undefined {
  const [a, b] = operands;
  if (constant !== undefined)
    return { base: constant, scale: 0, terms: operands.flatMap(({ fact }) => (fact ? termsOf(fact) : [])) };
  const [variable, fixed] = a?.constant === undefined ? [a, b?.constant] : [b, a.constant];
  switch (operator) {
    case "pack":
    case "low":
    case "bitcast":
      return a.fact;
    case "add":
    case "or":
    case "sub": {
      if (!a.fact || !b.fact) return undefined;
      const base = operator === "sub" ? a.fact.base - b.fact.base : a.fact.base + b.fact.base;
      const terms = [...termsOf(a.fact), ...(operator === "sub" ? [] : termsOf(b.fact))];
      return { base, scale: Math.max(a.fact.scale, b.fact.scale), terms };
    }
    case "shl":
      return b.constant === undefined ? PLAIN : b.constant === 0 ? a.fact : scaled(a, 2 ** b.constant);
    case "mul":
    case "mulWideS":
    case "mulWideU":
      return fixed === undefined
        ? { base: 0, scale: Math.max(a.fact?.scale ?? 1, b.fact?.scale ?? 1) }
        : scaled(variable, fixed);
    case "and":
      return variable.fact && fixed !== undefined
        ? { base: 0, scale: Math.max(variable.fact.scale, fixed & -fixed) }
        : undefined;
    case "shrU":
      return a.fact && { base: 0, scale: Math.max(1, a.fact.scale >>> (b.constant ?? 0)) };
    default:
      return undefined;
  }
}

function join(known: Sum | undefined, arriving: Sum | undefined, closesLoop: boolean): Sum | undefined {
  if (!known || !arriving) return undefined;
  const isStepped = closesLoop && known.started === arriving.started;
  if (known.made !== arriving.made && !isStepped) return undefined;
  const scale = Math.max(known.scale, arriving.scale, Number(known.base !== arriving.base));
  return scale === known.scale ? known : scale < 2 ** 20 ? { ...known, scale } : undefined;
}

export interface Indexings {
  /** By instruction, the largest factor in its index, if its address is such a sum. */
  scales: Map<number, number | undefined>;
  /** The constants of all LDS addresses, as far as they are known. */
  bases: Set<number>;
}

export function findIndexings({ listing, descriptor }: KernelCode): Indexings {
  const found: Indexings = { scales: new Map(), bases: new Set() };
  followRegisters<Sum>(listing, descriptor, {
    initial: PLAIN,
    argument: () => PLAIN,
    derive,
    assigned: (sum, { offset }, replaced) => ({
      base: sum.base,
      scale: sum.scale,
      made: offset,
      started: replaced && termsOf(sum).includes(replaced) ? replaced.started : offset,
    }),
    join,
    access(line, step, [address]) {
      if (step.space !== "lds") return;
      found.scales.set(line.offset, address?.fact?.scale);
      found.bases.add((address?.fact?.base ?? 0) + step.offset);
    },
  });
  return found;
}
