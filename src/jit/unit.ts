// A unit is one WebAssembly function that holds neighbouring blocks. No local lives from one block to the next, so a
// wave can leave and come back at any of them.

import type { MemoryStep } from "../isa/step.ts";
import {
  block,
  br,
  brTable,
  type Code,
  drop,
  flattened,
  I32,
  I64,
  Label,
  labelled,
  loop,
  ret,
  unreachable,
  when,
} from "../wasm/code.ts";
import { type Callee, ModuleBuilder } from "../wasm/module.ts";
import { i32, i64 } from "../wasm/ops.ts";
import { AddressReuse } from "./address-reuse.ts";
import { type EmittedRun, emitRun } from "./emit-run.ts";
import type { Environment } from "./environment.ts";
import { Frame, UNIT_SIGNATURE } from "./frame.ts";
import type { HookSite } from "./hooks.ts";
import { BLOCK_BITS, CALL_STACK_DEPTH, FIXED, Status, sgprOffset, WAVE } from "./layout.ts";
import { emitProduct } from "./matrix/product.ts";
import { type Block, type Item, mayStartTracking, type Place, positionOf, type Variant } from "./region.ts";
import { Run } from "./run.ts";
import { passTurnOn } from "./turn.ts";

/** V8's time to optimise a function grows faster than its size. */
const MAX_UNIT_INSTRUCTIONS = 700;

export function splitIntoUnits(blocks: Block[]): Block[][] {
  const units: Block[][] = [];
  let instructions = Number.POSITIVE_INFINITY;
  for (const block of blocks) {
    if (instructions + block.instructions > MAX_UNIT_INSTRUCTIONS || units.at(-1)?.length === 2 ** BLOCK_BITS) {
      units.push([]);
      instructions = 0;
    }
    units.at(-1)?.push(block);
    instructions += block.instructions;
  }
  return units;
}

export const labelOf = ([first]: Block[], { tracking }: Variant): string =>
  `${tracking ? "tracking" : "unit"}_0x${positionOf(first.place).toString(16)}`;

/** Takes a block's instructions off the i32 at `counter`. One that starts within an instruction has none, but may loop. */
export const spend = (counter: number, { instructions }: Block): Code =>
  i32.store(counter, 0, i32.sub(i32.load(counter), i32.const(Math.max(1, instructions))));

/** Another compilation of the same unit, and which of the blocks are left to it. */
export interface Rest {
  unit: Callee;
  takes(block: number): boolean;
}

export function buildUnit(
  blocks: Block[],
  number: number,
  variant: Variant,
  environment: Environment,
  rest?: Rest,
): ModuleBuilder {
  return new ModuleBuilder(labelOf(blocks, variant), UNIT_SIGNATURE, (fn) =>
    new UnitEmitter(new Frame(fn, variant, environment, true), blocks, number).emit(rest),
  );
}

export class UnitEmitter {
  private readonly indexes: Map<Place, number>;
  private readonly labels: Label[];
  private dispatch = new Label();
  private readonly atBarrier = new Label();
  protected current = 0;
  /** Set while the current block branches back to its own start. */
  private selfLoop: Label | undefined;

  constructor(
    protected readonly frame: Frame,
    private readonly blocks: Block[],
    protected readonly number: number,
  ) {
    this.indexes = new Map(blocks.map(({ place }, index) => [place, index]));
    this.labels = blocks.map(() => new Label());
  }

  /** Block `n` follows the end of label `n`, so any earlier block reaches it with one branch. */
  emit(rest?: Rest): Code {
    const { fn, wave } = this.frame;
    const body = loop((dispatch) => {
      this.dispatch = dispatch;
      let code = brTable(fn.params[1].get, this.labels, this.labels[0]);
      this.blocks.forEach((block, index) => {
        this.current = index;
        const own = rest?.takes(index)
          ? ret(fn.module.call(rest.unit, UNIT_SIGNATURE, wave, i32.const(index)))
          : this.emitBlock(block);
        code = [labelled(this.labels[index], code), own];
      });
      return [labelled(this.atBarrier, code), this.emitBarrier()];
    });
    return [body, unreachable];
  }

  /** The one that is being emitted. */
  protected get block(): Block {
    return this.blocks[this.current];
  }

  /** What has to be done on leaving the block for a place, or for code that is not known yet. */
  protected prepareFor(_place: Place | undefined): Code {
    return [];
  }

  /** A unit with the number 0 takes a single step, outside any turn. */
  private emitBarrier(): Code {
    const { fn, hot } = this.frame;
    const passesOn = hot && this.number !== 0 && this.blocks.some(({ exit }) => exit?.kind === "barrier");
    return [
      passesOn ? block((no) => passTurnOn(fn, this.number, this.dispatch, no)) : [],
      ret(i32.const(Status.barrier)),
    ];
  }

  private emitBlock(block: Block): Code {
    const body = (again?: Label): Code => {
      this.selfLoop = again;
      const { code, condition } = this.emitSteps(block);
      return [spend(FIXED.fuel, block), flattened(code), this.emitExit(block, condition)];
    };
    return block.taken === block.place ? loop(body) : body();
  }

  protected emitSteps({ items }: Block): EmittedRun {
    const reuse = new AddressReuse();
    const emitted = items.map((item) => this.emitItem(item, reuse.pass(item)));
    return { code: emitted.map(({ code }) => code), condition: emitted.at(-1)?.condition };
  }

  protected emitItem(item: Item, sameAddressesAs: MemoryStep | undefined): EmittedRun {
    if (item instanceof Run) return emitRun(item, this.frame);
    return { code: this.emitStep(item, { sameAddressesAs }, this.leave(item.after, Status.ready, 0)) };
  }

