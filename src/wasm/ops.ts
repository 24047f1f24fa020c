// WebAssembly's instructions. Addresses are i64 values; a number in their place is a constant address.
import { type Code, joinBytes, signed, unsigned } from "./code.ts";

type Operation = (...operands: Code[]) => Code;
export type Address = Exclude<Code, number> | number;

const PLAIN = 0;
const NOTHING: Code = [];
const MISC = 0xfc;
const SIMD = 0xfd;
const ATOMIC = 0xfe;

const opcodeOf = (prefix: number, opcode: number): Code =>
  prefix === PLAIN ? opcode : joinBytes(prefix, unsigned(opcode));

/** Instructions with consecutive opcodes; "_" marks a gap. */
function run<const Names extends readonly string[]>(prefix: number, first: number, ...names: Names) {
  const operations: Record<string, Operation> = {};
  names.forEach((name, index) => {
    const opcode = opcodeOf(prefix, first + index);
    if (name === "_") return;
    operations[name] = (a, b, c) =>
      b === undefined ? [a, opcode] : c === undefined ? [a, b, opcode] : [a, b, c, opcode];
  });
  return operations as Record<Exclude<Names[number], "_">, Operation>;
}

const ZERO_ADDRESS = joinBytes(0x42, 0);

function accessor(prefix: number, opcode: number, alignment = 0) {
  const rest = joinBytes(opcode, alignment);
  const head = prefix === PLAIN ? rest : joinBytes(prefix, rest);
  return (address: Address, offset: number, operands: Code): Code => {
    const isConstant = typeof address === "number";
    const base = isConstant ? ZERO_ADDRESS : address;
    const distance = unsigned(isConstant ? address + offset : offset);
    return operands === NOTHING ? [base, head, distance] : [base, operands, head, distance];
  };
}

function load(prefix: number, opcode: number, alignment?: number) {
  const access = accessor(prefix, opcode, alignment);
  return (address: Address, offset = 0): Code => access(address, offset, NOTHING);
}

/** Stores and read-modify-writes take the address, a constant offset and then their operands. */
function store(prefix: number, opcode: number, alignment?: number) {
  const access = accessor(prefix, opcode, alignment);
  return (address: Address, offset: number, first: Code, second?: Code): Code =>
    access(address, offset, second === undefined ? first : [first, second]);
}

/**
 * For an access to part of a vector, V8 holds the memory's start plus the offset in a register of its own, and soon
 * runs out of them. An offset that is part of the address costs nothing.
 */
function partAccessor(opcode: number) {
  const access = accessor(SIMD, opcode);
  return (address: Address, offset = 0, operands = NOTHING): Code => {
    if (typeof address === "number") return access(i64.const(address + offset), 0, operands);
    return access(offset === 0 ? address : i64.add(address, i64.const(offset)), 0, operands);
  };
}

function laneAccess(opcode: number) {
  const access = partAccessor(opcode);
  return (address: Address, offset: number, vector: Code, lane: number): Code => [
    access(address, offset, vector),
    lane,
  ];
}

/** The atomics of one width: `column` is its place in each row of seven opcodes. */
function atomics(column: number, alignment: number) {
  const update = (row: number) => store(ATOMIC, 0x1e + 7 * row + column, alignment);
  return {
    load: load(ATOMIC, 0x10 + column, alignment),
    store: store(ATOMIC, 0x17 + column, alignment),
    add: update(0),
    sub: update(1),
    and: update(2),
    or: update(3),
    xor: update(4),
    exchange: update(5),
    /** Takes the expected value, then the new one. */
    compareExchange: update(6),
  };
}

const extract =
  (opcode: number) =>
  (vector: Code, lane: number): Code => [vector, SIMD, opcode, lane];
const replace =
  (opcode: number) =>
  (vector: Code, lane: number, value: Code): Code => [vector, value, SIMD, opcode, lane];
const bytesOf = (values: ArrayBufferView): number[] => [...new Uint8Array(values.buffer)];

