import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { widened } from "../support/breadth.ts";
import { compile } from "../support/compile.ts";
import { bin } from "../support/run.ts";
import { expectClean, scenariosOf, source } from "./scenarios.ts";

const optimised = scenariosOf("waiting.hip");
const unoptimised = scenariosOf("waiting.hip", "-O0");
const SHORT_GRACE = ["--deadlock-grace", "0.2"];

describe.each(widened([["-O2", optimised, "10000000"]], [["-O0", unoptimised, "500000"]]))(
  "at %s",
  (_, scenario, tries) => {
    test.each([
      ["counting", /await_counting on GPU 0 waits for 0x\w+ to be 1; it is 0$/],
      ["backoff", /await_with_backoff on GPU 0 waits for 0x\w+ to pass [01]; it is 0$/],
      ["whole_block", /await_as_a_block on GPU 0 (polls|waits for) 0x/],
      ["mutex", /lock on GPU 0 waits for 0x\w+ to be 1; it is 0$/],
    ])("%s is certain", async (name, message) => {
      const { status, errors, stderr } = await scenario(`${name} bug`);
      expect([status, errors.length], stderr).toEqual([66, 1]);
      expect(errors[0].message).toMatch(/^nothing can go on/);
      expect(errors[0].message).toMatch(message);
    });

    test.each(widened(["bounded_poll"], ["long_search"]))("%s is no deadlock", async (name) =>
      expectClean(await scenario(name, SHORT_GRACE, { env: { TRIES: tries } })),
    );
  },
);

test.each(["counting", "whole_block", "value_wait", "full_device", "timed_poll", "ping_pong", "sleeping_host"])(
  "%s ends when it is right",
  async (name) => expectClean(await optimised(name, SHORT_GRACE)),
);

test("a thread that listens may yet set a flag in host memory", async () =>
  expectClean(await optimised("listening_host")));

test("a callback that listens may yet return", async () => expectClean(await optimised("listening_callback")));

test.each([
  ["any_of_several", "polls 4 more words"],
  ["joining_host", "to change from 0"],
  ["value_wait", "equals 1; it is 0"],
  ["callback_waits_for_itself", "its host function has not returned"],
])("%s is certain, with no check on", async (name, words) => {
  const { errors, stderr } = await optimised(`${name} bug`, ["--check", "none"]);
  expect(errors, stderr).toMatchObject([{ kind: "deadlock", message: expect.stringMatching(/^nothing can go on/) }]);
  expect(errors[0].message).toContain(words);
});

test("a lock that is never released is no overrun", async () => {
  const { errors, stderr } = await optimised("lock_never_released");
  expect(errors[0]?.message, stderr).toMatch(/^nothing can go on/);
  expect(errors[0].help).toContain("its holder never releases it");
});

test.each(widened(["1"], ["2"]))("a grid too large for its barrier, on %s threads", async (threads) => {
  const { errors, stderr } = await optimised("full_device bug", ["--threads", threads]);
  expect(errors[0]?.help, stderr).toContain("the GPU is full");
  expect(errors[0].sites.map(({ detail }) => detail).join()).toMatch(/to pass 230[34].*at a barrier/);
});

test.each([
  ["polling_host", /thread \d+ of process \d+ is \w+ outside HIP/],
  ["napping", /a counter decides a branch/],
])("%s is probable, and ended by --deadlock-grace", async (name, note) => {
  const { errors, stderr } = await optimised(`${name} bug`, SHORT_GRACE);
  expect(errors, stderr).toMatchObject([{ kind: "deadlock" }]);
  expect(errors[0].notes?.join()).toMatch(note);
});

test("a count that starts again at its limit bounds no poll, and each GPU's wait is shown", async () => {
  const { errors, stderr } = await optimised("collective", SHORT_GRACE);
  expect(errors, stderr).toMatchObject([{ kind: "deadlock", help: expect.stringContaining("same counts") }]);
  expect(stderr).toContain("2 waves stand here, on GPU 0, GPU 1");
});

test("a signal handler may yet set a flag in host memory", async () => expectClean(await optimised("alarmed_host")));

test("a flag that another kernel has dirtied is no overrun", async () => {
  const { errors, stderr } = await optimised("dirty_flag");
  expect(errors[0]?.message, stderr).toMatch(/^nothing can go on/);
  expect(errors[0].help).toMatch(/already 2 when this launch began: scribble/);
});

describe("a probable deadlock", () => {
  async function warned() {
    const program = await compile(source("waiting.hip"));
    const child = spawn(process.execPath, [bin, "run", "--json", "-", program, "fed_from_outside"]);
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].on("data", (text) => {
        output[name] += text;
      });
    }
    const ended = once(child, "close").then(([status]) => ({ status, ...output, ...JSON.parse(output.stdout) }));
    await expect.poll(() => output.stderr, { timeout: 100_000 }).toMatch(/warning\[deadlock\].*launched on.*help/s);
    return { child, ended };
  }

  test("is shown at once, outlasts Ctrl-Z, and is withdrawn when the wait ends", async () => {
    const { child, ended } = await warned();
    child.kill("SIGSTOP");
    await setTimeout(500);
    child.kill("SIGCONT");
    await setTimeout(1200);
    child.stdin.end("x");
    expect(await ended).toMatchObject({ status: 0, findings: [], stderr: expect.stringContaining("is withdrawn") });
  });

  test("is an error if the run is stopped while it stands", async () => {
    const { child, ended } = await warned();
    child.kill("SIGTERM");
    expect(await ended).toMatchObject({ status: 66, findings: [{ kind: "deadlock", severity: "error" }] });
  });
});

describe("schedules", () => {
  const failingSeed = (stderr: string) => /replay it with --seed (\d+)/.exec(stderr)?.[1] ?? "none";

  test("find the overrun barrier, tell its story, and replay it", async () => {
    const found = await optimised("overrun bug", ["--schedules", "32"]);
    expect(found.errors[0]?.message, found.stderr).toMatch(
      /(value was|exactly) 7, and .*barrier on .*GPU \d (overwrote it|can overwrite that) with 8 before this wave reads? it$/,
    );
    const replayed = await optimised("overrun bug", ["--seed", failingSeed(found.stderr)]);
    expect(replayed.errors[0].message).toBe(found.errors[0].message);
    expect((await optimised("overrun", ["--schedules", "4"])).status).toBe(0);
  });

  test("hold back one wave of a block", async () => {
    expectClean(await optimised("order_of_waves"));
    const { status, stderr } = await optimised("order_of_waves", ["--schedules", "64"]);
    expect([status, stderr]).toEqual([1, expect.stringContaining("replay it with --seed")]);
  });

  test("order streams by the seed alone", async () => {
    const orders = async () => (await optimised("order_of_streams", ["--schedules", "4"])).stdout.match(/\d{8}/g);
    const first = await orders();
    expect(new Set(first).size).toBe(4);
    expect(await orders()).toEqual(first);
  });
});
