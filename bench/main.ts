// Prints hipsan's speed and memory, as ratios within this run. Usage: npm run bench [-- SECTION...]
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { kernelTable } from "./kernels.ts";
import { libraryTable, llamaLines } from "./libraries.ts";
import {
  bareNodeMs,
  bestOf,
  type Command,
  elapsedMs,
  interleaved,
  ONE_THREAD,
  output,
  peakBytes,
  program,
  race,
  underHipsan,
} from "./measure.ts";
import { oclgrindRatio } from "./oclgrind.ts";
import { heading, line, median, row } from "./table.ts";

const WORKLOADS = ["triad", "matmul", "reduce", "nbody", "spmv", "mandelbrot"];
const PATTERNS = ["stencil", "transpose", "histogram", "softmax", "scan", "hash", "maths", "median", "axpy"];
const MIB = 2 ** 20;

const overheads = (scenario: string, count = 1): Command => underHipsan([], program("overheads"), scenario, count);
const oneKernelMs = (): number => bestOf(10, () => elapsedMs(overheads("kernel")));

const CALL_MAIN = `import ctypes, sys
words = (ctypes.c_char_p * 3)(*map(str.encode, sys.argv[1:]))
def descend(depth): return descend(depth - 1) if depth else ctypes.CDLL(sys.argv[1]).main(3, words)
sys.exit(descend(40))`;

const SECTIONS: Record<string, () => void | Promise<void>> = {
  workloads: () => kernelTable("workloads", WORKLOADS),
  oclgrind() {
    if (spawnSync("oclgrind-kernel", ["--version"]).error) return console.log("Oclgrind is not installed");
    heading("times the plain C++ loop", WORKLOADS);
    row("Oclgrind", WORKLOADS.map(oclgrindRatio));
  },
  patterns: () => kernelTable("patterns", PATTERNS, ["threaded", "allShared"]),
  libraries: libraryTable,
  llama: llamaLines,
  overheads() {
    const launchesMs = bestOf(3, () => race({ options: [] }, program("workloads"), "launches").deviceMs);
    line("an asynchronous launch", launchesMs / 10, "microseconds");
    line("a one-kernel program, start to exit", oneKernelMs() / bareNodeMs(), "times node -e 0");
    const [first, second] = output(underHipsan([], program("large-kernel")))
      .split("\n")
      .map(Number);
    line("compiling a very large kernel", first - second, "ms");
    const { pinned, registered } = interleaved(["pinned", "registered"], (kind) => Number(output(overheads(kind, 64))));
    line("a kernel on registered host memory", median(registered) / median(pinned), "times that on pinned memory");
    const small = interleaved(["small-pinned", "small-registered"], (kind) => Number(output(overheads(kind, 1000))));
    line("the same on an unaligned 64 KiB", median(small["small-registered"]) / median(small["small-pinned"]), "times");
  },
  python() {
    const library = program("overheads", "gfx942", "-shared", "-fPIC");
    const commands = {
      native: overheads("launches", 20_000),
      python: underHipsan([], "/usr/bin/python3", "-c", CALL_MAIN, library, "launches", 20_000),
    };
    const { native, python } = interleaved(["native", "python"], (from) => Number(output(commands[from])));
    line("a launch under 40 frames of Python", median(python) / median(native), "times one with none");
  },
  sparse() {
    if (!existsSync("/usr/include/rocsparse")) return console.log("rocSPARSE (librocsparse-dev) is not installed");
    const sparse = program("sparse", "gfx90a", "-lrocsparse");
    const firstResultMs = bestOf(5, () => elapsedMs(underHipsan([], sparse, 64)));
    line("first result from rocSPARSE", firstResultMs / oneKernelMs(), "times the one-kernel program");
    line("rocsparse_scsrmv, one thread", race({ options: ONE_THREAD }, sparse).ratio, "times the plain loop");
  },
  async memory() {
    const [small, large] = [await peakBytes(overheads("memory", 1)), await peakBytes(overheads("memory", 2048))];
    line("peak memory with 1 MiB touched", small / 1e6, "MB");
    line("peak memory beyond that with 2 GiB touched", (large - small) / (2047 * MIB), "times the bytes touched");
  },
  scaling() {
    const time = (scenario: string, count: number): number =>
      bestOf(2, () => Number(output(overheads(scenario, count))));
    for (const [scenario, count] of Object.entries({ work: 128, allocations: 10_000, launches: 20_000 })) {
      line(`ten times the ${scenario}`, time(scenario, 10 * count) / time(scenario, count), "times the time");
    }
  },
  async unordered() {
    for (const [shape, count] of Object.entries({ graph: 1000, streams: 300, pair: 3333 })) {
      const [small, large] = [count, 10 * count].map((size) => underHipsan([], program("unordered"), shape, size));
      line(`unordered ${shape}, ten times ${count}`, elapsedMs(large) / elapsedMs(small), "times the time");
      line("", (await peakBytes(large)) / (await peakBytes(small)), "times the memory");
    }
  },
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
const unknown = chosen.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown) {
  console.error(`no section is named ${unknown}; choose from ${Object.keys(SECTIONS).join(", ")}`);
  process.exit(2);
}
for (const name of chosen) {
  await SECTIONS[name]();
  console.log();
}
