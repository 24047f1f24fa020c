// The arithmetic of a launch's grid.
import type { Dim3, Launch } from "./launch.ts";

type Grid = Pick<Launch, "grid" | "group">;

/** How many groups lie along each axis. */
export const groupCounts = ({ grid, group }: Grid): Dim3 => [
  Math.ceil(grid[0] / group[0]),
  Math.ceil(grid[1] / group[1]),
  Math.ceil(grid[2] / group[2]),
];

export const threadCount = ({ grid: [x, y, z] }: Grid): number => x * y * z;

export function groupCount(grid: Grid): number {
  const [x, y, z] = groupCounts(grid);
  return x * y * z;
}

/** The last group along an axis may be smaller than the others. */
export const shapeOf = ({ grid, group }: Grid, id: Dim3): Dim3 =>
  group.map((size, axis) => Math.min(size, grid[axis] - id[axis] * size)) as Dim3;

/** The coordinates of a thread in its group, or of a group in its grid, from a number that counts x fastest. */
export const coordinatesIn = ([x, y]: Dim3, number: number): Dim3 => [
  number % x,
  Math.floor(number / x) % y,
  Math.floor(number / (x * y)),
];
