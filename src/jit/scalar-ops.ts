// Each operator as WebAssembly on one value. Bools are i32 values, 0 or 1.
import type { LaneFunction, ValueType } from "../isa/value.ts";
import { type Code, F32, F64, I32, I64, select, type WasmType } from "../wasm/code.ts";
import type { FunctionBuilder } from "../wasm/module.ts";
import { f32, f32x4, f64, f64x2, i32, i64, joined } from "../wasm/ops.ts";
import type { Environment } from "./environment.ts";
import { exactFma32, exactFma64 } from "./fused-multiply-add.ts";
import type { Node } from "./node.ts";

export const SCALAR_TYPE: Record<ValueType, WasmType> = { bool: I32, i32: I32, i64: I64, f32: F32, f64: F64 };
const OPERATIONS = { bool: i32, i32, i64, f32, f64 };
const EXTREME_TESTS = { minS: i32.ltS, minU: i32.ltU, maxS: i32.gtS, maxU: i32.gtU };

/** These use an operand's code more than once. */
export const repeatsScalarOperands = ({ operator }: Node): boolean => operator in EXTREME_TESTS;

/** The instruction that has an operator's own name. */
export function named(operations: object, { operator, args }: Node): (...operands: Code[]) => Code {
  const operation = (operations as Record<string, (...operands: Code[]) => Code>)[operator];
  if (!operation) throw new TypeError(`${operator} is not defined on ${args[0].type}`);
  return operation;
}

function convert({ operator, type, args }: Node, value: Code): Code {
  const isSigned = operator === "convertS";
  if (type === "f32" || type === "f64")
    return (isSigned ? OPERATIONS[type].convertS : OPERATIONS[type].convertU)(value);
  if (args[0].type === "f32") return (isSigned ? i32.truncF32S : i32.truncF32U)(value);
  return (isSigned ? i32.truncF64S : i32.truncF64U)(value);
}

export function scalarOperation(node: Node, operands: Code[], fn: FunctionBuilder, environment: Environment): Code {
  const { operator, type } = node;
  const [a, b, c] = operands;
  const call = (callee: LaneFunction) =>
    fn.module.call(
      callee,
      { params: node.args.map((arg) => SCALAR_TYPE[arg.type]), result: SCALAR_TYPE[type] },
      ...operands,
    );
  switch (operator) {
    case "const":
      return type === "f32" ? f32.fromBits(i32.const(node.bits as number)) : i32.const(node.bits as number);
    case "select":
      return select(a, b, c);
    case "call":
      return call(node.detail as LaneFunction);
    case "lookup": {
      const table = node.detail as Int32Array;
      return i32.load(
        i64.extendU(i32.shl(i32.and(a, i32.const(table.length - 1)), i32.const(2))),
        environment.constant(table),
      );
    }
    case "fma": {
      if (!environment.fusedMultiplyAdd) return call(type === "f32" ? exactFma32 : exactFma64);
      const lanes = type === "f32" ? f32x4 : f64x2;
      return lanes.extract(lanes.relaxedMadd(...operands.map((operand) => lanes.splat(operand))), 0);
    }
    case "not":
      return type === "bool" ? i32.eqz(a) : i32.xor(a, i32.const(-1));
    case "neg":
      return type === "i32" ? i32.sub(i32.const(0), a) : named(OPERATIONS[type], node)(a);
    case "shl":
    case "shrU":
    case "shrS":
      return type === "i64" ? i64[operator](a, i64.extendU(b)) : i32[operator](a, b);
    case "clz":
    case "ctz":
    case "popcount":
      return node.args[0].type === "i64" ? i32.wrap(i64[operator](a)) : i32[operator](a);
    case "minS":
    case "minU":
    case "maxS":
    case "maxU":
      return select(EXTREME_TESTS[operator](a, b), a, b);
    case "bitcast":
      return OPERATIONS[type].fromBits(a);
    case "low":
      return i32.wrap(a);
    case "high":
      return i32.wrap(i64.shrU(a, i64.const(32)));
    case "pack":
      return joined(i64.extendU(a), i64.extendU(b));
    case "mulWideS":
      return i64.mul(i64.extendS(a), i64.extendS(b));
    case "mulWideU":
      return i64.mul(i64.extendU(a), i64.extendU(b));
    case "convertS":
    case "convertU":
      return convert(node, a);
    case "resize":
      return type === "f32" ? f32.demote(a) : f64.promote(a);
    default:
      return named(OPERATIONS[node.args[0].type], node)(...operands);
  }
}
