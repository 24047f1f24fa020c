// One thread's compiled code. Regions are found, and their units compiled, when a wave first reaches them.
// A unit is first compiled cold, with templates for its arithmetic, and again with that fused if it runs often.

import type { ControlStep } from "../isa/step.ts";
import { targetNamed } from "../isa/targets.ts";
import type { Environment } from "../jit/environment.ts";
import { hasFusedMultiplyAdd } from "../jit/fused-multiply-add.ts";
import type { JitHooks } from "../jit/hooks.ts";
import { BLOCK_BITS } from "../jit/layout.ts";
import { removeDeadWrites } from "../jit/liveness.ts";
import { type Block, discoverRegion, instructionsIn, type Place, type Variant } from "../jit/region.ts";
import { buildColdUnit } from "../jit/templates/cold-unit.ts";
import { Templates } from "../jit/templates/library.ts";
import { buildUnit, splitIntoUnits } from "../jit/unit.ts";
import { type Callee, ModuleBuilder } from "../wasm/module.ts";
import type { Arena } from "./arena.ts";
import type { CodeImage } from "./launch.ts";
import { THRESHOLDS } from "./thresholds.ts";
import { Warmth } from "./warmth.ts";

export type Stop = Extract<ControlStep, { kind: "trap" | "unsupported" }>;

/** One code object in one wave size. */
export interface Program {
  id: number;
  /** By place, without and with tracking. */
  entries: [Map<Place, number>, Map<Place, number>];
  /** By offset. */
  stops: Map<number, Stop>;
}

export function variantOf(arena: Arena, image: CodeImage, waveSize: 32 | 64, tracking: boolean): Variant {
  const target = targetNamed(image.target);
  if (!target) throw new Error(`no decoder for ${image.target}`);
  const code = new DataView(arena.view.buffer, image.arenaOffset, image.size);
  return { code, target, waveSize, tracking, guests: image.guests };
}

export function createEnvironment(arena: Arena, hooks: JitHooks, onCompile?: () => void): Environment {
  const constants = new Map<string | Int32Array, number>();
  const routines = new Map<string, Callee>();
  const variable = (words: ArrayLike<number>): number => {
    const address = arena.requireLocal(4 * words.length);
    arena.i32.set(words, address / 4);
    return address;
  };
  const instantiate: Environment["instantiate"] = (module) => {
    onCompile?.();
    return module.instantiate(arena.memory);
  };
  return {
    variable,
    instantiate,
    fusedMultiplyAdd: hasFusedMultiplyAdd(arena.memory),
    access: (step, site) => hooks.access(step, site),
    fence: (step, site) => hooks.fence(step, site),
    branch: (site) => hooks.branch?.(site) ?? [],
    shadowRules: hooks.shadowRules,
    constant(words) {
      const key = words instanceof Int32Array ? words : words.join();
      const address = constants.get(key) ?? variable(words);
      constants.set(key, address);
      return address;
    },
    routine(name, signature, build) {
      const routine = routines.get(name) ?? instantiate(new ModuleBuilder(name, signature, build));
      routines.set(name, routine);
      return routine;
    },
  };
}

/** In wave instructions. A countdown must fit in an i32. */
const LONGEST_COUNTDOWN = 2 ** 30;
/** Lifted code is large, so only this many instructions are kept; other regions are found again when needed. */
const KEPT_INSTRUCTIONS = 20_000;

interface CodeRegion {
  program: Program;
  waveSize: 32 | 64;
  tracking: boolean;
  start: Place;
  firstUnit: number;
}

interface Unit {
  region: CodeRegion;
  warmth: Warmth;
  /** Counted from the region's first. */
  index: number;
  /** Once it has been reached: its cold code, that code's counter, and the work that the counter has been set to wait for. */
  cold?: Callee;
  counter: number;
  awaited: number;
}

/** The code that a kernel reaches without an indirect jump. */
export interface KernelCode {
  start: Place;
  warmth: Warmth;
  /** Of the launch that is running, unless another image is given. */
  lift(image?: CodeImage): { variant: Variant; blocks: Block[] };
}

export class CodeCache {
  /** Unit 0 does not exist, so that entry 0 can mean "unknown". */
  readonly table = new WebAssembly.Table({ element: "anyfunc", initial: 1 });
  /** How many WebAssembly modules it has made. */
  compilations = 0;
  private readonly programs = new Map<number, Program>();
  private readonly units: Unit[] = [];
  /** Each region's units, oldest region first. */
  private readonly lifted = new Map<CodeRegion, Block[][]>();
  private liftedInstructions = 0;
  /** The lifted regions whose arithmetic has been fused. */
  private readonly fused = new WeakSet<Block[][]>();
  readonly environment: Environment;
  private readonly templates: Templates;

  constructor(
    private readonly arena: Arena,
    hooks: JitHooks,
    /** Equal code is compiled once, and the copy that was seen first may have been unloaded. */
    private readonly runningImage: () => CodeImage,
  ) {
    this.environment = createEnvironment(arena, hooks, () => this.compilations++);
    this.templates = new Templates(this.environment);
  }

  program(image: CodeImage, waveSize: 32 | 64): Program {
    const key = 2 * image.codeId + waveSize / 32;
    let program = this.programs.get(key);
    if (!program) {
      program = { id: this.programs.size + 1, entries: [new Map(), new Map()], stops: new Map() };
      this.programs.set(key, program);
    }
    return program;
  }

