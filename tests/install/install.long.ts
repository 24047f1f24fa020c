// From a fresh clone to an installed command, outside this checkout and never as root.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { pythonWith } from "../python/environments.ts";
import { compile, root } from "../support/compile.ts";
import { scriptsOn } from "../support/docs.ts";
import { scratchFolder } from "../support/scratch.ts";
import { BARE_TOOLS, handOver, newUser } from "./user.ts";

const scratch = scratchFolder();
afterAll(() => void execFileSync("chmod", ["-R", "u+w", scratch]));
const [repository, clone, program, triton] = ["repository", "clone", "program", "triton"].map((name) =>
  join(scratch, name),
);
const git = (cwd: string, ...args: string[]) => execFileSync("git", args, { cwd, encoding: "utf8" });
const shown = (words: string) =>
  [...scriptsOn("README.md"), ...scriptsOn("docs/install.md")].find((script) => script.includes(words)) as string;
const WITH_GIT = [...BARE_TOOLS, "git", "sed", "basename", "uname"];
type User = ReturnType<typeof newUser>;

function succeed({ shell }: User, script: string, cwd?: string): string {
  const { status, output } = shell(script, cwd);
  expect(status, output).toBe(0);
  return output;
}

/** The command works from a package that nobody may write to. */
function expectWorking(user: User, hipsan: string, modules: string, node: number) {
  execFileSync("chmod", ["-R", "a-w", modules]);
  expect(succeed(user, `${hipsan} doctor`)).toMatch(new RegExp(`^ok +Node ${node}\\.`));
  const { status, output } = user.shell(`${hipsan} run --json report.json -- ${program}`);
  expect(status, output).toBe(66);
  expect(output).toMatch(/error\[out-of-bounds\].*\n.*oob-one-past-end\.hip:\d+ {2}in ramp/);
  expect(user.shell(`${hipsan} report --html report.html report.json`).status).toBe(66);
  // Triton builds its own launcher, with the system's compiler.
  const example = join(modules, "hipsan/examples/triton/softmax.py");
  const python = user.shell(`PATH="$PATH:/usr/bin" ${hipsan} run -- ${triton}/bin/python "${example}"`);
  expect(python.status, python.output).toBe(66);
  expect(python.output).toMatch(/error\[out-of-bounds\].*\n.*softmax\.py:20 {2}in softmax/);
}

beforeAll(async () => {
  for (const file of git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(repository, file));
  }
  git(repository, "init", "--quiet");
  git(repository, "add", ".");
  git(repository, "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "--quiet", "-m", "Snapshot");
  git(scratch, "clone", "--quiet", "--no-hardlinks", repository, clone);
  for (const folder of [repository, clone]) handOver(folder);
  cpSync(await compile(join(root, "tests/cases/oob-one-past-end.hip")), program);
  // The original may lie in a home that the users cannot enter.
  execFileSync("cp", ["-a", dirname(dirname(pythonWith("triton"))), triton]);
});

describe("a fresh clone, with only Node 20 and a C compiler", () => {
  const user = newUser(scratch, "newcomer", 20, BARE_TOOLS);

  test("npm start sets itself up and runs the demo twice", () => {
    const output = succeed(user, shown("npm start"), clone);
    expect(output).toMatch(/error\[wrong-device\].*\n +--> examples\/demo\/demo\.hip:33 /);
    expect(output).toMatch(/exit status 66\n.*GPU 1: 16 of 16 values are right\nexit status 0/s);
  });

  test("the README's commands pack and install it", () => {
    expect(succeed(user, shown("npm pack"), clone)).toContain("hipsan can run HIP programs here");
  });
});

describe.each([20, 24])("on Node %i", (node) => {
  test("from the tarball, with install scripts off and no compiler", () => {
    const user = newUser(scratch, `tarball é ${node}`, node, ["sh", "env", "addr2line"]);
    const tarball = readdirSync(clone).find((name) => name.endsWith(".tgz"));
    succeed(user, `TARBALL=${clone}/${tarball}; ${shown("--ignore-scripts")}`);
    expectWorking(user, "hipsan", join(user.prefix, "lib/node_modules"), node);
  });

  test("from a git URL, with its API and types", () => {
    const user = newUser(scratch, `git-${node}`, node, WITH_GIT);
    succeed(user, `echo '{ "type": "module" }' > package.json`);
    succeed(user, `URL=${pathToFileURL(repository)}; ${shown("--save-dev")}`);
    expectWorking(user, "node_modules/.bin/hipsan", join(user.home, "node_modules"), node);

    const consumer = `import { Machine, run } from "hipsan";
      import schema from "hipsan/schema/report.schema.json" with { type: "json" };
      const { status, report } = await run(["${program}"], { gpus: 1 });
      const machine = new Machine({ gpus: 3 });
      console.log("API:", status, report.findings[0].kind, machine.devices.length, schema.title);
      await machine.close();\n`;
    writeFileSync(join(user.home, "use.js"), consumer);
    expect(succeed(user, "node use.js")).toContain("API: 66 out-of-bounds 3 hipsan report");
    writeFileSync(join(user.home, "use.ts"), `${consumer}// @ts-expect-error\nrun([], { gpus: "one" });\n`);
    const options = "--strict --noEmit --module nodenext --target es2022 use.ts".split(" ");
    const checked = spawnSync(join(root, "node_modules/.bin/tsc"), options, { cwd: user.home, encoding: "utf8" });
    expect([checked.stdout, checked.status]).toEqual(["", 0]);
  });

  test("from a git URL, globally", () => {
    const user = newUser(scratch, `global-git-${node}`, node, WITH_GIT);
    const url = pathToFileURL(repository);
    expect(user.shell(`npm install --global git+${url}`).output).toContain("needs --install-links");
    succeed(user, `URL=${url}; ${shown("--install-links")}`);
    expectWorking(user, "hipsan", join(user.prefix, "lib/node_modules"), node);
  });
});
