// One thread's templates. Each is compiled when it first runs, and again for speed if it runs often.
import type { Step } from "../../isa/step.ts";
import { brIf, type Code, I32, I64, loop, select, when } from "../../wasm/code.ts";
import { type Callee, type FunctionBuilder, ModuleBuilder, type SavedModule } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";
import type { Environment } from "../environment.ts";
import { isPartialAt } from "../leaves.ts";
import { type ArithmeticStep, modeOf, positionOf, type Variant } from "../region.ts";
import { BY_VALUE, Definition, type Traits } from "./definition.ts";
import { fitsBanks, formOf } from "./form.ts";
import { RECORD, TEMPLATE } from "./template.ts";

/** Two i32 values: how many more runs until the template is compiled (again), and its place in the table. */
const CELL = { countdown: 0, slot: 4 } as const;
/** Compiling a template for speed costs about as much as this many runs save. */
const HOT_RUNS = 10_000;
/** Work is mostly full if it has had this many waves with all lanes on for each other one. */
const FULL_WAVES_FOR_EACH_PARTIAL = 7;

export interface Template extends Traits {
  cell: number;
}

/** A template with the parameters of one instruction. */
export interface Application {
  template: Template;
  parameters: number[];
}

export class Templates {
  /** Takes a wave and the first of a list of records that ends with a 0. Returns what the last template did. */
  readonly runList: Callee;
  private readonly table = new WebAssembly.Table({ element: "anyfunc", initial: 0 });
  /** By slot, those still to come. */
  private readonly compilations: (() => void)[][] = [];
  private readonly known = new Map<string, Template | typeof BY_VALUE | undefined>();
  /** Equal instructions share their steps. Without and with tracking. */
  private readonly applications = [new WeakMap<Step, Application>(), new WeakMap<Step, Application>()];
  private readonly fullnessCounters = new Map<number, Template>();

  constructor(private readonly environment: Environment) {
    this.runList = environment.instantiate(new ModuleBuilder("templates", TEMPLATE, (fn) => this.emitListRunner(fn)));
  }

  /** Nothing if the step has to be compiled where it stands. */
  find(placed: ArithmeticStep, variant: Variant): Application | undefined {
    const applications = this.applications[Number(variant.tracking)];
    let application = applications.get(placed.step);
    if (application) return application;
    const parameters: number[] = [];
    const template = this.templateOf(placed, variant, parameters);
    application = template && { template, parameters };
    if (application && placed.step.kind === "compute") applications.set(placed.step, application);
    return application;
  }

  private templateOf(step: ArithmeticStep, variant: Variant, parameters: number[]): Template | undefined {
    const { instruction, place } = step;
    const { target, waveSize, tracking } = variant;
    const context = `${target.name} ${waveSize} ${tracking} ${modeOf(place)} ${positionOf(place) % 4} `;
    // The rules for unwritten bits know of constants, and that a register less itself is 0.
    const choices = {
      fixesConstants: tracking && step.step.kind === "compute",
      fixesSameness: tracking || instruction.mnemonic.includes("swap"),
    };
    for (; ; choices.fixesConstants = true) {
      const form = context + formOf(instruction, choices, parameters);
      let template = this.known.get(form);
      if (!template && !this.known.has(form)) {
        if (fitsBanks(instruction)) template = this.define(new Definition(form, step, variant, { ...choices }));
        this.known.set(form, template);
      }
      if (template !== BY_VALUE) return template;
      parameters.length = 0;
    }
  }

  /** Its parameter stays above 0 while the waves that pass it mostly have all their lanes on. */
  fullnessCounter(waveSize: 32 | 64): Template {
    const build = ({ params: [wave, record] }: FunctionBuilder): Code => {
      const change = select(isPartialAt(wave.get, waveSize), i32.const(-FULL_WAVES_FOR_EACH_PARTIAL), i32.const(1));
      const count = i32.add(i32.load(record.get, RECORD.parameters), change);
      return [i32.store(record.get, RECORD.parameters, count), i32.const(0)];
    };
    const template =
      this.fullnessCounters.get(waveSize) ??
      this.add(() => new ModuleBuilder("fullness", TEMPLATE, build), { hasLoop: false, writesExec: false });
    this.fullnessCounters.set(waveSize, template);
    return template;
  }

  private define(definition: Definition): Template | typeof BY_VALUE | undefined {
    const traits = definition.traits();
    return typeof traits === "object" ? this.add((hot) => definition.module(this.environment, hot), traits) : traits;
  }

  private add(build: (hot: boolean) => ModuleBuilder | SavedModule, { hasLoop, writesExec }: Traits): Template {
    const slot = this.table.grow(1);
    const compile = (hot: boolean): void => this.table.set(slot, this.environment.instantiate(build(hot)));
    this.compilations[slot] = (hasLoop ? [false, true] : [true]).map((hot) => () => compile(hot));
    return { cell: this.environment.variable([1, slot]), hasLoop, writesExec };
  }

  /** Returns the new countdown, where 0 takes 2^32 runs. */
  private readonly compileNext = (slot: number): number => {
    this.compilations[slot].shift()?.();
    return this.compilations[slot].length > 0 ? HOT_RUNS : 0;
  };

  private emitListRunner(fn: FunctionBuilder): Code {
    const [wave, record] = fn.params;
    const [cell, countdown, result] = [fn.local(I64), fn.local(I32), fn.local(I32)];
    const slot = i32.load(cell.get, CELL.slot);
    const compile = fn.module.call(this.compileNext, { params: [I32], result: I32 }, slot);
    return [
      cell.set(i64.load32U(record.get, RECORD.cell)),
      loop((next) => [
        countdown.set(i32.sub(i32.load(cell.get, CELL.countdown), i32.const(1))),
        when(i32.eqz(countdown.get), countdown.set(compile)),
        i32.store(cell.get, CELL.countdown, countdown.get),
        result.set(fn.module.callIndirect(this.table, slot, TEMPLATE, wave.get, record.get)),
        record.set(i64.add(record.get, i64.load32U(record.get, RECORD.bytes))),
        brIf(next, i32.wrap(cell.tee(i64.load32U(record.get, RECORD.cell)))),
      ]),
      result.get,
    ];
  }
}
