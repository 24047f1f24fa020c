// A unit as it is first compiled. Most code runs too seldom to repay fusing, so its arithmetic is only listed: each
// stretch of it becomes records in memory, which name the templates that carry it out.
import { type Code, drop, I32, when } from "../../wasm/code.ts";
import { type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";
import { type EmittedRun, emitRun } from "../emit-run.ts";
import type { Environment } from "../environment.ts";
import { Frame, UNIT_SIGNATURE } from "../frame.ts";
import { type Block, isArithmetic, runOf, type Variant } from "../region.ts";
import { labelOf, spend, UnitEmitter } from "../unit.ts";
import type { Template, Templates } from "./library.ts";
import { RECORD, TEMPLATE } from "./template.ts";

/** The unit counts down the i32 at `counter` by its instructions, and calls `onHot` once that is negative. */
export interface Warming {
  counter: number;
  onHot(unit: number): void;
  /** The address of a byte for each block, which is set when that runs. */
  visits: number;
  /** Gets, by the offset of each vector instruction, the address of an i32 that is above 0 if it is mostly full. */
  fullness?: Map<number, number>;
}

export function buildColdUnit(
  blocks: Block[],
  number: number,
  variant: Variant,
  environment: Environment,
  templates: Templates,
  warming: Warming,
): ModuleBuilder {
  const build = (fn: FunctionBuilder): Code =>
    new ColdUnitEmitter(new Frame(fn, variant, environment, false), blocks, number, templates, warming).emit();
  return new ModuleBuilder(`cold_${labelOf(blocks, variant)}`, UNIT_SIGNATURE, build, true);
}

/** The rest of the register is mostly masked off later. Only fusing shows that, and a register has one origin for all its bits. */
const worksOnPartOfRegister = (placed: Block["steps"][number]): boolean =>
  isArithmetic(placed) &&
  (/^v_(?!pk_|dot).*16/.test(placed.instruction.mnemonic) || placed.instruction.modifiers.dstSel !== undefined);

class ColdUnitEmitter extends UnitEmitter {
  /** The records of the stretch so far. */
  private words: number[] = [];
  /** Pairs of an instruction's offset and of where its fullness lies among `words`. */
  private counted: [number, number][] = [];
  private fullnessAt: number | undefined;

  constructor(
    frame: Frame,
    blocks: Block[],
    number: number,
    private readonly templates: Templates,
    private readonly warming: Warming,
  ) {
    super(frame, blocks, number);
  }

  override emit(): Code {
    const { counter, onHot } = this.warming;
    const tell = this.frame.fn.module.call(onHot, { params: [I32] }, i32.const(this.number));
    return [when(i32.ltS(i32.load(counter), i32.const(0)), tell), super.emit()];
  }

  protected override emitSteps(block: Block): EmittedRun {
    const { frame } = this;
    const { counter, visits } = this.warming;
    const code = [spend(counter, block), i32.store8(visits + this.current, 0, i32.const(1))];
    if (frame.variant.tracking && block.steps.some(worksOnPartOfRegister)) {
      const fused = super.emitSteps(block);
      return { ...fused, code: [code, fused.code] };
    }
    for (const placed of block.steps) {
      if (!isArithmetic(placed)) {
        code.push(this.endStretch(drop), this.emitItem(placed, undefined).code);
        continue;
      }
      const application = this.templates.find(placed, frame.variant);
      if (!application) {
        code.push(this.endStretch(drop), emitRun(runOf(placed, frame.variant), frame).code);
        continue;
      }
      const { template, parameters } = application;
      if (template.hasLoop) this.countFullness(placed.offset);
      this.addRecord(template, placed.offset, parameters);
      if (template.writesExec) this.fullnessAt = undefined;
    }
    if (block.steps.at(-1)?.step.kind !== "branch") return { code: [code, this.endStretch(drop)] };
    frame.releaseTemporaries();
    const condition = frame.temporary(I32);
    return { code: [code, this.endStretch((result) => condition.set(result))], condition: condition.get };
  }

  private addRecord({ cell }: Template, offset: number, parameters: number[]): void {
    this.words.push(cell, RECORD.parameters + 4 * parameters.length, offset);
    for (let at = 0; at < parameters.length; at++) this.words.push(parameters[at]);
  }

  private countFullness(offset: number): void {
    if (!this.warming.fullness) return;
    if (this.fullnessAt === undefined) {
      this.fullnessAt = 4 * this.words.length + RECORD.parameters;
      this.addRecord(this.templates.fullnessCounter(this.frame.variant.waveSize), offset, [0]);
    }
    this.counted.push([offset, this.fullnessAt]);
  }

  /** `use` takes the last template's result. */
  private endStretch(use: (result: Code) => Code): Code {
    if (this.words.length === 0) return [];
    const { fn, wave, environment } = this.frame;
    this.words.push(0);
    const list = environment.variable(this.words);
    for (const [offset, at] of this.counted) this.warming.fullness?.set(offset, list + at);
    this.words = [];
    this.counted = [];
    this.fullnessAt = undefined;
    return use(fn.module.call(this.templates.runList, TEMPLATE, wave, i64.const(list)));
  }
}
