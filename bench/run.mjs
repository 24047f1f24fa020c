// Prints hipsan's speed and memory, as ratios within this run. Usage: npm run bench [-- SECTION...]
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { bestOf, elapsedMs, geometricMean, output, peakBytes, program, race, underHipsan } from "./measure.mjs";
import { oclgrindRatio } from "./oclgrind.mjs";

const WORKLOADS = ["triad", "matmul", "reduce", "nbody", "spmv", "mandelbrot"];
const PATTERNS = ["stencil", "transpose", "histogram", "softmax", "scan", "hash", "maths", "median", "axpy"];
const ONE_THREAD = ["--threads", "1"];
const MIB = 2 ** 20;

const figure = (value) => value.toFixed(value < 100 ? 2 : 0);
const line = (label, value, unit) => console.log(`${label.padEnd(46)}${figure(value).padStart(9)} ${unit}`);
const cells = (label, values) => console.log(label.padEnd(30) + values.map((value) => value.padStart(11)).join(""));
const row = (label, values) => cells(label, [...values, geometricMean(values)].map(figure));

/** A busy neighbour on the same core can halve the speed of a whole process. */
const fastest = (measure) => [measure(), measure(), measure()].sort((a, b) => a.deviceMs - b.deviceMs)[0];

function kernelTable(source, names) {
  const measure = (...options) => names.map((name) => fastest(() => race(options, program(source), name)));
  const pick = (results, field) => results.map((result) => result[field]);
  cells("times the plain C++ loop", [...names, "geo. mean"]);
  const usual = measure(...ONE_THREAD);
  row("default checks", pick(usual, "ratio"));
  for (const checks of ["none", "all"])
    row(`--check ${checks}`, pick(measure(...ONE_THREAD, "--check", checks), "ratio"));
  const shared = measure("--threads", "2");
  row(
    "speed-up with two threads",
    usual.map(({ deviceMs }, index) => deviceMs / shared[index].deviceMs),
  );
  row("million wave instructions/s", pick(usual, "millionsPerSecond"));
}

const overheads = (scenario, count = 1) => underHipsan([], program("overheads"), scenario, count);
const oneKernelMs = () => bestOf(10, () => elapsedMs(overheads("kernel")));

const SECTIONS = {
  workloads: () => kernelTable("workloads", WORKLOADS),
  oclgrind() {
    if (spawnSync("oclgrind-kernel", ["--version"]).error) return console.log("Oclgrind is not installed");
    cells("times the plain C++ loop", [...WORKLOADS, "geo. mean"]);
    row("Oclgrind", WORKLOADS.map(oclgrindRatio));
  },
  patterns: () => kernelTable("patterns", PATTERNS),
  overheads() {
    line(
      "an asynchronous launch",
      fastest(() => race([], program("workloads"), "launches")).deviceMs / 10,
      "microseconds",
    );
    const bareNodeMs = bestOf(10, () => elapsedMs([process.execPath, ["-e", "0"]]));
    line("a one-kernel program, start to exit", oneKernelMs() / bareNodeMs, "times node -e 0");
    const [first, second] = output(underHipsan([], program("large-kernel"))).split("\n");
    line("compiling a very large kernel", first - second, "ms");
  },
  library() {
    if (!existsSync("/usr/include/rocsparse")) return console.log("rocSPARSE (librocsparse-dev) is not installed");
    const sparse = program("sparse", "gfx90a", "-lrocsparse");
    const firstResultMs = bestOf(5, () => elapsedMs(underHipsan([], sparse, 64)));
    line("first result from rocSPARSE", firstResultMs / oneKernelMs(), "times the one-kernel program");
    line("rocsparse_scsrmv, one thread", race(ONE_THREAD, sparse).ratio, "times the plain loop");
  },
  async memory() {
    const [small, large] = [await peakBytes(overheads("memory", 1)), await peakBytes(overheads("memory", 2048))];
    line("peak memory with 1 MiB touched", small / 1e6, "MB");
    line("peak memory beyond that with 2 GiB touched", (large - small) / (2047 * MIB), "times the bytes touched");
  },
  scaling() {
    const time = (scenario, count) => bestOf(2, () => Number(output(overheads(scenario, count))));
    for (const [scenario, count] of Object.entries({ work: 128, allocations: 10_000, launches: 20_000 })) {
      line(`ten times the ${scenario}`, time(scenario, 10 * count) / time(scenario, count), "times the time");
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
