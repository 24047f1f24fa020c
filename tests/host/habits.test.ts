// What a program does to its own process neither harms it nor hides its faults.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compile } from "../support/compile.ts";
import { runScript } from "../support/docs.ts";
import { bin, run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { cc, here, lineOf, standIn } from "./programs.ts";

const folder = scratchFolder();
let object: string;
let program: string;

function link(name: string, ...flags: string[]) {
  execFileSync("c++", [object, "-o", join(folder, name), "-Wl,--no-as-needed", ...flags, "-lamdhip64", "-pthread"]);
  return join(folder, name);
}

beforeAll(async () => {
  object = await compile(here("habits.hip"), { flags: ["-O1", "-g", "-c", "-fPIC"] });
  program = link("habits");
});

describe("work that is queued when a process ends", () => {
  test.each(["exit-at-once", "exec"])("is checked after %s", async (ending) => {
    const { status, findings, stderr } = await run([program, "overrun", ending]);
    expect([status, findings], stderr).toMatchObject([66, [{ kind: "out-of-bounds" }]]);
    expect(findings[0].sites[0].frames[0].line).toBe(lineOf("habits.hip", "fill"));
  });

  test.each(["leave-waiting-kernel", "leave-host-function", "leave-pageable-work"])(
    "is no finding, but is named, if it needs the process: %s",
    async (habit) => {
      const ran = await run([program, habit, "exit-at-once"], { env: { HSA_XNACK: "1" } });
      expect(ran).toMatchObject({ status: 0, findings: [], stderr: expect.stringContaining("left queued work") });
    },
  );
});

describe("descriptors", () => {
  test("may be closed, and their numbers given to other files", async () => {
    const ran = await run([program, "work", "replace-descriptors", "replace-descriptors", "work"]);
    expect(ran).toMatchObject({ status: 0, stdout: "right\nhello\nhello\nright\n", stderr: "" });
  });

  test("do not take the place of a standard stream that is closed", async () => {
    expect(await run([program, "close-output"])).toMatchObject({ status: 0, stderr: "" });
  });

  test("are named when there are too few", async () => {
    const ran = await run([program, "use-up-descriptors", "work"]);
    expect(ran).toMatchObject({ status: 125, stderr: expect.stringMatching(/too many open files.*ulimit -n/) });
  });
});

test("a process that the program leaves at work is waited for", async () => {
  expect((await run([program, "go-to-background", "overrun"])).findings).toMatchObject([{ kind: "out-of-bounds" }]);
});

test("a child that execle gives an empty environment stays in the run", async () => {
  expect(await run([program, "exec-with-own-environment"])).toMatchObject({ status: 0, stdout: "right\n" });
});

test("a process that is killed during its first call is not accused", async () => {
  expect(await run([program, "kill-starting-children"])).toMatchObject({ status: 0, findings: [] });
});

test("under nohup, a hang-up of the whole group is ignored", async () => {
  const script = `setsid --wait bash -c 'nohup "$@"' - "${process.execPath}" "${bin}" run ./habits hang-up work`;
  expect(await runScript(script, folder)).toEqual({ status: 0, output: "right\n" });
});

test("other threads go on when the first has ended", async () => {
  expect(await run([program, "work", "end-main-thread"])).toMatchObject({ status: 0, stdout: "right\nright\n" });
});

describe("thread-local storage that must be static", () => {
  test("jemalloc has it, linked or preloaded", async () => {
    const expected = { status: 0, stdout: "right\n", stderr: "" };
    expect(await run([link("jemalloc", "-l:libjemalloc.so.2"), "work"])).toMatchObject(expected);
    expect(await run(["env", "LD_PRELOAD=libjemalloc.so.2", program, "work"])).toMatchObject(expected);
  });

  test("several libraries have it, and the program's children do not inherit the room", async () => {
    const libraries = [3000, 300_000].map((bytes) => {
      const input = `__thread char own${bytes}[${bytes}]; char *get${bytes}(void) { return own${bytes}; }`;
      const path = join(folder, `libtls${bytes}.so`);
      execFileSync("cc", ["-xc", "-", "-shared", "-fPIC", "-ftls-model=initial-exec", "-o", path], { input });
      return path;
    });
    const ran = await run([link("tls", ...libraries), "work", "print-environment"]);
    expect(ran).toMatchObject({ status: 0, stdout: expect.stringMatching(/^right\n.*^PATH=/ms) });
    expect(ran.stdout).not.toContain("GLIBC_TUNABLES");
  });
});

test("a library's thread-local variable keeps its value while another thread allocates its own", async () => {
  const [linked, opened] = ["linked", "opened"].map((name) => {
    const input = "__thread int value; int *own(void) { return &value; }";
    execFileSync("cc", ["-xc", "-", "-shared", "-fPIC", "-o", join(folder, `lib${name}.so`)], { input });
    return join(folder, `lib${name}.so`);
  });
  expect((await run([cc("thread-locals.c", join(folder, "locals"), linked), opened])).stdout).toBe("7\n");
  // Debian 12's glibc would not lose it, so look for the remedy too.
  expect(execFileSync("readelf", ["-lW", standIn("libhipsan-audit.so")], { encoding: "utf8" })).toMatch(/^ +TLS /m);
});

test("an allocator in a library may count in a plain thread-local variable", async () => {
  const input = `__thread long count; void *__libc_malloc(unsigned long);
    void *malloc(unsigned long bytes) { return count++, __libc_malloc(bytes); }`;
  const library = join(folder, "libcounting.so");
  execFileSync("cc", ["-xc", "-", "-shared", "-fPIC", "-o", library], { input });
  expect(await run([link("counting", library), "work"])).toMatchObject({ status: 0, stdout: "right\n", stderr: "" });
});

describe.each(["thread", "leak", "address"])("with -fsanitize=%s", (sanitizer) => {
  test("a correct program passes, and a faulty kernel is found", async () => {
    const sanitized = link(sanitizer, `-fsanitize=${sanitizer}`);
    const stderr = expect.stringMatching(/^(hipsan: the host check is off .*\n)?$/);
    expect(await run([sanitized, "work"])).toMatchObject({ status: 0, stdout: "right\n", findings: [], stderr });
    expect((await run([sanitized, "overrun"])).findings).toMatchObject([{ kind: "out-of-bounds" }]);
  });
});

test("a program's own allocator is not called before it is ready", async () => {
  const ran = await run([link("late-calloc", here("late-calloc.cpp")), "work"]);
  expect(ran).toMatchObject({ status: 0, stdout: "right\n", stderr: "" });
});

test("ThreadSanitizer sees the host's races, and the order of callbacks", async () => {
  const source = here("sanitized.cpp");
  const built = join(folder, "sanitized");
  execFileSync("c++", ["-g", "-fsanitize=thread", "-D__HIP_PLATFORM_AMD__", source, "-o", built, "-lamdhip64"]);
  expect(await run([built])).toMatchObject({ status: 0, stdout: "6 0\n" });
  expect((await run([built, "race"])).stderr).toContain("ThreadSanitizer: data race");
});
