// Follows single steps of one group, and notes which of its decisions depend on something that varies.
import { EXEC, MODE, SCC } from "../../isa/registers.ts";
import { isAtomic, type MemoryStep } from "../../isa/step.ts";
import { WAVE } from "../../jit/layout.ts";
import { addressRegisters, wordsOf } from "../access/site.ts";
import { LaneAddress } from "../lanes/addresses.ts";
import type { DevicePlace } from "../launch.ts";
import {
  type Comparison,
  comparisonOf,
  FOREVER,
  joined,
  lastsFor,
  operandWords,
  type Restarts,
  scalarWord,
  vectorWord,
} from "./comparisons.ts";
import { COUNTER, DERIVED, EVOLVING, Marks, memoryWord, POLLED, VARYING } from "./marks.ts";
import type { SingleStep, Stepper } from "./stepper.ts";
import type { Poll } from "./survey.ts";

/** These keep a counter a counter. */
const MOVES = /^(v_mov_b|s_mov_b|v_accvgpr_|v_read(first)?lane|v_writelane|v_dual_mov)/;
const SUMS = /^[sv]_(addk?|sub|subrev)c?b?(_nc|_co)?(_ci)?_[iu](32|64)$|^v_lshl_add_u64$/;
const NEUTRAL_WITH_ZERO = new Set(["add", "sub", "or", "xor"]);
const NEUTRAL_WITH_OLD = new Set(["swap", "and", "or", "smin", "smax", "umin", "umax"]);
const DISTANT_ROUNDS = 1000;

export interface TracedRead extends Poll {
  wave: number;
}

export class LoopTracer {
  readonly marks = new Marks();
  /** Of this round: the marks of all that decided a branch or an address, and the instructions that made `DERIVED` values. */
  decided = 0;
  readonly derivations = new Set<number>();
  reads: TracedRead[] = [];
  /** Of all rounds: what was stored in global memory, by address. Nothing where that varies. */
  readonly writes = new Map<number, number | undefined>();
  /** Barriers order the waves, so that LDS is state like any other. */
  ldsIsOrdered = false;
  /** A counter will reach its bound, but not within any number of steps that can be followed. */
  hasDistantBound = false;
  private readonly target: LaneAddress;
  /** The operands of this round's and the last round's comparisons, by `visit`. */
  private compared = new Map<string, bigint[]>();
  private comparedBefore = new Map<string, bigint[]>();
  private readonly stepsTaken = new Map<number, number>();
  private readonly lastRead = new Map<number, TracedRead>();
  private readonly latestReads = new Map<string, TracedRead>();
  private wave = 0;
  private lanes: number[] = [];

  constructor(
    private readonly words: Int32Array,
    private readonly stepper: Stepper,
    private readonly waveSize: number,
    private readonly placeOf: (wave: number, offset: number, lane: number) => DevicePlace,
    private readonly restarts: Restarts,
  ) {
    this.target = new LaneAddress(words);
  }

  startRound(): void {
    this.decided = 0;
    this.derivations.clear();
    this.reads = [];
    this.comparedBefore = this.compared;
    this.compared = new Map();
    this.stepsTaken.clear();
  }

  /** Takes one step of a wave. False if the wave is doing something other than waiting. */
  step(wave: number): boolean {
    const next = this.stepper.peek(wave);
    if (!next) return false;
    const { step, flow } = next;
    this.wave = wave;
    this.stepsTaken.set(wave, (this.stepsTaken.get(wave) ?? 0) + 1);
    this.lanes = [];
    for (let lane = 0; lane < this.waveSize; lane++) {
      if ((this.words[scalarWord(wave, EXEC + (lane >> 5))] >>> lane) & 1) this.lanes.push(lane);
    }
    if (step?.kind === "branch") this.decided |= this.scalarMarks(flow.scalarReads);
    if (step?.kind === "jump") this.decided |= this.scalarMarks([step.address, step.address + 1]);
    let finish: (() => void)[] = [];
    if (step?.kind === "compute") finish = [this.compute(next)];
    if (step?.kind === "memory") {
      finish = (step.space === "scalar" ? [0] : this.lanes).map((lane) => this.access(step, next.offset, lane));
    }
    if (!this.stepper.take(wave, next)) return false;
    for (const action of finish) action();
    return true;
  }

  private scalarMarks(registers: Iterable<number>): number {
    let mark = 0;
    for (const index of registers) mark |= this.marks.of(scalarWord(this.wave, index));
    return mark;
  }

