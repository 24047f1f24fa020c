import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";
import { expect, test } from "vitest";
import { enableWasmFeatures, tuneWasmCompiler } from "../../src/wasm/features.ts";
import { root } from "../support/compile.ts";
import { run, start } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { killAtRandom } from "./kills.ts";
import { processesWith, scenarioProgram } from "./programs.ts";

const folder = scratchFolder();
const NOBODY = 65534;

test("kills at random moments leave no orphan, hang or half-written report", () => killAtRandom(folder, 8));

function rejectsBytecodeOf(program: string) {
  const name = readdirSync(join(root, "dist")).find((name) => name.startsWith(`${program}-`) && name.endsWith(".js"));
  const bundle = join(root, "dist", name);
  return new Script(readFileSync(bundle, "utf8"), { cachedData: readFileSync(`${bundle}.cache`) }).cachedDataRejected;
}

test("the bytecode that the build saved fits the command, and its workers once it has set its flags", () => {
  expect(rejectsBytecodeOf("command")).toBe(false);
  tuneWasmCompiler();
  enableWasmFeatures();
  expect(rejectsBytecodeOf("worker")).toBe(false);
});

async function duringRun(look: (hipsan: number, socket: string) => void) {
  const program = await scenarioProgram(folder);
  const { child, printed, ended } = start(["run", program, "clean", "pause"]);
  try {
    await printed("started");
    const environments = processesWith(program).map((pid) => readFileSync(`/proc/${pid}/environ`, "utf8"));
    look(child.pid as number, /HIPSAN_SOCKET=([^\0]+)/.exec(environments.join())?.[1] as string);
  } finally {
    child.kill();
    await ended;
  }
}

test("the machine's memory is a file without a name, for its owner alone", () =>
  duringRun((pid) => {
    const descriptors = readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`);
    const memory = descriptors.filter((path) => readlinkSync(path).startsWith("/memfd:hipsan"));
    expect(memory.map((path) => statSync(path))).toMatchObject([{ mode: 0o100600, nlink: 0 }]);
  }));

test.runIf(process.getuid?.() === 0)("the socket turns another user away (needs root, to be that user)", () =>
  duringRun((_, socket) => {
    const code = `import socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect("\\0" + sys.argv[1])
print(len(socket.recv_fds(link, 8, 1)[1]))`;
    const descriptorsFor = (uid: number) =>
      spawnSync("/usr/bin/python3", ["-c", code, socket], { uid, cwd: "/", encoding: "utf8" }).stdout;
    expect([descriptorsFor(0), descriptorsFor(NOBODY)]).toEqual(["1\n", "0\n"]);
  }),
);

test("a kernel's finding survives a temporary folder that does not exist", async () => {
  const { errors, stderr } = await run([join(root, "examples/demo/demo"), "--bug"], { env: { TMPDIR: "/nowhere" } });
  expect(errors, stderr).toMatchObject([{ kind: "wrong-device" }]);
});
