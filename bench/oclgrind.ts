// The six workloads under Oclgrind, an OpenCL simulator with memory checks, at a small share of their usual work.
// It gets one thread and simpler inputs, and its start-up is taken off.
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bestOf, elapsedMs, here, program, race, scratch } from "./measure.ts";

const SHRINK = 64;

const int = (value: number): string => `<size=4 int> ${value}`;
const floats = (count: number, value = 0): string => `<size=${4 * count} float fill=${value}>`;
const ints = (values: number[]): string => `<size=${4 * values.length} int> ${values.join(" ")}`;

/** Each gives its grid, its group and its arguments, with the sizes that workloads.hip takes for the same shrink. */
const LAUNCHES: Record<string, () => string[]> = {
  triad(n = 2 ** 24 / SHRINK) {
    return [`${n} 1 1`, "256 1 1", floats(n), floats(n, 1), floats(n, 2), int(n)];
  },
  matmul(n = 512 / Math.cbrt(SHRINK)) {
    return [`${n} ${n} 1`, "16 16 1", floats(n * n), floats(n * n, 1), floats(n * n, 2), int(n)];
  },
  reduce(groups = 2 ** 15 / SHRINK) {
    return [`${256 * groups} 1 1`, "256 1 1", floats(groups), floats(256 * groups, 1)];
  },
  nbody(n = 8192 / Math.sqrt(SHRINK)) {
    return [`${n} 1 1`, "256 1 1", floats(n), floats(4 * n, 1), int(n)];
  },
  spmv(rows = 2 ** 19 / SHRINK) {
    const start = [0];
    for (let row = 0; row < rows; row++) start.push(start[row] + 1 + ((row * 13) % 32));
    const column = Array.from({ length: start[rows] }, (_, index) => (index * 7919) % rows);
    const matrix = [ints(start), ints(column), floats(column.length, 1)];
    return [`${rows} 1 1`, "256 1 1", floats(rows), ...matrix, floats(rows, 1), int(rows)];
  },
  mandelbrot(side = 1024 / Math.sqrt(SHRINK)) {
    return [`${side * side} 1 1`, "256 1 1", floats(side * side), int(side)];
  },
};

/** As a multiple of the plain loop. A run of two workgroups measures start-up, which is taken off. */
export function oclgrindRatio(name: string): number {
  for (const file of ["workloads.cl", "kernels.h"]) copyFileSync(join(here, file), join(scratch, file));
  writeFileSync(join(scratch, "launch.sim"), ["workloads.cl", name, ...LAUNCHES[name](), ""].join("\n"));
  const time = (...options: string[]): number =>
    elapsedMs(["oclgrind-kernel", ["--build-options", "-I.", "--num-threads", "1", ...options, "launch.sim"]]);
  const groups =
    LAUNCHES[name]()[0]
      .split(" ")
      .reduce((all, one) => all * Number(one), 1) / 256;
  const perGroup = (time() - bestOf(2, () => time("--quick"))) / (groups - 2);
  return (perGroup * groups) / race({ options: [] }, program("workloads"), name, SHRINK).nativeMs;
}
