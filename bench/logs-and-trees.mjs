// Times `hipsan explain` on made-up traces, and `hipsan compat` on a made-up tree and on librocsparse:
//   node bench/logs-and-trees.mjs [MEGABYTES...]
// It needs GNU time, and as much room in the temporary folder as the largest trace takes.
import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const hipsan = fileURLToPath(new URL("../dist/hipsan.js", import.meta.url));
const ROCSPARSE = "/usr/lib/x86_64-linux-gnu/librocsparse.so.0";
const TREE_FILES = 10_000;
const folder = mkdtempSync(join(tmpdir(), "hipsan-bench-"));

/**
 * Prints the cost of a command, after checking that its report is the expected one.
 * @type {(label: string, args: string[], isRight: (report: any) => boolean) => void}
 */
function measure(label, args, isRight) {
  const [times, json] = [join(folder, "times"), join(folder, "report.json")];
  const command = [process.execPath, hipsan, ...args, "--json", json];
  rmSync(json, { force: true });
  const { stderr } = spawnSync("/usr/bin/time", ["-q", "-o", times, "-f", "%U %S %M", ...command]);
  if (!existsSync(json)) throw new Error(`${label}: there is no report: ${stderr}`);
  if (!isRight(JSON.parse(readFileSync(json, "utf8")))) throw new Error(`${label}: the report is wrong`);
  const [user, system, kibibytes] = readFileSync(times, "utf8").split(" ").map(Number);
  console.log(
    `${label.padEnd(40)} ${(user + system).toFixed(1).padStart(6)} s of CPU ${Math.round(kibibytes / 976.6)} MB`,
  );
}

/**
 * Each step allocates at a new address and launches; every eighth buffer is never freed.
 * @type {(path: string, megabytes: number) => string}
 */
function writeTrace(path, megabytes) {
  /** @type {(text: string) => string} */
  const line = (text) =>
    `:3:hip_memory.cpp           :650 : 4815821610368 us: [pid:4242  tid:0x70536bbc5640] ${text}\n`;
  /** @type {(name: string, args: string, result?: string) => string} */
  const call = (name, args, result = "") =>
    line(`\x1b[32m ${name} ( ${args} ) \x1b[0m`) + line(`${name}: Returned hipSuccess : ${result}`);
  /** @type {(address: number) => string} */
  const hex = (address) => `0x${address.toString(16)}`;
  let address = 0x7000_0000_0000;
  writeFileSync(path, "");
  for (let written = 0; written < megabytes * 1e6; ) {
    let text = "";
    for (let step = 0; step < 1000; step++) {
      address += 2 ** 22;
      if (step % 8 !== 0) text += call("hipFree", hex(address - 2 ** 22));
      text += call("hipMalloc", "0x7ffe8f33e2a8, 8192", hex(address));
      text += call("hipMemcpy", `${hex(address)}, 0x7ffe8f33e0e0, 8192, hipMemcpyHostToDevice`);
      text += line("\x1b[32m hipLaunchKernel ( 0x4010, {8,1,1}, {256,1,1}, 0x7ffe8f33e000, 0, stream:<null> ) \x1b[0m");
      text += line(`Arg0:   = ptr:${hex(address)} obj:[${hex(address)}-${hex(address + 8192)}]`);
      text += line("Arg1:   = val:2048") + line(`ShaderName : _Z5scaleILi${step}EEvPfi`);
      text += line("hipLaunchKernel: Returned hipSuccess : ");
    }
    appendFileSync(path, text);
    written += text.length;
  }
  appendFileSync(path, `Memory access fault by GPU node-2 on address ${hex(address + 8192)}. Reason: Unknown.\n`);
  return hex(address);
}

/**
 * Files of 400 lines, in which every hundredth has one unguarded name.
 * @type {(root: string) => void}
 */
function writeTree(root) {
  /** @type {(n: number) => string} */
  const body = (n) => `// Copies part ${n}; hipMemAllocationTypeUncached is not needed here.
void copy${n}(float* to, const float* from, size_t count) {
  CHECK(hipMemcpy(to, from, count * sizeof(float), hipMemcpyDefault), "copy ${n}");
}\n`;
  const bodies = Array.from({ length: 100 }, (_, n) => body(n)).join("");
  for (let n = 0; n < TREE_FILES; n++) {
    const part = join(root, `part${n % 100}`);
    mkdirSync(part, { recursive: true });
    const guard = n % 100 === 0 ? "1" : "HIP_VERSION > 70051831";
    const use = `#if ${guard}\nauto type = hipMemAllocationTypeUncached;\n#endif\n`;
    writeFileSync(join(part, `file${n}.hip`), `#include <hip/hip_runtime.h>\n${bodies}${use}`);
  }
}

try {
  for (const megabytes of process.argv.length > 2 ? process.argv.slice(2).map(Number) : [250, 500, 1000]) {
    const path = join(folder, "trace.log");
    const last = writeTrace(path, megabytes);
    measure(`explain, ${megabytes} MB`, ["explain", path], ({ faults }) => faults[0].allocation.address === last);
  }
  writeTree(join(folder, "tree"));
  /** @type {(report: { findings: { severity: string }[] }) => number} */
  const errors = ({ findings }) => findings.filter(({ severity }) => severity === "error").length;
  measure(
    `compat, ${TREE_FILES} files`,
    ["compat", join(folder, "tree")],
    (report) => errors(report) === TREE_FILES / 100,
  );
  measure("compat, librocsparse", ["compat", ROCSPARSE], ({ binaries }) => binaries[0].gpus.includes("gfx1030"));
} finally {
  rmSync(folder, { recursive: true });
}
