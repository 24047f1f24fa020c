// What cache bits and cache instructions mean, after the memory model that LLVM's AMDGPUUsage gives for each target.
import type { Instruction, Target } from "./instruction.ts";
import { type FenceStep, isAtomic, type MemoryStep, Scope } from "./step.ts";

/** Before gfx942, and before gfx12, an atomic store is the same instruction as a plain one. */
export const marksAtomicStores = ({ family }: Target): boolean => family === "gfx940" || family === "gfx12";

/** How far a plain store gets without a write-back. The other targets write through to a cache that needs none. */
export const reachOfPlainStores = ({ family }: Target): Scope =>
  family === "gfx940" ? Scope.group : family === "gfx90a" || family === "gfx12" ? Scope.device : Scope.system;

/** gfx940's sc0 and sc1, and gfx12's field, count as `Scope` does. */
const scopeBits = ({ modifiers: { scope, glc = 0, scc = 0 } }: Instruction): Scope => (scope ?? glc + 2 * scc) as Scope;

function scopeOf(instruction: Instruction, target: Target, access: Pick<MemoryStep, "operation">): Scope {
  const { glc, dlc } = instruction.modifiers;
  if (instruction.encoding === "smem" && target.generation < 12) return glc ? Scope.system : Scope.wave;
  if (marksAtomicStores(target)) {
    // Atomics are carried out in L2 or beyond, and on gfx940 sc0 only asks for their result.
    if (!isAtomic(access)) return scopeBits(instruction);
    return (instruction.modifiers.scc ?? scopeBits(instruction) === Scope.system) ? Scope.system : Scope.device;
  }
  if (isAtomic(access)) return Scope.system;
  if (access.operation === "store" || !glc) return Scope.wave;
  return target.generation === 10 && !dlc ? Scope.group : Scope.system;
}

function isStreaming({ modifiers: { slc, th } }: Instruction): boolean {
  return Boolean(slc) || th === 1 || th === 3;
}

/** Whether the cache bits are those of an atomic or volatile access, and not of a plain or non-temporal one. */
function isCoherent({ modifiers }: Instruction, target: Target): boolean {
  if (target.generation === 12) return modifiers.scope !== 0;
  const bypasses = Boolean(modifiers.glc || modifiers.scc || modifiers.dlc);
  return target.family === "gfx940" ? bypasses : bypasses && !modifiers.slc;
}

export function cachePolicy(
  instruction: Instruction,
  target: Target,
  access: Pick<MemoryStep, "operation">,
): Pick<MemoryStep, "coherent" | "scope" | "streaming"> {
  return {
    coherent: isAtomic(access) || isCoherent(instruction, target),
    scope: scopeOf(instruction, target, access),
    streaming: !isAtomic(access) && isStreaming(instruction),
  };
}

const CACHE_CONTROL = /^(s_dcache|s_gl1|buffer|global)_(gl[01]_)?(inv|wb)/;

function scopeOfFence(instruction: Instruction, target: Target): Scope {
  const { mnemonic } = instruction;
  if (mnemonic.startsWith("s_") || mnemonic === "buffer_gl0_inv") return Scope.group;
  if (marksAtomicStores(target)) return scopeBits(instruction);
  return target.family === "gfx90a" && mnemonic.includes("l1") ? Scope.device : Scope.system;
}

export function fenceOf(instruction: Instruction, target: Target): FenceStep | undefined {
  const { mnemonic } = instruction;
  if (!CACHE_CONTROL.test(mnemonic)) return undefined;
  return {
    kind: "fence",
    // L1 holds nothing to write back.
    releases: /_wb(?!invl1)/.test(mnemonic),
    acquires: mnemonic.includes("inv"),
    scope: scopeOfFence(instruction, target),
  };
}