  private wordMarks(indexes: number[]): number {
    return indexes.reduce((mark, index) => mark | this.marks.of(index), 0);
  }

  /** Like `access`, it looks at the state before the step, and returns what to do after it. */
  private compute({ flow, instruction, offset }: SingleStep): () => void {
    const { wave, lanes, marks, words } = this;
    let uniform = this.scalarMarks(flow.scalarReads) | (flow.readsClock ? EVOLVING : 0);
    for (const index of flow.crossLaneReads) {
      const readable = instruction.mnemonic === "v_readfirstlane_b32" ? [lanes[0] ?? 0] : Array(this.waveSize).keys();
      for (const lane of readable) uniform |= marks.of(vectorWord(wave, index, lane));
    }
    const own = lanes.map((lane) => this.wordMarks([...flow.vectorReads].map((it) => vectorWord(wave, it, lane))));
    const all = own.reduce((sum, mark) => sum | mark, uniform);
    const comparison = comparisonOf(instruction);
    const sums = SUMS.test(instruction.mnemonic) && !instruction.partner && !instruction.modifiers.clamp;
    const keepsCounters = sums || (MOVES.test(instruction.mnemonic) && !instruction.partner);
    if (all & (COUNTER | DERIVED) && !keepsCounters) this.derivations.add(offset);
    const result = (mark: number): number => (mark & COUNTER && !keepsCounters ? (mark & ~COUNTER) | DERIVED : mark);
    const outcome = comparison && this.compare(comparison, offset, all);

    return () => {
      const sumWords = [...flow.vectorWrites].flatMap((index) => lanes.map((lane) => vectorWord(wave, index, lane)));
      for (const [at, word] of sumWords.entries())
        marks.write(word, words[word], result(uniform | own[at % lanes.length]));
      for (const index of flow.laneWrites) {
        for (let lane = 0, word = vectorWord(wave, index, 0); lane < this.waveSize; lane++, word++) {
          marks.merge(word, words[word], result(uniform));
        }
      }
      const isCarry = (index: number): boolean => sums && (index === SCC || flow.maskWrites.has(index));
      for (const index of flow.scalarWrites) if (!isCarry(index)) sumWords.push(scalarWord(wave, index));
      for (const index of flow.scalarWrites) {
        let mark = outcome ?? result(all);
        if (isCarry(index) && (all & VARYING) === COUNTER) mark = sumWords.some(this.wrapsSoon) ? EVOLVING : 0;
        const decides = index === EXEC || index === EXEC + 1 || index === MODE;
        if (decides) this.decided |= mark;
        marks.write(scalarWord(wave, index), words[scalarWord(wave, index)], decides ? 0 : mark);
      }
    };
  }

  private readonly wrapsSoon = (word: number): boolean => {
    const later = (this.words[word] >>> 0) + this.marks.growth(word, this.words[word]) * FOREVER;
    return later < 0 || later >= 2 ** 32;
  };

  /** The mark of the outcome. A counter that nears its bound makes a bounded poll, unless it starts again there. */
  private compare(comparison: Comparison, offset: number, mark: number): number {
    const { wave, words } = this;
    const { operands, bits, exact } = comparison;
    let lasts = true;
    let restarts: boolean | undefined;
    for (const lane of operands.some(({ kind }) => kind === "vgpr") ? this.lanes : this.lanes.slice(0, 1)) {
      const places = operands.map((operand) => operandWords(operand, bits, wave, lane));
      const values = operands.map((operand, at) =>
        "value" in operand ? BigInt.asUintN(bits, BigInt(operand.value)) : joined(words, places[at]),
      );
      const visit = `${wave} ${this.stepsTaken.get(wave)} ${lane}`;
      const before = this.comparedBefore.get(visit);
      this.compared.set(visit, values);
      lasts &&= before !== undefined && lastsFor(FOREVER, comparison, before, values);
      if (before && !lasts && (mark & VARYING) === COUNTER && restarts === undefined) {
        restarts = this.restarts.note(offset, wave, before, values);
        this.hasDistantBound ||= lastsFor(DISTANT_ROUNDS, comparison, before, values);
      }
      const read = this.lastRead.get(wave + lane);
      const side = places.findIndex((it, at) => this.wordMarks(it) & POLLED && values[at] === read?.value);
      if (read && side >= 0 && !read.comparison?.exact) read.comparison = { value: values[1 - side], exact };
    }
    if (!(mark & COUNTER) || mark & (DERIVED | EVOLVING)) return mark & (DERIVED | EVOLVING);
    return lasts ? 0 : restarts ? DERIVED : EVOLVING;
  }

