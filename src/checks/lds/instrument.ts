// Joins the log and its judge to the engine's hooks.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { setLong } from "../../exec/access/layout.ts";
import { type Site, wordsOf } from "../../exec/access/site.ts";
import { groupCount } from "../../exec/grid.ts";
import type { Instrument, Storage, Workbench } from "../../exec/instrument.ts";
import type { Launch } from "../../exec/launch.ts";
import { isNonzero, long, plus } from "../../exec/routines/shape.ts";
import { concurrentLines } from "../../flow/intervals.ts";
import type { Line, Listing } from "../../flow/listing.ts";
import type { MemoryStep } from "../../isa/step.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { rowsOffset, vgprOffset, WAVE } from "../../jit/layout.ts";
import { type Code, drop, I32, I64, V128, when } from "../../wasm/code.ts";
import { type Callee, type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i32, i32x4, i64, v128 } from "../../wasm/ops.ts";
import { instructionKey, Pollers } from "../order/pollers.ts";
import { GuardedLoads } from "./guarded-loads.ts";
import { Judge } from "./judge.ts";
import { APPEND, appendRoutine, type EntryShape, HASH_BYTES, hashOf, KIND, LOG, LONGEST_ENTRY, THREAD } from "./log.ts";
import { Screen } from "./screen.ts";

/** Of hashes that were judged to be free of races. One that is pushed out is only judged again. */
const KNOWN_HASHES = 2 ** 14;

/** For the logs of all groups that can be resident together. Only what is written of it takes memory. */
const SPARE_LOG_BYTES = 2 ** 28;

/** A longer log is judged in parts, and so every time and with no screening. */
function logBytes(launch: Launch): number {
  if (launch.ldsBytes === 0) return 0;
  const residents = 2 ** Math.ceil(Math.log2(Math.min(groupCount(launch), launch.residentGroups)));
  return 2 ** 15 + 16 * launch.ldsBytes + Math.min(SPARE_LOG_BYTES / residents, 2 ** 21);
}

const mayBeLds = ({ space }: MemoryStep): boolean => space === "lds" || space === "flat";
const kindOf = ({ operation }: MemoryStep): number =>
  operation === "load" ? KIND.load : operation === "store" ? KIND.store : KIND.atomic;
const kindsOf = ({ accesses }: Line): number => accesses.filter(mayBeLds).reduce((all, it) => all | kindOf(it), 0);
const readsGlobalFlag = ({ operation, coherent }: MemoryStep): boolean =>
  operation === "swap" || operation === "cmpswap" || (operation === "load" && coherent === true);

/** Steps of these kinds alone cannot race. */
const isHarmless = (kinds: number): boolean => kinds === KIND.load || kinds === KIND.atomic;

export class LdsInstrument implements Instrument {
  private readonly pollers: Pollers;
  private readonly guarded: GuardedLoads;
  private readonly judge: Judge;
  private readonly screen: Screen;
  private readonly known: number;
  private readonly routines = new Map<string, Callee>();
  /** The instructions that meet nothing that they could race with, and the sites of the others. */
  private readonly unlogged = new Set<number>();
  private readonly shapes: EntryShape[] = [];
  /** The one whose code is being compiled or run. */
  private launch!: Launch;
  private state!: LaunchState;

  constructor(private readonly bench: Workbench) {
    this.pollers = new Pollers(bench);
    this.guarded = new GuardedLoads(bench);
    this.judge = new Judge(bench, this.shapes, this.pollers, this.guarded);
    this.screen = new Screen(bench, this.shapes);
    this.known = bench.arena.requireLocal(KNOWN_HASHES * HASH_BYTES);
  }

  study(code: Listing, launch: Launch, isKernel: boolean): boolean {
    this.launch = launch;
    const lines = code.lines.filter((line) => kindsOf(line) !== 0);
    for (const together of isKernel && lines.length > 0 ? concurrentLines(code, lines) : []) {
      if (code.leaves || !isHarmless(together.reduce((all, line) => all | kindsOf(line), 0))) continue;
      for (const { offset } of together) this.unlogged.add(instructionKey(launch, offset));
    }
    const loads = lines.filter((line) => kindsOf(line) === KIND.load);
    const logged = loads.filter(({ offset }) => !this.unlogged.has(instructionKey(launch, offset)));
    const hasGuards = this.guarded.study(logged, launch);
    return this.pollers.study(loads, code, launch, isKernel) || hasGuards;
  }

  storage(launch: Launch): Storage {
    return { lds: launch.ldsBytes > 0 ? HASH_BYTES + logBytes(launch) + LONGEST_ENTRY : 0, private: 0 };
  }

  enter(state: LaunchState, storageAt: Storage): void {
    const words = this.bench.arena.i32;
    [this.state, this.launch] = [state, state.launch];
    setLong(words, THREAD.logAt, storageAt.lds + HASH_BYTES);
    setLong(words, THREAD.logBytes, logBytes(state.launch));
    words[THREAD.seed / 4] = state.launch.ldsBytes;
    this.judge.enter(state);
  }

  finish(): void {
    this.judge.finish();
  }

  groupStart(_: FunctionBuilder, group: Code, lds: Code): Code {
    return when(this.hasLog(), [
      i64.store(group, LOG.start, i64.add(lds, i64.load(THREAD.logAt))),
      this.restart(group),
    ]);
  }