const INTEGER_TESTS = ["eq", "ne", "ltS", "ltU", "gtS", "gtU", "leS", "leU", "geS", "geU"] as const;
const INTEGER_ARITHMETIC = [
  "clz",
  "ctz",
  "popcount",
  "add",
  "sub",
  "mul",
  "divS",
  "divU",
  "remS",
  "remU",
  "and",
  "or",
  "xor",
  "shl",
  "shrS",
  "shrU",
  "rotl",
  "rotr",
] as const;
const EXTENSIONS = ["extendLowS", "extendHighS", "extendLowU", "extendHighU"] as const;
const FLOAT_TESTS = ["eq", "ne", "lt", "gt", "le", "ge"] as const;
const FLOAT_ARITHMETIC = [
  "abs",
  "neg",
  "ceil",
  "floor",
  "trunc",
  "nearest",
  "sqrt",
  "add",
  "sub",
  "mul",
  "div",
  "min",
  "max",
  "copysign",
] as const;
const FLOAT_LANE_ARITHMETIC = [
  "abs",
  "neg",
  "_",
  "sqrt",
  "add",
  "sub",
  "mul",
  "div",
  "min",
  "max",
  "pmin",
  "pmax",
] as const;

export const i32 = {
  const: (value: number): Code => [0x41, signed(value | 0)],
  load: load(PLAIN, 0x28),
  load8S: load(PLAIN, 0x2c),
  load8U: load(PLAIN, 0x2d),
  load16S: load(PLAIN, 0x2e),
  load16U: load(PLAIN, 0x2f),
  store: store(PLAIN, 0x36),
  store8: store(PLAIN, 0x3a),
  store16: store(PLAIN, 0x3b),
  atomic: atomics(0, 2),
  atomic8: atomics(2, 0),
  ...run(PLAIN, 0x45, "eqz", ...INTEGER_TESTS),
  ...run(PLAIN, 0x67, ...INTEGER_ARITHMETIC),
  ...run(PLAIN, 0xa7, "wrap"),
  ...run(PLAIN, 0xbc, "fromBits"),
  ...run(PLAIN, 0xc0, "extend8S", "extend16S"),
  ...run(MISC, 0, "truncF32S", "truncF32U", "truncF64S", "truncF64U"),
};

export const i64 = {
  const: (value: number | bigint): Code => [0x42, signed(typeof value === "bigint" ? BigInt.asIntN(64, value) : value)],
  load: load(PLAIN, 0x29),
  load8U: load(PLAIN, 0x31),
  load16U: load(PLAIN, 0x33),
  load32U: load(PLAIN, 0x35),
  store: store(PLAIN, 0x37),
  store32: store(PLAIN, 0x3e),
  atomic: atomics(1, 3),
  ...run(PLAIN, 0x50, "eqz", ...INTEGER_TESTS),
  ...run(PLAIN, 0x79, ...INTEGER_ARITHMETIC),
  ...run(PLAIN, 0xac, "extendS", "extendU"),
  ...run(PLAIN, 0xbd, "fromBits"),
  ...run(MISC, 6, "truncF64S", "truncF64U"),
};

/** An i64 from two that each hold 32 bits. */
export const joined = (low: Code, high: Code): Code => i64.or(low, i64.shl(high, i64.const(32)));

export const f32 = {
  const: (value: number): Code => [0x43, bytesOf(Float32Array.of(value))],
  load: load(PLAIN, 0x2a),
  store: store(PLAIN, 0x38),
  ...run(PLAIN, 0x5b, ...FLOAT_TESTS),
  ...run(PLAIN, 0x8b, ...FLOAT_ARITHMETIC),
  ...run(PLAIN, 0xb2, "convertS", "convertU", "_", "_", "demote"),
  ...run(PLAIN, 0xbe, "fromBits"),
};

export const f64 = {
  const: (value: number): Code => [0x44, bytesOf(Float64Array.of(value))],
  load: load(PLAIN, 0x2b),
  store: store(PLAIN, 0x39),
  ...run(PLAIN, 0x61, ...FLOAT_TESTS),
  ...run(PLAIN, 0x99, ...FLOAT_ARITHMETIC),
  ...run(PLAIN, 0xb7, "convertS", "convertU", "convertI64S", "convertI64U", "promote"),
  ...run(PLAIN, 0xbf, "fromBits"),
};

export const v128 = {
  const: (a: number, b = a, c = a, d = b): Code => [SIMD, 12, bytesOf(Int32Array.of(a, b, c, d))],
  load: load(SIMD, 0),
  store: store(SIMD, 11),
  load32Splat: partAccessor(9),
  load64Splat: partAccessor(10),
  load32Zero: partAccessor(92),
  load64Zero: partAccessor(93),
  load32Lane: laneAccess(86),
  load64Lane: laneAccess(87),
  store32Lane: laneAccess(90),
  store64Lane: laneAccess(91),
  /** `andNot(a, b)` is `a & ~b`; `bitselect` takes the value for set bits, that for clear bits, then the mask. */
  ...run(SIMD, 77, "not", "and", "andNot", "or", "xor", "bitselect", "anyTrue"),
};