  /** `onTracking` runs if the step has made the wave a tracking one. */
  protected emitStep(
    { step, offset, after }: Exclude<Item, Run>,
    addresses: Pick<HookSite, "sameAddressesAs" | "rows">,
    onTracking: Code,
  ): Code {
    const { fn, temporary, wave, variant, environment, hot } = this.frame;
    const { waveSize, tracking } = variant;
    const site = { fn, temporary, wave, waveSize, offset, after: positionOf(after), tracking, hot, ...addresses };
    this.frame.releaseTemporaries();
    if (step.kind === "fence") return environment.fence(step, site);
    if (step.kind === "whole-wave") return emitProduct(step, this.frame);
    const startedTracking =
      step.kind === "memory" ? environment.access(step, site) : environment.shadowRules?.shuffle(step, site);
    if (!startedTracking) return [];
    return tracking || !mayStartTracking(step) ? drop(startedTracking) : when(startedTracking, onTracking);
  }

  protected emitExit({ exit, exitOffset, taken, next }: Block, condition: Code | undefined): Code {
    const after = next as Place;
    const pause = (status: number): Code => [this.prepareFor(after), this.leave(after, status)];
    switch (exit?.kind) {
      case undefined:
        return this.goTo(after);
      case "branch": {
        if (!condition) return this.goTo(taken as Place);
        const { fn, wave, variant, environment } = this.frame;
        const hook = (taken: boolean): Code =>
          environment.branch?.({ fn, wave, waveSize: variant.waveSize, offset: exitOffset, taken }) ?? [];
        return [when(condition, [hook(true), this.goTo(taken as Place)]), hook(false), this.goTo(after)];
      }
      case "mode":
        if (exit.value !== undefined) return this.goTo(after);
        return [this.prepareFor(undefined), this.leave(after, Status.ready, 0)];
      case "jump":
        return [this.prepareFor(undefined), this.jump(exit.address, exitOffset, next)];
      case "barrier":
        return [
          this.prepareFor(after),
          this.rest(i32.const(positionOf(after)), this.entryOf(after)),
          br(this.atBarrier),
        ];
      case "sleep":
        return [i32.store(FIXED.polls, 0, i32.add(i32.load(FIXED.polls), i32.const(1))), pause(Status.yielded)];
      case "interrupt":
        return pause(Status.interrupt);
      case "end":
        return ret(i32.const(Status.ended));
      case "trap":
      case "unsupported":
        return this.leave(exitOffset, Status.stopped, 0);
    }
  }

  private goTo(place: Place): Code {
    return [this.prepareFor(place), this.branchTo(place)];
  }

  private branchTo(place: Place): Code {
    const index = this.indexes.get(place);
    if (index === undefined) return this.leave(place, Status.ready);
    if (index > this.current) return br(this.labels[index]);
    const back =
      index === this.current && this.selfLoop
        ? br(this.selfLoop)
        : [this.frame.fn.params[1].set(i32.const(index)), br(this.dispatch)];
    return [when(i32.gtS(i32.load(FIXED.fuel), i32.const(0)), back), this.leave(place, Status.yielded)];
  }

  protected entryOf(place: Place): number {
    const index = this.indexes.get(place);
    return index === undefined ? 0 : (this.number << BLOCK_BITS) | index;
  }

  protected leave(place: Place, status: number, entry = this.entryOf(place)): Code {
    return [this.rest(i32.const(positionOf(place)), entry), ret(i32.const(status))];
  }

  /** Notes where the wave goes on. */
  private rest(position: Code, entry: number): Code {
    const { wave } = this.frame;
    return [i32.store(wave, WAVE.entry, i32.const(entry)), i32.store(wave, WAVE.position, position)];
  }

  /** `returnTo` is set for a call. Any other jump to where the innermost call returns is taken for its return. */
  private jump(address: number, offset: number, returnTo: Place | undefined): Code {
    const { wave, temporary } = this.frame;
    const [target, depth] = [temporary(I64), temporary(I32)];
    const position = i32.wrap(target.get);
    const slot = i64.add(wave, i64.extendU(i32.shl(depth.get, i32.const(2))));
    const isRecorded = i32.ltU(depth.get, i32.const(CALL_STACK_DEPTH));
    const push = (place: Place): Code => [
      depth.set(i32.load(wave, WAVE.callDepth)),
      when(isRecorded, i32.store(slot, WAVE.callStack, i32.const(positionOf(place)))),
      i32.store(wave, WAVE.callDepth, i32.add(depth.get, i32.const(1))),
    ];
    const pop = block((done) => [
      when(i32.ltS(depth.tee(i32.sub(i32.load(wave, WAVE.callDepth), i32.const(1))), i32.const(0)), br(done)),
      when(isRecorded, when(i32.ne(i32.load(slot, WAVE.callStack), position), br(done))),
      i32.store(wave, WAVE.callDepth, depth.get),
    ]);
    const isWild = i32.or(i64.geU(target.get, i64.load(FIXED.codeBytes)), i32.and(position, i32.const(3)));
    const distance = i64.sub(i64.load(wave, sgprOffset(address)), i64.load(FIXED.codeBase));
    const intoGuests = (this.frame.variant.guests ?? []).map((guest) => {
      const within = i64.sub(distance, i64.const(guest.distance));
      return when(i64.ltU(within, i64.const(guest.size)), target.set(i64.add(within, i64.const(guest.position))));
    });
    return [
      target.set(distance),
      intoGuests,
      when(isWild, [
        i64.store(FIXED.jumpTarget, 0, i64.load(wave, sgprOffset(address))),
        this.leave(offset, Status.badJump, 0),
      ]),
      returnTo === undefined ? pop : push(returnTo),
      this.rest(position, 0),
      ret(i32.const(Status.ready)),
    ];
  }
}