  barrierPassed(fn: FunctionBuilder, group: Code): Code {
    const [hash, slot, kinds] = [fn.local(V128), fn.local(I64), fn.local(I32)];
    const folded = [0, 1, 2, 3].map((lane) => i32x4.extract(hash.get, lane)).reduce((a, b) => i32.add(a, b));
    const isFree = fn.module.call(this.close, { params: [I32], result: I32 }, i32.wrap(group));
    const mayRace = i32.and(i32.ne(kinds.get, i32.const(KIND.load)), i32.ne(kinds.get, i32.const(KIND.atomic)));
    const lookUp = [
      hash.set(v128.load(...hashOf(group))),
      slot.set(
        plus(i64.extendU(i32.mul(i32.and(folded, i32.const(KNOWN_HASHES - 1)), i32.const(HASH_BYTES))), this.known),
      ),
      when(v128.anyTrue(v128.xor(v128.load(slot.get), hash.get)), when(isFree, v128.store(slot.get, 0, hash.get))),
    ];
    return when(
      this.hasLog(),
      when(kinds.tee(i32.load(group, LOG.kinds)), [
        when(i32.load(group, LOG.isPart), drop(isFree), when(mayRace, lookUp)),
        this.restart(group),
      ]),
    );
  }

  groupEnd(fn: FunctionBuilder, group: Code): Code {
    return this.barrierPassed(fn, group);
  }

  beforeAccess({ id, step, offset }: Site, { fn, wave, waveSize, rows }: HookSite): Code {
    const append = (shape: EntryShape, site: Code): Code => {
      const address = (shape.address === "rows" ? rowsOffset : vgprOffset)(step.vectorAddress?.index ?? 0);
      const places = [long(address), long(vgprOffset(step.data ?? 0))];
      return fn.module.call(this.routineFor(shape), APPEND, wave, site, ...places);
    };
    const code: Code[] = [];
    if (mayBeLds(step) && !this.unlogged.has(instructionKey(this.launch, offset))) {
      const address = step.space === "flat" ? "flat" : rows ? "rows" : "lanes";
      const shape = {
        kind: kindOf(step),
        waveSize,
        address,
        dataWords: step.operation === "store" ? wordsOf(step) : 0,
        mayRepeat: step.operation === "store" && !rows?.stride,
        needsCompany: step.operation === "load" && !step.coherent,
      } as const;
      this.shapes[id] = shape;
      // Only now can the wave be run ahead to see whether it polls.
      const hasWrites = i32.gtU(i32.load(i64.load(wave, WAVE.group), LOG.kinds), i32.const(KIND.load));
      const judgeNow = when(hasWrites, fn.module.call(this.catchUp, { params: [I32] }, i32.wrap(wave)));
      const log = (site: Code): Code =>
        this.pollers.mayPoll(this.launch, offset) ? when(append(shape, site), judgeNow) : drop(append(shape, site));
      if (this.guarded.has(this.launch, offset)) {
        const site = fn.local(I32);
        const ask = fn.module.call(this.siteToLog, { params: [I32, I32], result: I32 }, i32.wrap(wave), i32.const(id));
        code.push(when(i32.ne(site.tee(ask), i32.const(-1)), log(site.get)));
      } else code.push(log(i32.const(id)));
    }
    if (step.space !== "lds" && step.space !== "private" && readsGlobalFlag(step)) {
      const isBusy = i32.load(i64.load(wave, WAVE.group), LOG.kinds);
      const shape = { kind: 0, waveSize, address: "none", dataWords: 0, mayRepeat: false, needsCompany: true } as const;
      code.push(when(isBusy, drop(append(shape, i32.const(-1)))));
    }
    return code.length === 0 ? [] : when(this.hasLog(), code);
  }

  private hasLog(): Code {
    return isNonzero(i64.load(THREAD.logBytes));
  }

  private restart(group: Code): Code {
    return [
      i64.store(group, LOG.end, i64.load(group, LOG.start)),
      i32.store(group, LOG.kinds, i32.const(0)),
      i32.store(group, LOG.isPart, i32.const(0)),
      v128.store(...hashOf(group), v128.load32Splat(long(THREAD.seed))),
    ];
  }

  private routineFor(shape: EntryShape): Callee {
    const name = `lds_log_${Object.values(shape).join("_")}`;
    let routine = this.routines.get(name);
    if (!routine) {
      const build = (fn: FunctionBuilder): Code => appendRoutine(fn, shape, this.drain);
      routine = new ModuleBuilder(name, APPEND, build).instantiate(this.bench.arena.memory);
      this.routines.set(name, routine);
    }
    return routine;
  }

  private readonly drain = (group: number): void => this.judge.readPart(group, false);

  private readonly siteToLog = (wave: number, id: number): number =>
    this.guarded.siteToLog(this.state, this.bench.sites[id], wave);

  private readonly catchUp = (wave: number): void =>
    this.judge.readPart(this.bench.arena.i32[(wave + WAVE.group) / 4], true);

  /** Once a race is held, the judge must see any later use of its word as a flag. */
  private readonly close = (group: number): number => {
    const needsJudge = this.bench.arena.i32[(group + LOG.isPart) / 4] || this.state.holdsCause;
    const isCleared = !needsJudge && this.screen.clears(group, this.launch.ldsBytes);
    return Number(isCleared || this.judge.readRest(group));
  };
}