  private access(step: MemoryStep, offset: number, lane: number): () => void {
    const { wave, marks, words, target } = this;
    const registers = (first: number | undefined): number[] =>
      Array.from({ length: first === undefined ? 0 : wordsOf(step) }, (_, word) =>
        step.space === "scalar"
          ? scalarWord(wave, (first as number) + word)
          : vectorWord(wave, (first as number) + word, lane),
      );
    this.decided |= this.addressMarks(step, lane);
    if (target.locate(step, wave, lane, this.waveSize)) this.decided |= EVOLVING;
    const { space, address } = target;
    const first = memoryWord(space, address, words[(wave + WAVE.indexInGroup) / 4] * this.waveSize + lane);
    const [data, results] = [registers(step.data), registers(step.result)];
    const stored = data.map((word) => (step.bytes < 4 ? this.part(step, words[word]) : words[word]));
    const [operand, expected] = [joined(words, data), joined(words, registers(step.compare))];
    const dataMarks = data.map((word) => marks.of(word));
    if (isAtomic(step)) this.decided |= this.wordMarks(registers(step.compare));

    return () => {
      const value = BigInt.asUintN(8 * step.bytes, joined(words, results) >> (step.half === "high" ? 16n : 0n));
      for (const [at, word] of results.entries()) {
        const mark =
          marks.of(Math.floor(first + at)) | marks.of(Math.floor(first + at + (Math.min(step.bytes, 4) - 1) / 4));
        marks[step.half ? "merge" : "write"](word, words[word], mark | (space === "private" ? 0 : POLLED));
      }
      if (space !== "private" && results.length > 0) {
        const coherent = step.coherent === true || step.streaming === true || isAtomic(step);
        const place = this.placeOf(wave, offset, lane);
        const exchanges = step.operation === "swap" || (step.operation === "cmpswap" && operand !== expected);
        const read: TracedRead = { space, address, bytes: step.bytes, value, coherent, exchanges, wave, place };
        if (step.operation === "cmpswap") read.comparison = { value: expected, exact: true };
        // A round may end between a load and its comparison.
        const name = `${wave} ${lane} ${offset} ${address}`;
        read.comparison ??= this.latestReads.get(name)?.comparison;
        this.latestReads.set(name, read);
        this.reads.push(read);
        this.lastRead.set(wave + lane, read);
      }
      const { operation } = step;
      const harmless =
        (operation === "cmpswap" && results.length > 0 && value !== expected) ||
        (!dataMarks.some((mark) => mark & VARYING) &&
          ((NEUTRAL_WITH_ZERO.has(operation) && operand === 0n) ||
            (results.length > 0 && value === operand && (NEUTRAL_WITH_OLD.has(operation) || operation === "cmpswap"))));
      for (const [at, word] of stored.entries()) {
        if (!harmless) this.store(step, space, address + 4 * at, first + at, word, dataMarks[at]);
      }
    };
  }

  private part({ bytes, half }: MemoryStep, word: number): number {
    return (word >>> (half === "high" ? 16 : 0)) & (2 ** (8 * bytes) - 1);
  }

  private store(step: MemoryStep, space: string, address: number, word: number, value: number, mark: number): void {
    const { marks } = this;
    const othersSee = space === "global" || (space === "lds" && !this.ldsIsOrdered);
    const changes = (marks.lastWritten(word) ?? value) !== value || (mark & VARYING) !== 0;
    if (isAtomic(step) || (othersSee && changes)) marks.unsettle(word);
    marks[step.bytes < 4 || word % 1 !== 0 ? "merge" : "write"](word, value, mark);
    if (space === "global") this.writes.set(address, marks.of(Math.floor(word)) & VARYING ? undefined : value);
  }

  private addressMarks(step: MemoryStep, lane: number): number {
    const [scalars, vectors] = addressRegisters(step);
    const offsets = [...scalars, ...vectors.map((offset) => offset + 4 * lane)];
    const mark = this.wordMarks(offsets.map((offset) => (this.wave + offset) / 4));
    // A loop that walks through memory is a search.
    return mark & VARYING ? EVOLVING : 0;
  }
}
