// Compiles a kernel that has run long into a variant that keeps registers as rows. It does so again if the guards often fail,
// or if much work is done beyond blocks that had not run before.

import { Frame, UNIT_SIGNATURE } from "../jit/frame.ts";
import { BLOCK_BITS, WAVE } from "../jit/layout.ts";
import { type Block, positionOf, type Variant } from "../jit/region.ts";
import { type Planner, planRows } from "../jit/rows/plan.ts";
import type { Kept } from "../jit/rows/registers.ts";
import { type RowCode, RowUnitEmitter } from "../jit/rows/row-unit.ts";
import { Spreader } from "../jit/rows/spread.ts";
import { splitIntoUnits } from "../jit/unit.ts";
import { ModuleBuilder } from "../wasm/module.ts";
import { takesRows } from "./access/site.ts";
import type { Arena } from "./arena.ts";
import type { CodeCache, KernelCode } from "./code-cache.ts";
import type { KernelDescriptor } from "./kernel-descriptor.ts";
import type { CodeImage } from "./launch.ts";
import { THRESHOLDS } from "./thresholds.ts";
import type { Sightings } from "./warmth.ts";

/** A guard that fails for more than this share of the waves is given up. */
const TOLERATED_FAILURES = 1 / 4;
/** The last takes all blocks, whether or not they have run. */
const MAX_ATTEMPTS = 6;

/** One kernel's variant, once it has earned one. */
export class RowKernel {
  /** Where its waves start, or 0. */
  private entry = 0;
  private waves = 0;
  private attempts = 0;
  private alarmsHeard = 0;
  /** In wave instructions: what the running launch is likely to bring yet, and what the variant cost when last asked. */
  private expected = 0;
  private price = 0;
  /** As in `Sightings`, of this thread and of the one that has told it of the kernel. */
  private readonly blocks = new Set<number>();
  private readonly mostlyFull = new Set<number>();
  private readonly distrusted = new Set<string>();
  /** The addresses of the guards' counters. */
  private failures = new Map<string, number>();

  constructor(
    private readonly variants: RowVariants,
    private readonly arena: Arena,
    private readonly kernel: KernelDescriptor,
    private readonly code: KernelCode,
  ) {}

  started(waves: number): void {
    if (this.entry) this.waves += waves;
  }

  /** Takes the wave instructions that the kernel has run, and gives the entry for waves that are about to start. */
  review(spent: number): number {
    if (this.attempts === 0 ? this.isEarned(spent) : this.isOutdated()) this.compile();
    return this.entry;
  }

  expect(work: number): void {
    this.expected = work;
  }

  /** What another thread needs to compile the variant at once, if the kernel has earned it. */
  experience(spent: number): Sightings | undefined {
    if (this.attempts === 0) return this.isEarned(spent) ? this.code.warmth.sightings() : undefined;
    return { blocks: [...this.blocks], mostlyFull: [...this.mostlyFull] };
  }

  /** For a kernel that this thread has just met. */
  adopt(experience: Sightings, image: CodeImage): void {
    this.learn(experience);
    this.compile(image);
  }

  /** The price only grows, and takes a while to work out. */
  private isEarned(spent: number): boolean {
    if (spent + this.expected < this.price) return false;
    this.price = this.code.warmth.rowsAt();
    return spent + this.expected >= this.price;
  }

  private learn({ blocks, mostlyFull }: Sightings): void {
    for (const position of blocks) this.blocks.add(position);
    for (const offset of mostlyFull) this.mostlyFull.add(offset);
  }

  private isOutdated(): boolean {
    return this.attempts < MAX_ATTEMPTS && (this.findsFailingGuards() || this.findsNewBlocks());
  }

  /** Waves that leave for a new block go on in cold code, which tells when that has done much. */
  private findsNewBlocks(): boolean {
    const { warmth } = this.code;
    if (this.alarmsHeard === warmth.alarms) return false;
    this.alarmsHeard = warmth.alarms;
    return warmth.sightings().blocks.some((position) => !this.blocks.has(position));
  }

