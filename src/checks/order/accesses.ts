// Where an instruction says more, or less, than the source did.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Arena } from "../../exec/arena.ts";
import { variantOf } from "../../exec/code-cache.ts";
import { paddingOfLoad } from "../../flow/load-uses.ts";
import { isWordSized } from "../../flow/signals.ts";
import type { Target } from "../../isa/instruction.ts";
import { marksAtomicStores } from "../../isa/scopes.ts";
import type { MemoryStep } from "../../isa/step.ts";

/** Whether a store is an atomic one. Some targets do not show that. */
export function atomicityOf(step: MemoryStep, target: Target): "certainly" | "possibly" | undefined {
  if (step.operation !== "store" || step.space === "scalar" || !isWordSized(step)) return undefined;
  if (marksAtomicStores(target)) return step.coherent ? "certainly" : undefined;
  return "possibly";
}

export const PERHAPS_ATOMIC =
  "here an atomic load or store is the same instruction as a plain one. If both are atomic in the source, they do not race";

/** The bytes at the end of an access that the source does not ask for. */
export function paddingOf(arena: Arena, { launch, waveSize }: LaunchState, { step, offset }: Site): number {
  if (step.space !== "scalar" || step.operation !== "load" || step.bytes < 16) return 0;
  return paddingOfLoad(variantOf(arena, launch.image, waveSize, false), offset, step);
}
