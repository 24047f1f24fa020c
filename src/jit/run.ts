// A run is a stretch of compute steps that becomes scalar code, one loop over the lanes under one EXEC mask, and more
// scalar code. Between its steps, registers are nodes; they reach the wave's memory when it ends.
import { EXEC } from "../isa/registers.ts";
import type { ComputeStep, Wave } from "../isa/step.ts";
import { bool, i32, pack, type Value } from "../isa/value.ts";
import { Graph } from "./graph.ts";
import type { Place } from "./layout.ts";
import { leaf, type Node, type Plane, reachable, VALUES } from "./node.ts";

/** Longer runs gain nothing: their values no longer fit in the processor's registers. */
const MAX_NODES = 1500;
/** Each may need a snapshot of all three planes. */
const MAX_REGISTERS_READ_ACROSS_LANES = 64;

/** Register `index`, plus `offset` if it has one. `lane` is set where one lane of a vector register is written. */
export interface Write {
  index: number;
  plane: Plane;
  value: Node;
  offset?: Node;
  lane?: Node;
}

/** A value that decides which way lanes go: a new EXEC mask, or a branch's condition. */
export interface Decision {
  value: Node;
  offset: number;
}

export class Run {
  readonly graph = new Graph();
  readonly scalarWrites = new Map<number, Write>();
  readonly vectorWrites = new Map<number, Write>();
  readonly laneWrites: Write[] = [];
  readonly decisions: Decision[] = [];
  /** The i64 mask of the loop, once the run has work for one. */
  exec: Node | undefined;
  /** The offset of an instruction that the loop works for. */
  loopOffset: number | undefined;
  /** EXEC as the run found it, and after the steps so far. */
  readonly initialExec: Node;
  currentExec: Node;
  /** The condition of the branch that follows the run. */
  condition: Node | undefined;
  private readonly readAcrossLanes = new Set<number>();
  private readonly initialSgprs: Record<number, Node> = {};
  private empty = true;
  private closed = false;
  private clockReads = 0;

  constructor(
    readonly waveSize: 32 | 64,
    private readonly tracking: boolean,
    /** Of its first step. */
    readonly place: Place,
  ) {
    this.currentExec = this.initialExec = this.execAsWritten();
  }

  /** The nodes that its code needs. */
  get roots(): Node[] {
    const roots = this.decisions.map(({ value }) => value);
    for (const { value, offset, lane } of [
      ...this.scalarWrites.values(),
      ...this.vectorWrites.values(),
      ...this.laneWrites,
    ]) {
      roots.push(value, offset ?? value, lane ?? value);
    }
    if (this.exec) roots.push(this.exec);
    return roots;
  }

  /** Whether it picks registers of the file by a number that is known only when it runs. */
  indexes(file: "sgpr" | "vgpr"): boolean {
    const writes = [...(file === "sgpr" ? this.scalarWrites : this.vectorWrites).values()];
    const isIndexed = ({ kind, args }: Node): boolean => kind === file && args.length > 0;
    return writes.some(({ offset }) => offset) || reachable(this.roots).some(isIndexed);
  }

  /** False, and nothing is added, if the step needs registers that this run has yet to store. */
  append(step: ComputeStep, offset: number): boolean {
    if (this.closed || this.graph.size > MAX_NODES || this.readAcrossLanes.size > MAX_REGISTERS_READ_ACROSS_LANES)
      return false;
    const trial = new Trial(this, this.clockReads++);
    step.run(trial);
    if (trial.conflicts()) {
      if (this.empty) throw new Error(`a step at offset ${offset} depends on its own lane mask`);
      return false;
    }
    this.empty = false;
    if (trial.usesLoop) {
      this.exec = trial.exec;
      this.loopOffset = offset;
    }
    for (const index of trial.readAcrossLanes) this.readAcrossLanes.add(index);
    for (const write of trial.scalarWrites) this.record(this.scalarWrites, write);
    for (const write of trial.vectorWrites) this.record(this.vectorWrites, write);
    this.laneWrites.push(...trial.laneWrites);
    if (trial.scalarWrites.some(({ index }) => index === EXEC || index === EXEC + 1)) this.followExec(offset);
    return true;
  }

  endWithBranch(condition: (wave: Wave) => Value, offset: number): boolean {
    if (this.closed) return false;
    this.condition = this.graph.add(condition(new Trial(this, this.clockReads++)));
    this.decisions.push({ value: this.condition, offset });
    return true;
  }

  sgpr(index: number): Node {
    return this.scalarWrites.get(index)?.value ?? this.initialSgpr(index);
  }

  private execAsWritten(): Node {
    return this.graph.add(pack(this.sgpr(EXEC), this.waveSize === 64 ? this.sgpr(EXEC + 1) : i32(0)));
  }

  private initialSgpr(index: number): Node {
    this.initialSgprs[index] ??= this.graph.add(leaf("sgpr", "i32", [], index));
    return this.initialSgprs[index];
  }

  private record(writes: Map<number, Write>, write: Write): void {
    if (write.offset) this.closed = true;
    // An indexed write has no register of its own, and must be stored after the others.
    writes.set(write.offset ? 1024 + writes.size : write.index, write);
  }

  private followExec(offset: number): void {
    const value = this.execAsWritten();
    if (this.tracking && value !== this.currentExec) {
      this.decisions.push({ value, offset });
      for (const index of [EXEC, EXEC + 1]) {
        const write = this.scalarWrites.get(index);
        if (write) write.value = this.graph.add(leaf("checked", "i32", [write.value]));
      }
    }
    this.currentExec = this.execAsWritten();
  }
}