  private findsFailingGuards(): boolean {
    if (this.waves < THRESHOLDS.wavesJudged) return false;
    const { distrusted } = this;
    const before = distrusted.size;
    for (const [guard, counter] of this.failures) {
      if (this.arena.i32[counter / 4] > TOLERATED_FAILURES * this.waves) distrusted.add(guard);
      this.arena.i32[counter / 4] = 0;
    }
    this.waves = 0;
    return distrusted.size > before;
  }

  private compile(image?: CodeImage): void {
    const { arena, code, kernel, distrusted } = this;
    this.attempts++;
    this.waves = 0;
    this.failures = new Map();
    const failuresOf = (guard: string): number => {
      const counter = this.failures.get(guard) ?? arena.requireLocal(4);
      arena.i32[counter / 4] = 0;
      this.failures.set(guard, counter);
      return counter;
    };
    this.learn(code.warmth.sightings());
    const planner: Planner = {
      takesRows,
      distrusted,
      isMostlyFull: ({ loopOffset }) => this.mostlyFull.has(loopOffset as number),
      wants: ({ place }) => this.attempts === MAX_ATTEMPTS || this.blocks.has(positionOf(place)),
    };
    const idStrides = [1, 0, 0].slice(0, kernel.threadIdRegisters);
    this.entry = this.variants.compile({ ...code.lift(image), start: code.start }, idStrides, planner, failuresOf);
  }
}

type LiftedKernel = ReturnType<KernelCode["lift"]> & Pick<KernelCode, "start">;

/** One thread's variants. */
export class RowVariants {
  private readonly spreaders = new Map<number, Spreader>();
  /** By entry, what a wave that waits there has not spread. */
  private readonly waiting = new Map<number, { spreader: Spreader; registers: Kept[] }>();

  constructor(
    private readonly arena: Arena,
    private readonly cache: CodeCache,
  ) {}

  /** Returns the entry, or 0 if the code loops back to its start with other values in the ids' registers. */
  compile(kernel: LiftedKernel, idStrides: number[], planner: Planner, failuresOf: RowCode["failuresOf"]): number {
    const { variant, blocks } = kernel;
    const plans = planRows(blocks, kernel.start, idStrides, planner);
    const ids = plans.get(kernel.start)?.start;
    if (idStrides.some((_, index) => !ids?.kept(index))) return 0;
    const code: RowCode = { plans, entries: new Map(), spreader: this.spreaderFor(variant), failuresOf };
    const units = splitIntoUnits(blocks.filter(({ place }) => plans.has(place)));
    const firstUnit = this.cache.table.grow(units.length);
    for (const [index, unit] of units.entries()) this.enter(unit, firstUnit + index, code);
    for (const [index, unit] of units.entries()) this.install(unit, firstUnit + index, variant, code);
    return code.entries.get(kernel.start) as number;
  }

  /** Moves a wave that is not running to the plain variant, with all its registers in their lanes. */
  handOver(wave: number): void {
    const words = this.arena.i32;
    const waiting = this.waiting.get(words[(wave + WAVE.entry) / 4]);
    if (!waiting) return;
    waiting.spreader.run(wave, waiting.registers);
    words[(wave + WAVE.entry) / 4] = 0;
  }

  private enter(unit: Block[], number: number, { plans, entries, spreader }: RowCode): void {
    unit.forEach(({ place }, index) => {
      const entry = (number << BLOCK_BITS) | index;
      entries.set(place, entry);
      this.waiting.set(entry, { spreader, registers: plans.get(place)?.start.unspread() ?? [] });
    });
  }

  private install(unit: Block[], number: number, variant: Variant, code: RowCode): void {
    const { cache } = this;
    const module = new ModuleBuilder(`rows_${number}`, UNIT_SIGNATURE, (fn) =>
      new RowUnitEmitter(new Frame(fn, variant, cache.environment, true), unit, number, code).emit(),
    );
    cache.install(number, module);
  }

  private spreaderFor({ waveSize }: Variant): Spreader {
    const spreader = this.spreaders.get(waveSize) ?? new Spreader(this.arena.memory, this.cache.environment, waveSize);
    this.spreaders.set(waveSize, spreader);
    return spreader;
  }
}
