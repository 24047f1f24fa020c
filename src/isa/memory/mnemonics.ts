// What a memory instruction's name says about its access. Each generation spells the same things differently.
import type { AtomicOperation, MemoryStep } from "../step.ts";

export type AccessForm = Pick<MemoryStep, "operation" | "bytes" | "signExtend" | "half">;

const BYTES: Readonly<Record<string, number>> = {
  byte: 1,
  ubyte: 1,
  sbyte: 1,
  short: 2,
  ushort: 2,
  sshort: 2,
  dword: 4,
};

/** Names without a type, and the only or the untyped meaning of those with one. */
const ATOMICS: Readonly<Record<string, AtomicOperation>> = {
  swap: "swap",
  wrxchg: "swap",
  storexchg: "swap",
  cmpswap: "cmpswap",
  cmpst: "cmpswap",
  cmpstore: "cmpswap",
  fcmpswap: "fcmpswap",
  add: "add",
  sub: "sub",
  rsub: "rsub",
  csub: "csub",
  sub_clamp: "csub",
  cond_sub: "condsub",
  smin: "smin",
  smax: "smax",
  umin: "umin",
  umax: "umax",
  fmin: "fmin",
  fmax: "fmax",
  and: "and",
  or: "or",
  xor: "xor",
  mskor: "mskor",
  inc: "inc",
  dec: "dec",
};

/** `name` is what follows "load_" or "store_", such as "sbyte_d16_hi" or "b128". */
export function transferNamed(operation: "load" | "store", name: string): AccessForm | undefined {
  const words = name.split("_");
  const types = words.filter((word) => word !== "d16" && word !== "hi");
  const [, dwords, bits] = /^(?:dwordx(\d+)|[biu](\d+))$/.exec(types[0]) ?? [];
  const bytes = dwords ? Number(dwords) * 4 : bits ? Number(bits) / 8 : BYTES[types[0]];
  if (types.length !== 1 || !bytes) return undefined;
  const access: AccessForm = { operation, bytes };
  if (/^(sbyte|sshort|i\d)/.test(types[0])) access.signExtend = true;
  if (words.includes("d16")) access.half = words.includes("hi") ? "high" : "low";
  return access;
}

/** `name` is such as "umin_x2", "max_num_f32" or "pk_add_bf16". */
export function atomicNamed(name: string): AccessForm | undefined {
  if (name === "pk_add_f16" || name === "pk_add_bf16") return { operation: name, bytes: 4 };
  const [, verb, type, bits, doubled] = /^(\w+?)(?:_num)?(?:_([biuf])(32|64)|(_x2))?$/.exec(name) ?? [];
  const ordered = verb === "min" || verb === "max";
  let operation: AtomicOperation | undefined = ATOMICS[ordered ? `${type === "i" ? "s" : type}${verb}` : verb];
  if (type === "f" && !ordered) operation = verb === "add" ? "fadd" : operation === "cmpswap" ? "fcmpswap" : undefined;
  return operation && { operation, bytes: doubled || bits === "64" ? 8 : 4 };
}

/** For the scalar, flat and buffer families: `name` starts at "load_", "store_" or "atomic_". */
export function accessNamed(name: string): AccessForm | undefined {
  const [, verb, rest] = /^(load|store|atomic)_(.*)$/.exec(name) ?? [];
  if (verb === "atomic") return atomicNamed(rest);
  return verb === "load" || verb === "store" ? transferNamed(verb, rest) : undefined;
}
