// Takes each barrier, fence, wait and initialisation out of correct programs, or narrows it, one at a time.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, root } from "../../support/compile.ts";
import { run } from "../../support/run.ts";

const KINDS = {
  BARRIER: ["Barriers", /data-race|stream-race/],
  FENCE: ["Fences", /missing-fence/],
  SCOPE: ["Scopes of fences, narrowed", /missing-fence/],
  FLAG: ["Waits for a flag, and exit barriers", /data-race|stream-race/],
  COUNTER: ["Waits for a counter, in assembly", /missing-wait/],
  WAIT: ["Waits for an event or a stream", /stream-race|use-after-free/],
  INIT: ["Initialisations", /uninitialized/],
} as const;

/** A statement belongs to the program that follows its kernel, or that it stands in. */
function readMutants(name: string, arch: string) {
  const source = join(root, "tests", "checks", "mutants", `${name}.hip`);
  const lines = readFileSync(source, "utf8").split("\n");
  const programs = lines.flatMap((text, at) => {
    const program = /^PROGRAM\((\w+)\)/.exec(text)?.[1];
    return program ? [{ source, program, end: lines.indexOf("}", at) }] : [];
  });
  const mutants = lines.flatMap((text, at) => {
    const kind = new RegExp(`(${Object.keys(KINDS).join("|")})\\(`).exec(text)?.[1] as keyof typeof KINDS | undefined;
    const fate = new RegExp(`// (spare|unseen)( on ${arch})?:`).exec(text)?.[1] ?? "caught";
    return kind
      ? [{ source, program: programs.find(({ end }) => end > at)?.program ?? "", line: at + 1, kind, fate }]
      : [];
  });
  return { programs, mutants };
}

const filesFor = (arch: string) => ["kernels", "streams", "collectives"].map((name) => readMutants(name, arch));

describe.each(["gfx942", "gfx1100"])("on %s", (arch) => {
  const programs = filesFor(arch).flatMap((file) => file.programs);
  const mutants = filesFor(arch).flatMap((file) => file.mutants);
  const without = async (source: string, program: string, line: number) =>
    run([await compile(source, { arch }), program], { options: ["--check", "all"], env: { REMOVED: `${line}` } });

  test.each(programs)("$program is correct", async ({ source, program }) => {
    const { status, errors, stderr } = await without(source, program, 0);
    expect({ status, errors }, stderr).toEqual({ status: 0, errors: [] });
  });

  test.each(mutants)(
    "$program without the $kind on line $line is $fate",
    async ({ source, program, line, kind, fate }) => {
      const { status, errors, stderr } = await without(source, program, line);
      if (fate === "caught") expect(errors.map((error) => error.kind).join(), stderr).toMatch(KINDS[kind][1]);
      else expect(errors, stderr).toEqual([]);
      if (fate === "spare") expect(status).toBe(0);
    },
  );
});

test("docs/checks.md gives these counts", () => {
  const page = readFileSync(join(root, "docs", "checks.md"), "utf8");
  const mutants = filesFor("gfx942").flatMap((file) => file.mutants);
  for (const [kind, [name]] of Object.entries(KINDS)) {
    const count = (fate: string) => mutants.filter((it) => it.kind === kind && it.fate === fate).length;
    expect(page).toContain(
      `| ${name} | ${count("caught") + count("unseen")} | ${count("caught")} | ${count("spare")} |`,
    );
  }
});