  /** The entry for a place, with its unit compiled. */
  entry(image: CodeImage, waveSize: 32 | 64, tracking: boolean, place: Place): number {
    const program = this.program(image, waveSize);
    const entries = program.entries[Number(tracking)];
    if (!entries.has(place)) this.addRegion(program, variantOf(this.arena, image, waveSize, tracking), place);
    const entry = entries.get(place) as number;
    if (!this.table.get(entry >>> BLOCK_BITS)) this.compileFirst(image, entry >>> BLOCK_BITS);
    return entry;
  }

  /** Call this before `entry`. Nothing if other code has reached the kernel's first instruction before. */
  kernelCode(image: CodeImage, waveSize: 32 | 64, start: Place): KernelCode | undefined {
    const program = this.program(image, waveSize);
    if (program.entries[0].has(start)) return undefined;
    const { region, warmth } = this.addRegion(program, variantOf(this.arena, image, waveSize, false), start);
    warmth.fullness = new Map();
    const lift: KernelCode["lift"] = (loaded = this.runningImage()) => {
      const variant = variantOf(this.arena, loaded, waveSize, false);
      return { variant, blocks: this.fusedUnitsOf(region, variant).flat() };
    };
    return { start, warmth, lift };
  }

  install(unit: number, module: ModuleBuilder): Callee {
    const code = this.environment.instantiate(module);
    this.table.set(unit, code);
    return code;
  }

  private compileFirst(image: CodeImage, number: number): void {
    if (THRESHOLDS.hotRuns === 0) {
      this.compileHot(image, number);
      return;
    }
    const unit = this.units[number];
    const { region, warmth, index } = unit;
    const variant = variantOf(this.arena, image, region.waveSize, region.tracking);
    unit.counter = this.environment.variable([0]);
    this.countDown(unit);
    const warming = {
      counter: unit.counter,
      onHot: this.onHot,
      visits: warmth.visitsOf(index),
      fullness: warmth.fullness,
    };
    const blocks = this.unitsOf(region, variant)[index];
    unit.cold = this.install(number, buildColdUnit(blocks, number, variant, this.environment, this.templates, warming));
  }

  /** False if the unit's cold code has done enough work. */
  private countDown(unit: Unit): boolean {
    const more = Math.min(Math.ceil(unit.warmth.hotAt(unit.index)) - unit.awaited, LONGEST_COUNTDOWN);
    if (more <= 0) return false;
    unit.awaited += more;
    this.arena.i32[unit.counter / 4] += more;
    return true;
  }

  /** A hot unit leaves the blocks that had not run to the cold one, which may so earn another. */
  private readonly onHot = (number: number): void => {
    const unit = this.units[number];
    unit.warmth.alarms++;
    if (this.countDown(unit)) return;
    this.compileHot(this.runningImage(), number);
    unit.awaited = 0;
    this.countDown(unit);
  };

  private compileHot(image: CodeImage, number: number): void {
    const { region, warmth, index, cold } = this.units[number];
    const variant = variantOf(this.arena, image, region.waveSize, region.tracking);
    const rest = cold && { unit: cold, takes: (block: number) => !warmth.hasRun(index, block) };
    this.install(number, buildUnit(this.fusedUnitsOf(region, variant)[index], number, variant, this.environment, rest));
  }

  private fusedUnitsOf(region: CodeRegion, variant: Variant): Block[][] {
    const units = this.unitsOf(region, variant);
    if (!this.fused.has(units)) removeDeadWrites(units.flat());
    this.fused.add(units);
    return units;
  }

  private unitsOf(region: CodeRegion, variant: Variant): Block[][] {
    return this.lifted.get(region) ?? this.lift(region, variant);
  }

  /** Gives the same units each time: only earlier regions bound a region. */
  private lift(region: CodeRegion, variant: Variant): Block[][] {
    const entries = region.program.entries[Number(variant.tracking)];
    const isEarlier = (place: Place) =>
      (entries.get(place) ?? Number.POSITIVE_INFINITY) < region.firstUnit << BLOCK_BITS;
    const blocks = discoverRegion(variant, region.start, isEarlier);
    for (const [oldest, units] of this.lifted) {
      if (this.liftedInstructions <= KEPT_INSTRUCTIONS) break;
      this.liftedInstructions -= instructionsIn(units.flat());
      this.lifted.delete(oldest);
    }
    const units = splitIntoUnits(blocks);
    this.lifted.set(region, units);
    this.liftedInstructions += instructionsIn(blocks);
    return units;
  }

  /** Returns its first unit. */
  private addRegion(program: Program, variant: Variant, start: Place): Unit {
    const { waveSize, tracking } = variant;
    const region = { program, waveSize, tracking, start, firstUnit: this.table.length };
    const units = this.lift(region, variant);
    const warmth = new Warmth(this.arena, units);
    for (const [index, blocks] of units.entries()) {
      const unit = this.table.grow(1);
      this.units[unit] = { region, warmth, index, counter: 0, awaited: 0 };
      blocks.forEach(({ place, exit, exitOffset }, index) => {
        program.entries[Number(tracking)].set(place, (unit << BLOCK_BITS) | index);
        if (exit?.kind === "trap" || exit?.kind === "unsupported") program.stops.set(exitOffset, exit);
      });
    }
    return this.units[region.firstUnit];
  }
}
