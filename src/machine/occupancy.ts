import type { KernelMetadata } from "../code/metadata.ts";
import { alignUp } from "../exec/range-allocator.ts";
import type { GpuModel } from "./models.ts";

export const MAX_GROUP_SIZE = 1024;
const GFX9_SGPRS_PER_SIMD = 800;

/** The runtime allows a multiprocessor one block's worth of LDS, which is half of RDNA's, and gfx9 eight waves a SIMD. */
export const asRuntimeCounts = (model: GpuModel): GpuModel => ({
  ...model,
  ldsPerMultiprocessor: model.ldsPerGroup,
  wavesPerSimd: model.waveSize === 64 ? 8 : model.wavesPerSimd,
});

function wavesPerMultiprocessor(model: GpuModel, kernel: KernelMetadata): number {
  // A wave64 on RDNA takes two of each register.
  const vgprs = alignUp(Math.max(kernel.vgprs, 1) * (kernel.waveSize / model.waveSize), model.vgprGranule);
  const bySgprs = model.waveSize === 64 ? GFX9_SGPRS_PER_SIMD / alignUp(Math.max(kernel.sgprs, 1), 16) : Infinity;
  return Math.floor(Math.min(model.wavesPerSimd, model.vgprsPerSimd / vgprs, bySgprs)) * model.simdsPerMultiprocessor;
}

/** How many workgroups of a kernel one multiprocessor holds at once. */
export function groupsPerMultiprocessor(
  model: GpuModel,
  kernel: KernelMetadata,
  groupSize: number,
  dynamicLds: number,
): number {
  if (groupSize > MAX_GROUP_SIZE) return 0;
  const byWaves = wavesPerMultiprocessor(model, kernel) / Math.ceil(groupSize / kernel.waveSize);
  return Math.floor(Math.min(byWaves, model.ldsPerMultiprocessor / (kernel.ldsBytes + dynamicLds)));
}

/** The largest workgroup that keeps a multiprocessor fullest, and how many of them fill the device. */
export function bestGroupSize(
  model: GpuModel,
  kernel: KernelMetadata,
  dynamicLds: number,
  limit: number,
): { groupSize: number; groups: number } {
  const largest = Math.min(kernel.maxGroupSize, limit > 0 ? limit : MAX_GROUP_SIZE);
  let best = { groupSize: 0, groups: 0 };
  for (let size = alignUp(largest, kernel.waveSize); size > 0; size -= kernel.waveSize) {
    const groupSize = Math.min(size, largest);
    const groups = groupsPerMultiprocessor(model, kernel, groupSize, dynamicLds) * model.multiprocessors;
    if (groups * groupSize > best.groups * best.groupSize) best = { groupSize, groups };
  }
  return best;
}
