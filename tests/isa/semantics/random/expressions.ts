// Random C++ expressions over integers of every width, three float types and two-element vectors.

export class Random {
  constructor(private state: number) {}

  below(limit: number): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) % limit;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }
}

const INTEGERS = ["u8", "i8", "u16", "i16", "u32", "i32", "u32", "i32", "u64", "i64"];
const FLOATS = ["f16", "f32", "f32", "f64"];
export const SCALARS = [...INTEGERS, ...FLOATS];
export const TYPES = [...SCALARS, ...FLOATS, "u16x2", "i16x2", "f16x2", "f32x2"];

// In a form, $ is an expression of the form's type T, and each @ word is one of what the word says.
const builtin = (names: string, args: string) =>
  names.split(" ").map((name) => `__builtin_elementwise_${name}(${args})`);
const ANY = ["$ + $", "$ - $", "$ * $", "-$", "@bool ? $ : $"];
const ANY_INTEGER = [
  ...ANY,
  "$ & $",
  "$ | $",
  "$ ^ $",
  "~$",
  "$ * $ + $",
  ...builtin("min max add_sat sub_sat", "$, $"),
];
const ANY_FLOAT = [...ANY, "fused($, $, $)", "smaller($, $)", "larger($, $)", ...builtin("abs", "$")];
const SWIZZLES = ["$.yx", "$.xx", "$.yy", "T{@element, @element}", "T{$.y, $.x}"];
const FORMS = {
  integer: [
    ...ANY_INTEGER,
    ...builtin("bitreverse popcount", "$"),
    ...["$ / divisor($)", "$ % divisor(@constant)", "highProduct($, $)", "low24($) * low24($) + $", "$ + $ + $"],
    ...["shiftLeft($, $)", "shiftRight($, $)", "shiftLeft($, @constant) + $", "shiftLeft($, @constant) | $"],
    ...["shiftRight($, @constant) & 255", "shiftRight($, $) & 31", "funnel($, $, $)", "swapBytes($)"],
    ...[
      "magnitude($)",
      "leadingZeros($)",
      "trailingZeros($)",
      "($ & 0xff00ff) | ($ & ~0xff00ff)",
      "($ & ~$) ^ $",
      "$ + @bool",
    ],
    ...["smaller(larger($, $), $)", "smaller(smaller($, $), $)", "smaller(larger($, T(3)), T(90))", "$ - @bool"],
    ...["@integer", "@integer", "T(@integer) * T(@integer) + $", "truncated<T>(@float)", "bits(@float)", "@part"],
  ],
  float: [
    ...ANY_FLOAT,
    ...builtin("floor ceil trunc rint round sqrt", "$"),
    ...builtin("minimum maximum", "$, $"),
    ...["$ / $", "$ / $", "withSign($, $)", "scaled($, @i32)", "scaled($, @i8)", "split($)", "fused(-$, $, @constant)"],
    ...["smaller(larger($, T(0)), T(1))", "larger(smaller($, $), $)", "fused(f32(@f16), @f32, f32(@f16))"],
    ...["@integer", "@float", "@float", "@part"],
  ],
  integerVector: [...ANY_INTEGER, ...SWIZZLES, "$ << ($ & 15)", "$ >> ($ & 15)"],
  floatVector: [...ANY_FLOAT, ...SWIZZLES, "fused($.yx, -$, $.xx)"],
};
const COMPARISONS = ["$ < $", "$ <= $", "$ > $", "$ >= $", "$ == $", "$ != $", "!($ < $)", "!($ >= $)"];
const CONDITIONS = {
  integer: [...COMPARISONS, "$ & 4", "sumOverflows($, $)", "productOverflows($, $)"],
  float: [
    ...COMPARISONS,
    "__builtin_isunordered($, $)",
    "__builtin_islessgreater($, $)",
    "__builtin_isfpclass($, @class)",
  ],
};
const INTEGER_CONSTANTS = [
  "0",
  "1",
  "2",
  "3",
  "8",
  "16",
  "24",
  "31",
  "64",
  "-1",
  "-16",
  "255",
  "1000",
  "-30000",
  "65535",
];
const WIDE_CONSTANTS = ["0x80000000ll", "-0x7654321ll", "0xfedcba98ll", "0x123456789abcdefll"];
const FLOAT_CONSTANTS = ["0.0", "-0.0", "0.5", "1", "-1", "2", "-4", "0.15915494309189532", "3.25", "-0.1", "1000"];

const isFloat = (type: string) => type[0] === "f";
const isVector = (type: string) => type.endsWith("x2");

export interface Leaf {
  type: string;
  text: string;
}

export class Expressions {
  /** `index` is an expression that picks among the inputs. */
  constructor(
    private readonly random: Random,
    private readonly leaves: Leaf[],
    private readonly index: string,
  ) {}

  of(type: string, depth: number): string {
    if (depth <= 0) return this.leaf(type);
    const kind = `${isFloat(type) ? "float" : "integer"}${isVector(type) ? "Vector" : ""}` as const;
    return `${type}(${this.fill(this.random.pick(FORMS[kind]), type, depth)})`;
  }

  condition(depth: number): string {
    const { random } = this;
    if (random.below(5) === 0)
      return `(${this.condition(depth - 1)} ${random.pick(["&&", "||", "!="])} ${this.condition(depth - 1)})`;
    const type = random.pick(SCALARS);
    return `bool(${this.fill(random.pick(CONDITIONS[isFloat(type) ? "float" : "integer"]), type, depth)})`;
  }

  input(type: string): string {
    if (isVector(type)) return `${type}{${this.input(type.slice(0, 3))}, ${this.input(type.slice(0, 3))}}`;
    const array = { f16: "halves", f32: "singles", f64: "doubles" }[type] ?? "integers";
    return `${type}(in.${array}[${this.index} + ${this.random.below(768)}])`;
  }

  private leaf(type: string): string {
    const matching = this.leaves.filter((leaf) => leaf.type === type);
    const choice = this.random.below(8);
    if (choice === 0) return this.constant(type);
    return choice === 1 || matching.length === 0 ? this.input(type) : this.random.pick(matching).text;
  }

  private constant(type: string): string {
    if (isVector(type)) return `${type}{${this.constant(type.slice(0, 3))}, ${this.constant(type.slice(0, 3))}}`;
    return `${type}(${this.random.pick(isFloat(type) ? FLOAT_CONSTANTS : [...INTEGER_CONSTANTS, ...WIDE_CONSTANTS])})`;
  }

  private fill(form: string, type: string, depth: number): string {
    const { random } = this;
    const inner = (wanted: string) => this.of(wanted, depth - 1 - Number(random.below(3) === 0));
    const holes: Record<string, () => string> = {
      T: () => type,
      $: () => inner(type),
      "@bool": () => this.condition(depth - 1),
      "@constant": () => this.constant(type),
      "@integer": () => inner(random.pick(INTEGERS)),
      "@float": () => inner(random.pick(FLOATS)),
      "@element": () => inner(type.slice(0, 3)),
      "@part": () =>
        `${inner(random.pick(isFloat(type) ? ["f16x2", "f32x2"] : ["u16x2", "i16x2"]))}.${random.pick(["x", "y"])}`,
      // Both kinds of NaN or neither.
      "@class": () => String(random.below(256) * 4 + random.pick([0, 3])),
    };
    return form.replace(/\bT\b|\$|@\w+/g, (hole) => holes[hole]?.() ?? inner(hole.slice(1)));
  }
}
