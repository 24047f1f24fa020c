// Where an instruction takes a pair of scalar registers and wants only one, compilers leave anything in the other.
import type { Wave } from "../isa/step.ts";
import { type Operator, Value } from "../isa/value.ts";
import { Dataflow } from "./dataflow.ts";
import type { Line } from "./listing.ts";
import { vector } from "./registers.ts";

const TAKES_PAIRS = /^(v_pk_|v_mad_(co_)?[ui]64_|v_lshl_add_u64|s_lshl_b64)/;
/** The low word of their result comes from their operands' low words. */
const CARRIES_UPWARDS = new Set<Operator>(["add", "sub", "mul", "shl", "or", "and", "xor"]);

function dependsOn(value: Value, leaf: Value, onlyLowWord = false): boolean {
  const { operator, args } = value;
  const operands = onlyLowWord && operator === "pack" ? args.slice(0, 1) : args;
  const isLow = operator === "low" || (onlyLowWord && CARRIES_UPWARDS.has(operator));
  return value === leaf || operands.some((operand) => dependsOn(operand, leaf, isLow));
}

/** The registers whose new values depend on this one. Nothing if the instruction is not of this kind. */
export function resultsFrom({ instruction, steps, source }: Line, register: number): number[] | undefined {
  const [step] = steps;
  if (!TAKES_PAIRS.test(instruction.mnemonic) || steps.length > 1 || step.kind !== "compute") return undefined;
  const [leaf, other] = [new Value("leaf", "i32", []), new Value("leaf", "i32", [])];
  const results: number[] = [];
  const keep = (index: number, value: Value): void => {
    if (dependsOn(value, leaf)) results.push(index);
  };
  const hooks: Partial<Wave> = {
    sgpr: (index) => (index === register ? leaf : other),
    vgpr: (index) => (vector(index) === register ? leaf : other),
    setSgpr: keep,
    setLaneMask: keep,
    setVgpr: (index, value) => keep(vector(index), value),
  };
  step.run(Object.assign(new Dataflow(source.waveSize), hooks));
  return results;
}
