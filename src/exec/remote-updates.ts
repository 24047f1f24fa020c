// Atomics on memory that stays in the program, in the few forms that its thread for them knows (native/client/updates.c).
import type { AtomicOperation } from "../isa/step.ts";

export interface Update {
  /** In the program, and aligned. */
  address: number;
  bytes: number;
  /** The new value is `old + first`, as integers or floats; `(old & first) ^ second`; or `first` if `old` is `second`. */
  how: "add" | "float add" | "bits" | "if equal";
  first: bigint;
  second: bigint;
}

export type UpdateForm = Pick<Update, "how" | "first" | "second">;

const ONES = 2n ** 64n - 1n;

/**
 * Nothing for the rest, which are worked out here and stored "if equal". That would never succeed for these, while the
 * host keeps changing the word.
 */
export function formOf(operation: AtomicOperation, data: bigint, compare: bigint): UpdateForm | undefined {
  const form = (how: Update["how"], first: bigint, second = 0n): UpdateForm => ({ how, first: first & ONES, second });
  switch (operation) {
    case "add":
      return form("add", data);
    case "sub":
      return form("add", -data);
    case "fadd":
      return form("float add", data);
    case "swap":
      return form("bits", 0n, data);
    case "and":
      return form("bits", data);
    case "or":
      return form("bits", ~data, data);
    case "xor":
      return form("bits", ONES, data);
    case "cmpswap":
      return form("if equal", data, compare);
    default:
      return undefined;
  }
}
