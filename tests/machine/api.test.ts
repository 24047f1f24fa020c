import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Machine, type MachineOptions, run } from "../../src/index.ts";
import { compile, root } from "../support/compile.ts";
import { compileModule } from "./scenarios.ts";

async function open(options: MachineOptions = {}) {
  const machine = new Machine({ threads: 1, output: { write() {} }, ...options });
  onTestFinished(async () => void (await machine.close()));
  const code = machine.loadCode(readFileSync(await compileModule()));
  const one = { grid: 1, block: 1 };
  return { machine, code, one, append: code.kernel("append"), gpu: machine.devices[0] };
}

const numberIn = (bytes: ArrayBuffer) => new Int32Array(bytes)[0];

test("the example type-checks against the declarations, and runs", () => {
  const flags = "--ignoreConfig --noEmit --strict --module nodenext --target es2023 --types node".split(" ");
  execFileSync(join(root, "node_modules/.bin/tsc"), [...flags, "examples/machine-api/main.ts"], { cwd: root });
  const { stdout, stderr } = spawnSync("npm", ["run", "--silent", "example:api"], { cwd: root, encoding: "utf8" });
  const values = Array.from({ length: 16 }, (_, index) => 2 * 5 * index).join(" ");
  expect(stdout, stderr).toBe(`GPU 1 computed ${values}\nfound: no-access\n`);
  expect(stderr).toMatch(/demo\.hip:\d+ +in apply_window.*launched on GPU 1 +main\.ts:\d+/s);
});

test("streams, events, pools and variables", async () => {
  const { machine, code, gpu, append, one } = await open({ leakCheck: true });
  const [first, second] = [gpu.createStream({ blocking: false }), gpu.createStream({ blocking: false })];
  const number = first.malloc(4, gpu.createPool());
  first.fill(number, 0, 4);
  first.launch(append, { ...one, args: [number, 4] });
  second.wait(first.record());
  second.launch(append, { ...one, args: [BigInt(number), Int32Array.of(2)] });
  expect(numberIn(await second.read(number, 4))).toBe(42);
  expect(numberIn(await second.read(code.variable("total", gpu), 4))).toBe(106);
  second.free(number);
  gpu.malloc(100);
  expect((await machine.close()).findings).toMatchObject([
    { kind: "leak", message: expect.stringContaining("100 bytes") },
  ]);
});

test("findings name the caller's lines", async () => {
  const { machine, append, one, gpu } = await open();
  const number = gpu.malloc(4);
  gpu.nullStream.write(number, Int32Array.of(1));
  await gpu.synchronize();
  machine.devices[1].nullStream.launch(append, { ...one, args: [number, 1] });
  await machine.devices[1].synchronize();
  await machine.free(number);
  await expect(machine.free(number)).rejects.toThrow("freed");
  expect([...new Set(machine.findings.map(({ kind }) => kind))]).toEqual(["wrong-device", "invalid-free"]);
  expect(machine.findings.at(-1)?.sites[0].frames[0].file).toBe(import.meta.filename);
});

test("a deadlock rejects the wait", async () => {
  const { machine, code, one, gpu } = await open({ seed: 1 });
  const flag = gpu.malloc(4, "pinned");
  gpu.nullStream.launch(code.kernel("await"), { ...one, args: [flag] });
  await expect(gpu.synchronize()).rejects.toThrow("deadlocked");
  expect(machine.findings).toMatchObject([{ kind: "deadlock" }]);
});

test("bad input is refused by name", async () => {
  const { machine, code, gpu, append, one } = await open();
  const launch = (options: object) => () => gpu.nullStream.launch(append, { ...one, args: [0, 0], ...options });
  expect(() => new Machine({ gpus: 17 })).toThrow("gpus must be a whole number from 1 to 16");
  expect(() => machine.loadCode(Uint8Array.of(1, 2, 3))).toThrow("neither an offload bundle nor a code object");
  expect(() => machine.loadCode(process.execPath)).toThrow("no GPU code");
  expect(() => code.kernel("absent")).toThrow("no kernel absent");
  expect(() => gpu.malloc(1.5)).toThrow("whole number");
  expect(() => machine.reserve(100)).toThrow("multiple of 4096");
  expect(() => gpu.nullStream.wait({ synchronize: async () => {} })).toThrow("a stream event of this machine");
  expect(launch({ args: [0] })).toThrow("append takes 2 arguments, not 1");
  expect(launch({ args: [0, 0.5] })).toThrow("argument 2 of append needs its 4 bytes");
  expect(launch({ args: [0, 2 ** 32] })).toThrow("cannot hold");
  expect(launch({ block: 2048 })).toThrow("the limit is 1024");
  await code.unload();
  expect(launch({})).toThrow("unloaded");
  await machine.close();
  expect(() => gpu.malloc(4)).toThrow("closed");
});

test("a program that `run` starts has the whole GPU, and its report comes back", async () => {
  const program = await compile(join(root, "tests", "machine", "memory.hip"), { flags: ["-O1", "-g"] });
  let text = "";
  const { status, report } = await run([program, "overrun_of_a_whole_gpu"], {
    output: { write: (it) => (text += it) },
  });
  expect([status, report.findings[0].kind]).toEqual([66, "out-of-bounds"]);
  expect(text).toContain("206,158,430,208-byte");
  await expect(run([program], { gpus: 0 })).rejects.toThrow("--gpus must be");
});

test("a Machine refuses more than fits behind V8's bounds checks, and names the remedy", async () => {
  const { gpu } = await open();
  expect(() => gpu.malloc(12 * 2 ** 30)).toThrow(/limit of 11 GiB .* --no-wasm-bounds-checks/);
});
