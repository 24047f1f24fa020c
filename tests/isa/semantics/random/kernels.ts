// Writes the twin for a range of seeds: one kernel each, which depends on its seed alone.
import { Expressions, type Leaf, Random, SCALARS, TYPES } from "./expressions.ts";

const VARIABLES = 4;
const DEPTH = 2;

class KernelWriter {
  private readonly random: Random;
  private readonly variables: Leaf[];
  private readonly varying: Expressions;
  /** The same for the whole block, so that the compiler uses the scalar unit. */
  private readonly uniform: Expressions;
  private readonly functions: string[] = [];

  constructor(private readonly seed: number) {
    const random = new Random(Math.imul(seed, 0x632be5ab));
    this.random = random;
    this.variables = Array.from({ length: VARIABLES }, (_, i) => ({ type: random.pick(TYPES), text: `MINE(v${i})` }));
    const hash = { type: "u32", text: "MINE(hash)" };
    this.varying = new Expressions(random, [...this.variables, hash], "BLOCK * THREADS + thread");
    this.uniform = new Expressions(random, [], "BLOCK");
  }

  write(): string {
    const phases = Array.from({ length: 3 }, () => this.phase());
    const all = (line: (variable: Leaf, index: number) => string) => this.variables.map(line).join("\n");
    return `${this.functions.join("\n")}
KERNEL(random${this.seed}) {
PER_THREAD(u32, hash);
${all(({ type }, i) => `PER_THREAD(${type}, v${i});`)}
EACH_THREAD {
MINE(hash) = in.integers[thread];
${all(({ type, text }) => `${text} = ${this.varying.input(type)};`)}
}
${phases.join("\n")}
EACH_THREAD {
${all(({ text }, i) => `RESULT(${i}) = bits(${text});`)}
RESULT(${VARIABLES}) = MINE(hash);
}
}`;
  }

  /** Values die or turn into NaNs, so each is also folded into the hash. */
  private observe(expression: string): string {
    return `MINE(hash) = mix(MINE(hash), bits(${expression}));`;
  }

  private assign(value: (type: string) => string): string {
    const { type, text } = this.random.pick(this.variables);
    return `${text} = ${value(type)};\n${this.observe(text)}`;
  }

  private phase(): string {
    const { random, varying } = this;
    const plain = () => `EACH_THREAD {\n${this.statement(1)}\n${this.statement(0)}\n}`;
    const loop = () => `for (u32 turn = ${this.uniform.of("u32", 1)} % 3; turn < 4; turn++) {\n${this.shuffle()}\n}`;
    const branch = () => `if (${this.uniform.condition(1)}) {\nEACH_THREAD { ${this.statement(0)} }\n}`;
    const shared = () => {
      const type = random.pick(TYPES);
      return `{
SHARED ${type} tile[THREADS];
EACH_THREAD tile[thread ^ ${random.below(128)}] = ${varying.of(type, 1)};
BARRIER;
EACH_THREAD { ${this.observe(`tile[${varying.of("u32", 1)} % THREADS]`)} }
}`;
    };
    return random.pick([
      plain,
      plain,
      plain,
      plain,
      loop,
      branch,
      shared,
      () => this.shuffle(),
      () => this.atomics(),
    ])();
  }

  private shuffle(): string {
    const { random, varying } = this;
    const read = random.pick([
      () => `LANE_OF(${varying.of("u32", 1)})`,
      () => `LANE_OF(thread ^ ${random.below(32)})`,
      () => "BALLOT",
      () => `ROW_SHIFT(${1 + random.below(15)}, ${random.pick(["0", "MINE(hash)"])})`,
      () => `QUAD(${random.below(256)})`,
    ])();
    const use = `u32(${read} ${random.pick(["+", "-", "^", "&"])} MINE(hash))`;
    return `{\nEXCHANGE;\nPUBLISH(${varying.of("u32", 1)})\nEACH_THREAD { ${this.observe(use)} }\n}`;
  }

