// When a GPU's caches are coherent for some memory: for coarse-grained memory where a launch starts or ends, for
// fine-grained memory at fences too, and always for what they never hold.
import type { GpuModel } from "../models.ts";
import type { Block } from "./allocation.ts";

export type Grain = "coarse" | "fine" | "uncached";

/** Of hipExtMallocWithFlags, hipHostMalloc and hipHostRegister. */
const DEVICE_GRAINS: readonly Grain[] = ["coarse", "fine", "uncached", "uncached", "coarse"];
const HOST_NON_COHERENT = 0x8000_0000;
const REGISTER_COARSE = 8;

const advice = new WeakMap<Block, (offset: number) => boolean>();

const uncached = new WeakSet<Block>();

/** For hipMemAllocationTypeUncached. */
export function markUncached(block: Block): void {
  uncached.add(block);
}

/** For managed and registered memory, whose pages hipMemAdvise can make coarse-grained. */
export function followAdvice(block: Block, isCoarse: (offset: number) => boolean): void {
  advice.set(block, isCoarse);
}

/** Nothing for other memory from hipMemCreate, which libraries use for flags between GPUs. */
export function grainAt(block: Block, offset: number): Grain | undefined {
  const { kind, flags = 0 } = block.origin ?? {};
  if (uncached.has(block)) return "uncached";
  if (kind === "device") return DEVICE_GRAINS[flags];
  if (kind === "pool" || kind === "variable" || advice.get(block)?.(offset)) return "coarse";
  if (kind === "pinned") return flags & HOST_NON_COHERENT ? "coarse" : "uncached";
  if (kind === "registered") return flags & REGISTER_COARSE ? "coarse" : "uncached";
  return kind === "managed" ? "fine" : undefined;
}

/** gfx90a keeps fine-grained memory out of its L2 cache. */
export function needsFences(block: Block, offset: number, { target }: GpuModel): boolean {
  const grain = grainAt(block, offset);
  return grain === "fine" ? target !== "gfx90a" : grain !== "uncached";
}
