import type { MemoryStep } from "../../isa/step.ts";
import type { TouchKind } from "../launch.ts";

/** A memory step in compiled code. Generated code names it by `id`. */
export interface Site {
  id: number;
  step: MemoryStep;
  /** The instruction's offset in its code object. */
  offset: number;
}

type Access = Pick<MemoryStep, "operation" | "coherent">;

export const isAtomic = ({ operation }: Access): boolean => operation !== "load" && operation !== "store";

export function touchKindOf({ operation, coherent }: Access): TouchKind {
  if (operation === "load") return coherent ? "flag" : "read";
  return operation === "store" ? "write" : "atomic";
}

/** How many registers hold each lane's data. */
export const wordsOf = ({ bytes }: Pick<MemoryStep, "bytes">): number => Math.ceil(bytes / 4);
