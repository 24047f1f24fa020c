// A unit of the variant that keeps registers as rows. A wave that it cannot serve has them spread, and goes on from
// the same place in the plain variant.
import type { MemoryStep } from "../../isa/step.ts";
import { type Code, when } from "../../wasm/code.ts";
import { i32, i64, v128 } from "../../wasm/ops.ts";
import { type EmittedRun, emitWork, newScope } from "../emit-run.ts";
import type { Frame } from "../frame.ts";
import { FIXED, rowsOffset, Status } from "../layout.ts";
import { execAt } from "../leaves.ts";
import type { Node } from "../node.ts";
import type { Block, Item, Place } from "../region.ts";
import { Run } from "../run.ts";
import type { Scope } from "../scope.ts";
import { UnitEmitter } from "../unit.ts";
import type { BlockPlan, ItemPlan, StepPlan } from "./plan.ts";
import type { Kept, Registers } from "./registers.ts";
import type { RowRun } from "./row-run.ts";
import type { Spreader } from "./spread.ts";

/** What all units of one kernel share. */
export interface RowCode {
  plans: Map<Place, BlockPlan>;
  entries: Map<Place, number>;
  spreader: Spreader;
  /** The address of an i32 that counts a guard's failures. */
  failuresOf(guard: string): number;
}

export class RowUnitEmitter extends UnitEmitter {
  constructor(
    frame: Frame,
    blocks: Block[],
    number: number,
    private readonly code: RowCode,
  ) {
    super(frame, blocks, number);
  }

  protected override emitItem(item: Item, sameAddressesAs: MemoryStep | undefined): EmittedRun {
    const plan = this.plan.items.get(item);
    if (!plan) return { code: [] };
    if (!(item instanceof Run)) return { code: this.emitPlannedStep(item, plan, sameAddressesAs) };
    return plan.work ? this.emitRowRun(item, plan) : { code: this.handOver(item, plan.before) };
  }

  protected override emitExit(block: Block, condition: Code | undefined): Code {
    return this.plan.end ? super.emitExit(block, condition) : [];
  }

  protected override prepareFor(place: Place | undefined): Code {
    const end = this.plan.end as Registers;
    const expected = place === undefined ? undefined : this.code.plans.get(place)?.start;
    return this.spread(expected ? end.spreadFor(expected) : end.unspread());
  }

  protected override entryOf(place: Place): number {
    return this.code.entries.get(place) ?? 0;
  }

  private get plan(): BlockPlan {
    return this.code.plans.get(this.block.place) as BlockPlan;
  }

  private spread(registers: Kept[]): Code {
    return this.code.spreader.emit(this.frame.fn, this.frame.wave, registers);
  }

  private leaveSpread(place: Place, registers: Registers): Code {
    return [this.spread(registers.unspread()), this.leave(place, Status.ready, 0)];
  }

  /** The plain code counts the rest of the block again. */
  private handOver({ place }: Run, registers: Registers): Code {
    const rest = this.block.instructions - (this.block.instructionsBefore.get(place) as number);
    return [
      i32.store(FIXED.fuel, 0, i32.add(i32.load(FIXED.fuel), i32.const(rest))),
      this.leaveSpread(place, registers),
    ];
  }

  private merge(registers: Kept[], exec: Code): Code {
    return registers.length > 0 ? when(i64.ne(exec, this.frame.allLanes), this.spread(registers)) : [];
  }

  private emitPlannedStep(item: Exclude<Item, Run>, plan: ItemPlan, sameAddressesAs: MemoryStep | undefined): Code {
    const work = plan.work as StepPlan;
    const { wave, variant } = this.frame;
    return [
      this.spread(work.spreads),
      this.merge(work.merges, execAt(wave, variant.waveSize)),
      this.emitStep(item, { sameAddressesAs, rows: work.rows }, this.leaveSpread(item.after, plan.after)),
    ];
  }

  private emitRowRun(run: Run, plan: ItemPlan): EmittedRun {
    const rowRun = plan.work as RowRun;
    const { guards, staged, rowWrites, work } = rowRun;
    const scope = newScope(this.frame);
    scope.statements.push(this.spread(rowRun.spreads));
    const strays = guards.map((guard) => guard.strays);
    const anyStray = strays.length > 0 ? [strays.reduce((a, b) => run.graph.add(a.or(b)))] : [];
    scope.evaluate([...anyStray, ...staged, ...rowWrites.map(({ value }) => value)]);
    for (const node of anyStray) {
      const failure = [this.countFailures(rowRun, scope.inner()), this.handOver(run, plan.before)];
      scope.statements.push(when(isSet(node, scope), failure));
    }
    if (rowRun.merges.length > 0) {
      scope.evaluate([run.exec as Node]);
      scope.statements.push(this.merge(rowRun.merges, scope.scalar(run.exec as Node)));
    }
    scope.statements.push(staged.map((node, slot) => v128.store(FIXED.staged, 16 * slot, scope.kept(node))));
    const stores = rowWrites.map(({ index, value }) =>
      v128.store(this.frame.wave, rowsOffset(index), scope.kept(value)),
    );
    return emitWork(work, scope, this.frame, stores);
  }

  private countFailures({ guards }: RowRun, scope: Scope): Code {
    scope.evaluate(guards.map(({ strays }) => strays));
    const counts = guards.map(({ name, strays }) => {
      const counter = this.code.failuresOf(name);
      return i32.store(counter, 0, i32.add(i32.load(counter), isSet(strays, scope)));
    });
    return [scope.statements, counts];
  }
}

/** 1 if an i32 is not 0 in some row. */
const isSet = (node: Node, scope: Scope): Code =>
  node.varying ? v128.anyTrue(scope.kept(node)) : i32.ne(scope.scalar(node), i32.const(0));
