import type { Space } from "../exec/launch.ts";
import type { Allocation } from "../machine/memory/allocation.ts";
import { nameByte } from "../machine/memory/span.ts";

/** A byte that a kernel touched, in words. */
export function nameAddress(space: Space, allocation: Allocation | undefined, address: number): string {
  if (space === "global") return nameByte(allocation, address);
  return `offset ${address} of ${space === "lds" ? "the block's shared memory" : "the thread's private memory"}`;
}

export const PAST_TENSE = { read: "read", write: "wrote", atomic: "atomically updated", execute: "jumped to" };