/** One step's view of a run. It collects the step's writes, and notes whether they can join the run. */
class Trial implements Wave {
  readonly scalarWrites: Write[] = [];
  readonly vectorWrites: Write[] = [];
  readonly laneWrites: Write[] = [];
  readonly readAcrossLanes: number[] = [];
  usesLoop = false;
  private needsStoredState = false;
  private readsLanes = false;

  constructor(
    private readonly run: Run,
    private readonly serial: number,
  ) {}

  get exec(): Node {
    return this.run.currentExec;
  }

  conflicts(): boolean {
    if (this.needsStoredState || (this.usesLoop && this.exec.late)) return true;
    return (this.usesLoop || this.readsLanes) && this.run.exec !== undefined && this.run.exec !== this.exec;
  }

  sgpr(index: number): Value {
    return this.run.sgpr(index);
  }

  setSgpr(index: number, value: Value): void {
    this.scalarWrites.push({ index, plane: VALUES, value: this.uniformWord(value) });
  }

  vgpr(index: number): Value {
    this.readsLanes = true;
    this.needsStoredState ||= this.hasLaneWrite(index);
    return this.run.vectorWrites.get(index)?.value ?? leaf("vgpr", "i32", [], index);
  }

  setVgpr(index: number, value: Value): void {
    this.needsStoredState ||= this.hasLaneWrite(index);
    this.vectorWrites.push({ index, plane: VALUES, value: this.inLoop(value.as("i32")) });
  }

  laneBit(index: number): Value {
    this.readsLanes = true;
    return this.bitOf(this.run.sgpr(index), this.run.waveSize === 64 ? this.run.sgpr(index + 1) : undefined);
  }

  setLaneMask(index: number, bit: Value): void {
    const node = this.run.graph.add(bit);
    const mask = node.varying ? leaf("ballot", "i64", [this.inLoop(node)]) : node.select(this.exec, 0);
    this.setSgpr(index, mask.low());
    if (this.run.waveSize === 64) this.setSgpr(index + 1, mask.high());
  }

  laneId(): Value {
    return leaf("laneId", "i32");
  }

  vgprOfLane(index: number, lane: Value): Value {
    this.needsStoredState ||= this.run.vectorWrites.has(index) || this.hasLaneWrite(index);
    this.readAcrossLanes.push(index);
    return leaf("lane", "i32", [this.early(lane.and(this.run.waveSize - 1))], index);
  }

  setVgprOfLane(index: number, lane: Value, value: Value): void {
    const wrapped = this.uniformWord(lane.and(this.run.waveSize - 1));
    this.laneWrites.push({ index, plane: VALUES, value: this.uniformWord(value), lane: wrapped });
  }

  indexedVgpr(index: number, offset: Value): Value {
    this.needsStoredState ||= this.run.vectorWrites.size > 0 || this.run.laneWrites.length > 0;
    return leaf("vgpr", "i32", [this.early(offset)], index);
  }

  setIndexedVgpr(index: number, offset: Value, value: Value): void {
    this.needsStoredState ||= this.run.laneWrites.length > 0;
    this.vectorWrites.push({ index, plane: VALUES, value: this.inLoop(value.as("i32")), offset: this.early(offset) });
  }

  indexedSgpr(index: number, offset: Value): Value {
    this.needsStoredState ||= this.run.scalarWrites.size > 0;
    return leaf("sgpr", "i32", [offset], index);
  }

  setIndexedSgpr(index: number, offset: Value, value: Value): void {
    this.scalarWrites.push({ index, plane: VALUES, value: this.uniformWord(value), offset: this.uniformWord(offset) });
  }

  codeBase(): Value {
    return leaf("codeBase", "i64");
  }

  clock(): Value {
    return leaf("clock", "i64", [], this.serial);
  }

  computeUnit(): Value {
    return leaf("computeUnit", "i32");
  }

  waveInGroup(): Value {
    return leaf("waveInGroup", "i32");
  }

  isSame(a: Value, b: Value): boolean {
    return this.run.graph.add(a) === this.run.graph.add(b);
  }

  private hasLaneWrite(index: number): boolean {
    return this.run.laneWrites.some((write) => write.index === index);
  }

  private uniformWord(value: Value): Node {
    const node = this.run.graph.add(value.as("i32"));
    if (node.varying) throw new TypeError("a scalar register was given a value for each lane");
    return node;
  }

  private early(value: Value): Node {
    const node = this.run.graph.add(value);
    this.needsStoredState ||= node.late;
    return node;
  }

  private inLoop(value: Value): Node {
    this.usesLoop = true;
    return this.early(value);
  }

  /** Sees through masks that this run has gathered and combined, so that comparisons and selects share one loop. */
  private bitOf(low: Node, high: Node | undefined, depth = 8): Value {
    const { operator, args } = low;
    if (depth > 0 && (high === undefined || high.operator === operator)) {
      const of = (index: number) => this.bitOf(args[index], high?.args[index], depth - 1);
      if ((low.bits === 0 || low.bits === -1) && (high === undefined || high === low)) return bool(low.bits !== 0);
      if (operator === "select" && (high === undefined || high.args[0] === args[0]))
        return args[0].select(of(1), of(2));
      if (low.late && operator === "not") return of(0).not();
      if (low.late && (operator === "and" || operator === "or" || operator === "xor")) return of(0)[operator](of(1));
    }
    const mask = this.run.graph.add(pack(low, high ?? i32(0)));
    const whole = high === undefined && operator === "low" ? args[0] : mask;
    return whole.kind === "ballot" ? whole.args[0] : leaf("laneBit", "bool", [mask]);
  }
}
