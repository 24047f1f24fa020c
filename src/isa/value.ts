// The expression language in which instructions are defined. A value is uniform (one for the wave) when all that it
// is made from is uniform, and has one value a lane otherwise. The JIT folds, shares and vectorises these trees.

export type ValueType = "bool" | "i32" | "i64" | "f32" | "f64";

export type Operator =
  | "const"
  | "leaf"
  | "select"
  | "usually"
  | "call"
  | "lookup"
  | "add"
  | "sub"
  | "mul"
  | "div"
  | "fma"
  | "neg"
  | "abs"
  | "sqrt"
  | "floor"
  | "ceil"
  | "trunc"
  | "nearest"
  | "and"
  | "or"
  | "xor"
  | "not"
  | "shl"
  | "shrU"
  | "shrS"
  | "clz"
  | "ctz"
  | "popcount"
  | "minS"
  | "minU"
  | "maxS"
  | "maxU"
  | "eq"
  | "ne"
  | "lt"
  | "le"
  | "ltS"
  | "ltU"
  | "leS"
  | "leU"
  | "bitcast"
  | "low"
  | "high"
  | "pack"
  | "mulWideS"
  | "mulWideU"
  | "convertS"
  | "convertU"
  | "resize";

/** A number stands for a constant of the other operand's type. */
export type ValueLike = Value | number | bigint;

/** Takes and gives i32 values as signed numbers, and floats as numbers. */
export type LaneFunction = (...args: number[]) => number;

export class Value {
  /** The JIT's note of which graph took this value last, and as which node. */
  graph: unknown;
  node: unknown;

  constructor(
    readonly operator: Operator,
    readonly type: ValueType,
    readonly args: readonly Value[],
    /** A constant's bits (a bigint for 64-bit types), a call's function, a lookup's table, or the JIT's own leaf. */
    readonly detail?: unknown,
  ) {}

  // Integers wrap; floats round to nearest even and keep denormals.
  add(other: ValueLike): Value {
    return this.binary("add", other);
  }
  sub(other: ValueLike): Value {
    return this.binary("sub", other);
  }
  mul(other: ValueLike): Value {
    return this.binary("mul", other);
  }
  neg(): Value {
    return this.unary("neg");
  }

  // Floats only.
  div(other: ValueLike): Value {
    return this.binary("div", other);
  }
  /** `this * factor + addend`, rounded once. */
  fma(factor: ValueLike, addend: ValueLike): Value {
    return new Value("fma", this.type, [this, this.like(factor), this.like(addend)]);
  }
  abs(): Value {
    return this.unary("abs");
  }
  sqrt(): Value {
    return this.unary("sqrt");
  }
  floor(): Value {
    return this.unary("floor");
  }
  ceil(): Value {
    return this.unary("ceil");
  }
  trunc(): Value {
    return this.unary("trunc");
  }
  nearest(): Value {
    return this.unary("nearest");
  }
  lt(other: ValueLike): Value {
    return this.compare("lt", other);
  }
  le(other: ValueLike): Value {
    return this.compare("le", other);
  }
  gt(other: ValueLike): Value {
    return this.like(other).lt(this);
  }
  ge(other: ValueLike): Value {
    return this.like(other).le(this);
  }
  isNaN(): Value {
    return this.ne(this);
  }

  // Integers and bools.
  and(other: ValueLike): Value {
    return this.binary("and", other);
  }
  or(other: ValueLike): Value {
    return this.binary("or", other);
  }
  xor(other: ValueLike): Value {
    return this.binary("xor", other);
  }
  not(): Value {
    return this.unary("not");
  }

  // Integers only. A shift's count is an i32, taken modulo the width.
  shl(count: Value | number): Value {
    return this.shift("shl", count);
  }
  shrU(count: Value | number): Value {
    return this.shift("shrU", count);
  }
  shrS(count: Value | number): Value {
    return this.shift("shrS", count);
  }
  /** The three counts are i32 values; zero has as many leading and trailing zeros as bits. */
  clz(): Value {
    return new Value("clz", "i32", [this]);
  }
  ctz(): Value {
    return new Value("ctz", "i32", [this]);
  }
  popcount(): Value {
    return new Value("popcount", "i32", [this]);
  }
  minS(other: ValueLike): Value {
    return this.binary("minS", other);
  }
  minU(other: ValueLike): Value {
    return this.binary("minU", other);
  }
  maxS(other: ValueLike): Value {
    return this.binary("maxS", other);
  }
  maxU(other: ValueLike): Value {
    return this.binary("maxU", other);
  }
  ltS(other: ValueLike): Value {
    return this.compare("ltS", other);
  }
  ltU(other: ValueLike): Value {
    return this.compare("ltU", other);
  }
  leS(other: ValueLike): Value {
    return this.compare("leS", other);
  }
  leU(other: ValueLike): Value {
    return this.compare("leU", other);
  }
  gtS(other: ValueLike): Value {
    return this.like(other).ltS(this);
  }
  gtU(other: ValueLike): Value {
    return this.like(other).ltU(this);
  }
  geS(other: ValueLike): Value {
    return this.like(other).leS(this);
  }
  geU(other: ValueLike): Value {
    return this.like(other).leU(this);
  }

