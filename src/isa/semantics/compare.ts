// Comparisons, of both units. There are some 500 mnemonics, so they are parsed instead of listed.
import { EXEC, SCC } from "../registers.ts";
import { bool, i32, type Value } from "../value.ts";
import { signExtend, toBit } from "./bits.ts";
import { computes, type Lifter } from "./definition.ts";
import { type FloatFormat, isOfClass, isUnordered } from "./floats.ts";
import { decodeExactly, type Format, isFloat } from "./formats.ts";
import type { Operands } from "./operands.ts";

type Test = (a: Value, b: Value) => Value;
type Tests = Record<string, Test | undefined>;

const ANY: Tests = { f: () => bool(false), t: () => bool(true), eq: (a, b) => a.eq(b) };
const INTEGER: Tests = { ...ANY, ne: (a, b) => a.ne(b), lg: (a, b) => a.ne(b) };
const TESTS: Record<string, Tests> = {
  i: { ...INTEGER, lt: (a, b) => a.ltS(b), le: (a, b) => a.leS(b), gt: (a, b) => a.gtS(b), ge: (a, b) => a.geS(b) },
  u: { ...INTEGER, lt: (a, b) => a.ltU(b), le: (a, b) => a.leU(b), gt: (a, b) => a.gtU(b), ge: (a, b) => a.geU(b) },
  f: {
    ...ANY,
    tru: ANY.t,
    lt: (a, b) => a.lt(b),
    le: (a, b) => a.le(b),
    gt: (a, b) => a.gt(b),
    ge: (a, b) => a.ge(b),
    lg: (a, b) => a.lt(b).or(a.gt(b)),
    neq: (a, b) => a.ne(b),
    u: isUnordered,
    o: (a, b) => isUnordered(a, b).not(),
  },
};

function findTest(name: string, kind: string): Test | undefined {
  const opposite = kind === "f" && name[0] === "n" ? TESTS.f[name.slice(1)] : undefined;
  return TESTS[kind][name] ?? (opposite && ((a, b) => opposite(a, b).not()));
}

function classTest(operands: Operands, format: FloatFormat): Value {
  const value = decodeExactly(operands.readBits(0, format), format);
  return isOfClass(value, format, operands.read(1, format === "f16" ? "b16" : "b32"));
}

function findCondition(name: string, type: string): ((operands: Operands) => Value) | undefined {
  const format = ({ i32: "b32", u32: "b32", u64: "b64" }[type] ?? type) as Format;
  if (name === "class" && isFloat(format)) return (operands) => classTest(operands, format);
  const test = findTest(name, type[0]);
  if (!test) return undefined;
  return (operands) => {
    const [a, b] = [operands.read(0, format), operands.read(1, format)];
    if (!operands.instruction.mnemonic.startsWith("s_cmpk")) return test(a, b);
    return test(a, type === "i32" ? signExtend(b, 16) : b.and(i32(0xffff)));
  };
}

export function findComparison(mnemonic: string): Lifter | undefined {
  const [, form, name, type] = /^(s_cmpk?|v_cmpx?)_([a-z]+)_([iuf](?:16|32|64))$/.exec(mnemonic) ?? [];
  const condition = form ? findCondition(name, type) : undefined;
  if (!condition) return undefined;
  if (form[0] === "s") return computes((operands) => operands.wave.setSgpr(SCC, toBit(condition(operands))), 0);
  return (instruction, context) => {
    // From gfx10, v_cmpx writes only EXEC and names no destination.
    const named = instruction.operands.slice(0, -2);
    const destinations = form === "v_cmpx" ? [...named, { kind: "sgpr", index: EXEC, count: 2 } as const] : named;
    return computes((operands) => {
      const bit = condition(operands);
      for (const destination of destinations) operands.writeMask(destination, bit);
    }, named.length)(instruction, context);
  };
}