export const i8x16 = {
  shuffle: (a: Code, b: Code, lanes: readonly number[]): Code => [a, b, SIMD, 13, lanes],
  ...run(SIMD, 14, "swizzle", "splat"),
  ...run(SIMD, 35, ...INTEGER_TESTS),
  ...run(SIMD, 98, "popcount", "allTrue", "bitmask", "narrowS", "narrowU"),
  ...run(SIMD, 119, "minU"),
};

export const i16x8 = {
  ...run(SIMD, 16, "splat"),
  ...run(SIMD, 45, ...INTEGER_TESTS),
  ...run(SIMD, 124, "addPairsS", "addPairsU"),
  ...run(SIMD, 131, "allTrue", "bitmask", "narrowS", "narrowU", ...EXTENSIONS),
};

const WORD_BYTES = [0, 4, 8, 12, 16, 20, 24, 28].map((byte) => [byte, byte + 1, byte + 2, byte + 3]);

export const i32x4 = {
  /** Lanes 0 to 3 are `a`'s and 4 to 7 are `b`'s. */
  shuffle: (a: Code, b: Code, lanes: readonly number[]): Code => [
    a,
    b,
    SIMD,
    13,
    lanes.map((lane) => WORD_BYTES[lane]),
  ],
  extract: extract(27),
  replace: replace(28),
  ...run(SIMD, 17, "splat"),
  ...run(SIMD, 55, ...INTEGER_TESTS),
  ...run(SIMD, 126, "addPairsS", "addPairsU"),
  ...run(SIMD, 160, "abs", "neg", "_", "allTrue", "bitmask", "_", "_", ...EXTENSIONS),
  ...run(
    SIMD,
    171,
    "shl",
    "shrS",
    "shrU",
    "add",
    "_",
    "_",
    "sub",
    "_",
    "_",
    "_",
    "mul",
    "minS",
    "minU",
    "maxS",
    "maxU",
  ),
  /** As `bitselect`, for masks whose lanes are all ones or all zeros; one instruction where that takes three. */
  ...run(SIMD, 0x10b, "laneSelect"),
  ...run(SIMD, 248, "truncF32S", "truncF32U", "_", "_", "truncF64S", "truncF64U"),
};

export const i64x2 = {
  extract: extract(29),
  replace: replace(30),
  ...run(SIMD, 18, "splat"),
  ...run(SIMD, 192, "abs", "neg", "_", "allTrue", "bitmask", "_", "_", ...EXTENSIONS),
  ...run(
    SIMD,
    203,
    "shl",
    "shrS",
    "shrU",
    "add",
    "_",
    "_",
    "sub",
    "_",
    "_",
    "_",
    "mul",
    "eq",
    "ne",
    "ltS",
    "gtS",
    "leS",
    "geS",
  ),
  ...run(SIMD, 220, "mulLowS", "mulHighS", "mulLowU", "mulHighU"),
};

export const f32x4 = {
  extract: extract(31),
  replace: replace(32),
  ...run(SIMD, 19, "splat"),
  ...run(SIMD, 65, ...FLOAT_TESTS),
  ...run(SIMD, 94, "demote"),
  ...run(SIMD, 103, "ceil", "floor", "trunc", "nearest"),
  ...run(SIMD, 224, ...FLOAT_LANE_ARITHMETIC),
  ...run(SIMD, 250, "convertS", "convertU"),
  ...run(SIMD, 0x105, "relaxedMadd", "relaxedNmadd"),
};

export const f64x2 = {
  extract: extract(33),
  replace: replace(34),
  ...run(SIMD, 20, "splat"),
  ...run(SIMD, 71, ...FLOAT_TESTS),
  ...run(SIMD, 95, "promote"),
  ...run(SIMD, 116, "ceil", "floor", "_", "_", "_", "_", "trunc"),
  ...run(SIMD, 148, "nearest"),
  ...run(SIMD, 236, ...FLOAT_LANE_ARITHMETIC),
  ...run(SIMD, 254, "convertS", "convertU"),
  ...run(SIMD, 0x107, "relaxedMadd", "relaxedNmadd"),
};

export const memory = {
  /** Both call into the engine, which costs as much as moving some 500 bytes with vector instructions. */
  copy: (to: Code, from: Code, bytes: Code): Code => [to, from, bytes, MISC, 10, 0, 0],
  fill: (to: Code, byte: Code, bytes: Code): Code => [to, byte, bytes, MISC, 11, 0],
  fence: [ATOMIC, 3, 0] as Code,
};
