import type { Dim3 } from "../exec/launch.ts";
import { MAX_GROUP_SIZE } from "./occupancy.ts";

const MAX_GRID_ITEMS = 2 ** 32 - 1;

/** Why no GPU runs a launch of this shape, whatever its kernel. The grid is in work-items. */
export function shapeComplaint(grid: Dim3, group: Dim3): string | undefined {
  const groupSize = group[0] * group[1] * group[2];
  if (groupSize === 0 || grid[0] * grid[1] * grid[2] === 0) return "the grid or the block has a size of 0";
  if (groupSize > MAX_GROUP_SIZE) return `a block has ${groupSize} threads; the limit is ${MAX_GROUP_SIZE}`;
  if (Math.max(grid[0], grid[1], grid[2]) > MAX_GRID_ITEMS)
    return "the grid has 2^32 threads or more along one axis, which some releases refuse and ROCm 7.2 silently runs modulo 2^32";
  return undefined;
}
