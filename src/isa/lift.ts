// From a decoded instruction to the steps that say what it does.

import { hex } from "../base/text.ts";
import { waitOf } from "./counters.ts";
import type { Instruction } from "./instruction.ts";
import { liftMatrix } from "./matrix/index.ts";
import { liftMemory } from "./memory/index.ts";
import { operandRuleOf } from "./operand-rules.ts";
import { unsupported } from "./semantics/definition.ts";
import { dppPattern } from "./semantics/dpp.ts";
import { SPECIAL_OPERANDS } from "./semantics/operands.ts";
import { findLifter } from "./semantics/table.ts";
import type { LiftContext, Step } from "./step.ts";

const MAX_KEPT = 2 ** 15;
/** The steps of these hold the instruction's own offset, as do those of branches and calls. */
const KNOWS_ITS_PLACE = /^(s_getpc|s_buffer_|image_)/;
/** Any other means the same wherever it lies, and is lifted for several passes. */
const lifted = new Map<Instruction, { context: LiftContext; steps: Step[] }>();

/** Never fails: what has no definition becomes an "unsupported" step that names it. */
export function lift(instruction: Instruction, context: LiftContext): Step[] {
  const known = lifted.get(instruction);
  if (known && isSame(known.context, context)) return known.steps;
  const own = liftOne(instruction, context);
  const steps = instruction.partner ? issueTogether([...own, ...liftOne(instruction.partner, context)]) : own;
  if (lifted.size === MAX_KEPT) lifted.clear();
  const leads = steps.some(({ kind }) => kind === "branch" || kind === "jump");
  if (!leads && !KNOWS_ITS_PLACE.test(instruction.mnemonic)) lifted.set(instruction, { context, steps });
  return steps;
}

const isSame = (a: LiftContext, b: LiftContext): boolean =>
  a.mode === b.mode && a.waveSize === b.waveSize && a.target.name === b.target.name;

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
  if ([src0Sel, src1Sel, dstSel].includes(7) || dstUnused === 3) return "a reserved SDWA selector";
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
