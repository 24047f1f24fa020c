// From a decoded instruction to the steps that say what it does.

import { hex } from "../base/text.ts";
import { waitOf } from "./counters.ts";
import type { Instruction, Target } from "./instruction.ts";
import { liftMatrix } from "./matrix/index.ts";
import { liftMemory } from "./memory/index.ts";
import { operandRuleOf } from "./operand-rules.ts";
import { unsupported } from "./semantics/definition.ts";
import { dppPattern } from "./semantics/dpp.ts";
import { SPECIAL_OPERANDS } from "./semantics/operands.ts";
import { findLifter } from "./semantics/table.ts";
import type { LiftContext, Step } from "./step.ts";

/** All of a context but the instruction's place. */
type Setting = Omit<LiftContext, "offset" | "shift">;

/** A context that notes whether a lifter asks where its instruction lies. */
class Anywhere implements LiftContext {
  readonly target: Target;
  readonly waveSize: 32 | 64;
  readonly mode: number;
  state: "lifting" | "asked" | "shared" = "lifting";

  constructor({ target, waveSize, mode }: Setting) {
    this.target = target;
    this.waveSize = waveSize;
    this.mode = mode;
  }

  get offset(): number {
    if (this.state === "shared") throw new Error("a lifter must read its instruction's place before it returns");
    this.state = "asked";
    return 0;
  }

  get shift(): number {
    return this.offset;
  }
}

/** The steps of an instruction that means the same wherever it lies, and nothing for any other. */
export function liftAnywhere(instruction: Instruction, setting: Setting): Step[] | undefined {
  const context = new Anywhere(setting);
  const steps = liftWhole(instruction, context);
  if (context.state === "asked") return undefined;
  context.state = "shared";
  return steps;
}

interface Lifted {
  setting: Setting;
  steps: Step[] | undefined;
  /** For another setting. */
  other: Lifted | undefined;
}

const MAX_KEPT = 2 ** 15;
/** Code repeats itself, and is lifted for several passes. */
const lifted = new Map<Instruction, Lifted>();

/** Never fails: what has no definition becomes an "unsupported" step that names it. */
export function lift(instruction: Instruction, context: LiftContext): Step[] {
  const first = lifted.get(instruction);
  let known = first;
  while (known && !isSame(known.setting, context)) known = known.other;
  if (!known) {
    known = { setting: context, steps: liftAnywhere(instruction, context), other: first };
    if (lifted.size === MAX_KEPT) lifted.clear();
    lifted.set(instruction, known);
  }
  return known.steps ?? liftWhole(instruction, context);
}

const isSame = (a: Setting, b: Setting): boolean =>
  a.mode === b.mode && a.waveSize === b.waveSize && a.target.name === b.target.name;

function liftWhole(instruction: Instruction, context: LiftContext): Step[] {
  const own = liftOne(instruction, context);
  return instruction.partner ? issueTogether([...own, ...liftOne(instruction.partner, context)]) : own;
}

function liftOne(instruction: Instruction, context: LiftContext): Step[] {
  const memory = liftMemory(instruction, context);
  if (memory) return memory;
  const wait = waitOf(instruction, context.target);
  if (wait) return [wait];
  const { mnemonic } = instruction;
  const obstacle = findObstacle(instruction);
  if (obstacle) return unsupported(`${mnemonic} with ${obstacle}`);
  return findLifter(mnemonic)?.(instruction, context) ?? liftMatrix(instruction, context) ?? unsupported(mnemonic);
}

function findObstacle({ mnemonic, operands, modifiers }: Instruction): string | undefined {
  for (const operand of operands)
    if (operand.kind === "special" && !SPECIAL_OPERANDS[operand.name]) return operand.name;
  const { dppCtrl, src0Sel, src1Sel, dstSel, dstUnused } = modifiers;
  if (dppCtrl !== undefined && !dppPattern(dppCtrl)) return `DPP control ${hex(dppCtrl)}`;
  if (src0Sel === 7 || src1Sel === 7 || dstSel === 7 || dstUnused === 3) return "a reserved SDWA selector";
  const fits = operandRuleOf(mnemonic);
  return !fits || fits(operands) ? undefined : "an operand of the wrong kind";
}

/** Both halves of a dual-issue instruction read before either writes, as the parts of one step do. */
function issueTogether(steps: Step[]): Step[] {
  if (!steps.every((step) => step.kind === "compute")) return steps.filter((step) => step.kind !== "compute");
  return [
    {
      kind: "compute",
      run(wave) {
        for (const step of steps) step.run(wave);
      },
    },
  ];
}