  // Any type. A NaN is unequal to everything.
  eq(other: ValueLike): Value {
    return this.compare("eq", other);
  }
  ne(other: ValueLike): Value {
    return this.compare("ne", other);
  }

  /** On a bool. At least one choice is a Value; two numbers give an i32. */
  select(ifTrue: ValueLike, ifFalse: ValueLike): Value {
    const model = ifTrue instanceof Value ? ifTrue : ifFalse instanceof Value ? ifFalse : i32(0);
    if (this.type !== "bool") throw new TypeError(`select on ${this.type}`);
    return new Value("select", model.type, [this, model.like(ifTrue), model.like(ifFalse)]);
  }

  /**
   * On a bool that nearly always holds: `general`, which is costly, and which `shortcut` equals wherever the bool holds.
   * `general` is worked out only for lanes near one that needs it.
   */
  usually(shortcut: ValueLike, general: Value): Value {
    return new Value("usually", general.type, [this, general.like(shortcut), general]);
  }

  /** The same bits as another type of the same width. */
  as(type: ValueType): Value {
    return type === this.type ? this : new Value("bitcast", type, [this]);
  }
  /** The i32 halves of an i64 or f64. */
  low(): Value {
    return new Value("low", "i32", [this.as("i64")]);
  }
  high(): Value {
    return new Value("high", "i32", [this.as("i64")]);
  }
  /** An i32 as an i64. */
  extendU(): Value {
    return pack(this, i32(0));
  }
  extendS(): Value {
    return pack(this, this.shrS(31));
  }
  /** The i64 product of two i32 values. */
  mulWideS(other: ValueLike): Value {
    return new Value("mulWideS", "i64", [this, this.like(other)]);
  }
  mulWideU(other: ValueLike): Value {
    return new Value("mulWideU", "i64", [this, this.like(other)]);
  }
  /** From i32 to a float type, or from one to i32: towards zero, saturating, and NaN gives 0. */
  convertS(type: "i32" | "f32" | "f64"): Value {
    return new Value("convertS", type, [this]);
  }
  convertU(type: "i32" | "f32" | "f64"): Value {
    return new Value("convertU", type, [this]);
  }
  /** From one float type to the other. */
  resize(type: "f32" | "f64"): Value {
    return type === this.type ? this : new Value("resize", type, [this]);
  }

  private like(other: ValueLike): Value {
    if (!(other instanceof Value)) return constant(this.type, other);
    if (other.type !== this.type) throw new TypeError(`expected ${this.type}, not ${other.type}`);
    return other;
  }
  private unary(operator: Operator): Value {
    return new Value(operator, this.type, [this]);
  }
  private binary(operator: Operator, other: ValueLike): Value {
    return new Value(operator, this.type, [this, this.like(other)]);
  }
  private compare(operator: Operator, other: ValueLike): Value {
    return new Value(operator, "bool", [this, this.like(other)]);
  }
  private shift(operator: Operator, count: Value | number): Value {
    return new Value(operator, this.type, [this, i32(0).like(count)]);
  }
}

const scratch = new DataView(new ArrayBuffer(8));

export function constant(type: ValueType, value: number | bigint): Value {
  let bits: number | bigint;
  if (type === "f32") {
    scratch.setFloat32(0, Number(value));
    bits = scratch.getInt32(0);
  } else if (type === "f64") {
    scratch.setFloat64(0, Number(value));
    bits = scratch.getBigInt64(0);
  } else if (type === "i64") bits = BigInt.asIntN(64, BigInt(value));
  else if (type === "i32") bits = typeof value === "number" ? value | 0 : Number(BigInt.asIntN(32, value));
  else bits = value ? 1 : 0;
  return new Value("const", type, [], bits);
}

export const i32 = (value: number): Value => constant("i32", value);
export const i64 = (value: number | bigint): Value => constant("i64", value);
export const f32 = (value: number): Value => constant("f32", value);
export const f64 = (value: number): Value => constant("f64", value);
export const bool = (value: boolean): Value => constant("bool", Number(value));

/** An i64 from two i32 halves. */
export const pack = (low: Value, high: Value): Value => new Value("pack", "i64", [low, high]);

/** Entry `index % table.length` of a table whose length is a power of two. Define the table once, at module level. */
export const lookup = (table: Int32Array, index: Value): Value => new Value("lookup", "i32", [index], table);

/** Calls a pure function for each lane. It is some twenty times slower than other operators: keep it for rare ones. */
export const callPerLane = (type: "i32" | "f32" | "f64", lane: LaneFunction, ...args: Value[]): Value =>
  new Value("call", type, args, lane);