  private atomics(): string {
    const { random, varying } = this;
    const type = random.pick(["u32", "i32", "u64", "i64"]);
    const operation = random.pick(["add", "sub", "and", "or", "xor", "min", "max"]);
    const bin = `&bins[${random.pick([varying, this.uniform]).of("u32", 0)} % THREADS]`;
    return `{
SHARED ${type} bins[THREADS];
EACH_THREAD bins[thread] = ${varying.of(type, 0)};
BARRIER;
EACH_THREAD if (${varying.condition(1)}) __atomic_fetch_${operation}(${bin}, ${varying.of(type, 1)}, __ATOMIC_RELAXED);
BARRIER;
EACH_THREAD { ${this.observe("bins[thread]")} }
}`;
  }

  private statement(nesting: number): string {
    const { random, varying, uniform } = this;
    const inner = () => this.statement(nesting - 1);
    const simple = [
      () => this.assign((type) => varying.of(type, DEPTH)),
      () => this.assign((type) => varying.of(type, DEPTH)),
      () => this.observe(varying.of(random.pick(TYPES), DEPTH)),
      () => this.observe(uniform.of(random.pick(TYPES), DEPTH)),
    ];
    const compound = [
      () => `if (${varying.condition(1)}) {\n${inner()}\n} else {\n${inner()}\n}`,
      () => `for (u32 left = ${varying.of("u32", 1)} % 6; left > 0; left--) {
if (${varying.condition(1)}) ${random.pick(["break", "continue"])};
${inner()}
}`,
      () =>
        `switch (${varying.of("u32", 0)} % 5) {\ncase 0: { ${inner()} }\ncase 3: { ${inner()} break; }\ncase 4: MINE(hash)++;\n}`,
      () => this.call(),
      () => this.privateArray(),
    ];
    return random.pick(nesting > 0 ? compound : simple)();
  }

  private call(): string {
    const { random, varying } = this;
    return this.assign((type) => {
      const name = `called${this.seed}_${this.functions.length}`;
      const parameters = [type, random.pick(TYPES)].map((each, i) => ({ type: each, text: `p${i}` }));
      const body = new Expressions(random, parameters, "at");
      const declared = parameters.map((each) => `${each.type} ${each.text}`).join(", ");
      this.functions.push(`DEVICE __attribute__((noinline)) static ${type} ${name}(const Inputs &in, u32 at, ${declared}) {
if (${body.condition(1)}) return p0;
return ${body.of(type, DEPTH)};
}`);
      return `${name}(in, thread, ${parameters.map((each) => varying.of(each.type, 0)).join(", ")})`;
    });
  }

  /** By its size and its indices, it ends up in indexed registers or in private memory. */
  private privateArray(): string {
    const { random, varying } = this;
    const type = random.pick(SCALARS);
    const size = random.pick([3, 8, 16, 40]);
    const index = () => `${random.pick([varying, this.uniform]).of("u32", 0)} % ${size}`;
    return `{
${type} array[${size}];
for (u32 i = 0; i < ${size}; i++) array[i] = ${type}(u8(MINE(hash) + i));
array[${index()}] = ${varying.of(type, 0)};
${this.observe(`array[${index()}]`)}
}`;
  }
}

/** Kernels that LLVM 22 compiles wrongly when it optimises, as their assembly shows. Each gives way to another. */
const MISCOMPILED = {
  1047: "takes a borrow from the SCC of an s_xor whose lane mask has bits of inactive lanes",
  1195: "turns 0.0 - x into a negation, which gives -0.0",
  1450: "takes a carry from the SCC of such an s_xor",
};
const replaced = (seed: number) => (seed in MISCOMPILED ? 1_000_000 + seed : seed);

export function writeKernels(firstSeed: number, count: number): string {
  const kernels = Array.from({ length: count }, (_, index) => new KernelWriter(replaced(firstSeed + index)).write());
  return ['#include "random/operations.h"', ...kernels, ""].join("\n");
}
