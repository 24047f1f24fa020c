import type { MemoryStep } from "../../isa/step.ts";
import type { TouchKind } from "../launch.ts";

/** A memory step in compiled code. Generated code names it by `id`. */
export interface Site {
  id: number;
  step: MemoryStep;
  /** The instruction's offset in its code object. */
  offset: number;
}

type Access = Pick<MemoryStep, "operation" | "coherent" | "result">;

export const isAtomic = ({ operation }: Access): boolean => operation !== "load" && operation !== "store";

export function touchKindOf({ operation, coherent, result }: Access): TouchKind {
  if (operation === "load") return coherent ? "flag" : "read";
  if (operation === "store") return "write";
  return result === undefined ? "atomic" : "exchange";
}

/** How many registers hold each lane's data. */
export const wordsOf = ({ bytes }: Pick<MemoryStep, "bytes">): number => Math.ceil(bytes / 4);
