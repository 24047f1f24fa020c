// Follows facts about registers through a kernel's code, along every path. What a fact is, each user says. Nothing
// follows a value through memory or through a call.
import { EXEC, TTMP0 } from "../isa/registers.ts";
import type { MemoryStep, Step, Wave } from "../isa/step.ts";
import { type Operator, Value, type ValueType } from "../isa/value.ts";
import type { Line, Listing } from "./listing.ts";

/** Of a 64-bit value, `constant` and `inArguments` describe the low word. */
export interface Known<Fact> {
  constant?: number;
  /** It is the address of this byte of the kernel's arguments. */
  inArguments?: number;
  fact?: Fact;
}

export interface Facts<Fact> {
  /** For a register at the kernel's start, and for the dword at an offset in its arguments. */
  initial?: Fact;
  argument(offset: number): Fact | undefined;
  derive(value: Value, operands: Known<Fact>[], constant: number | undefined): Fact | undefined;
  /** For the registers that a load fills from elsewhere. */
  loaded?(address: Known<Fact>[]): Fact | undefined;
  /** Called as a fact enters a register. */
  assigned?(fact: Fact, line: Line, replaced: Fact | undefined): Fact;
  /** Where two paths meet. It must return `known` itself unless that has to change. */
  join(known: Fact | undefined, arriving: Fact | undefined, closesLoop: boolean): Fact | undefined;

  /** Each may come several times for a line, and the last time counts. The address's base is first. */
  access(line: Line, step: MemoryStep, address: Known<Fact>[]): void;
  decision?(line: Line, condition: Fact | undefined): void;
}

/** Which registers hold the address of the arguments at the start, and the arguments themselves. */
export interface KernelStart {
  userRegisters: { kernarg?: number };
  preload: { register: number; first: number; count: number };
}

/** From gfx12 on, a block's ids are in the trap handler's registers. */
const INITIAL_SCALARS = [...Array(32).keys(), TTMP0 + 7, TTMP0 + 8, TTMP0 + 9];
const INITIAL_REGISTERS = [...INITIAL_SCALARS.map((index) => `s${index}`), "v0", "v1", "v2"];
const NARROWS_EXEC = /^(s_and_saveexec|s_and_b|s_andn2_b|s_and_not1_b|v_cmpx)/;
const KEEPS_LOW_WORD = new Set<Operator>(["pack", "low", "bitcast"]);
const FOLDS: Partial<Record<Operator, (a: number, b: number) => number>> = {
  add: (a, b) => (a + b) | 0,
  sub: (a, b) => (a - b) | 0,
  mul: Math.imul,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  shl: (a, b) => a << b,
  shrU: (a, b) => (a >>> b) | 0,
  shrS: (a, b) => a >> b,
};

function plainly<Fact>({ operator, type, detail }: Value, [a, b]: Known<Fact>[]): Known<Fact> {
  if (operator === "const")
    return { constant: typeof detail === "bigint" ? Number(BigInt.asIntN(32, detail)) : Number(detail) };
  if (KEEPS_LOW_WORD.has(operator)) return { constant: a.constant, inArguments: a.inArguments };
  if (b?.constant === undefined) return {};
  if (a.constant !== undefined && type === "i32") return { constant: FOLDS[operator]?.(a.constant, b.constant) };
  return operator === "add" && a.inArguments !== undefined ? { inArguments: a.inArguments + b.constant } : {};
}

class State<Fact> {
  constructor(
    readonly registers = new Map<string, Known<Fact>>(),
    /** The vector registers that were written with some lanes off, and "exec" once any may be. */
    readonly partial = new Set<string>(),
  ) {}

  copy(): State<Fact> {
    return new State(new Map(this.registers), new Set(this.partial));
  }
}

class Walk<Fact> {
  private readonly atJoins = new Map<Line, State<Fact>>();
  private readonly pending = new Set<Line>();
  private state = new State<Fact>();
  private line!: Line;

  constructor(private readonly facts: Facts<Fact>) {}

  run(entry: Line, { userRegisters: { kernarg }, preload }: KernelStart): void {
    const { registers } = this.state;
    for (const name of INITIAL_REGISTERS) registers.set(name, { fact: this.facts.initial });
    if (kernarg !== undefined) registers.set(`s${kernarg}`, { inArguments: 0 });
    for (let word = 0; word < preload.count; word++) {
      registers.set(`s${preload.register + word}`, { fact: this.facts.argument(4 * (preload.first + word)) });
    }
    this.reach(entry, false);
    while (this.pending.size > 0) {
      const start = [...this.pending].reduce((a, b) => (a.offset < b.offset ? a : b));
      this.pending.delete(start);
      this.walkFrom(start);
    }
  }

  private walkFrom(start: Line): void {
    this.state = (this.atJoins.get(start) as State<Fact>).copy();
    for (let line = start; ; line = line.successors[0]) {
      this.line = line;
      for (const step of line.steps) this.follow(step);
      const [next, other] = line.successors;
      if (next && !other && next.predecessors.length === 1 && !this.atJoins.has(next)) continue;
      for (const successor of line.successors) this.reach(successor, successor.offset <= line.offset);
      return;
    }
  }

  private reach(line: Line, closesLoop: boolean): void {
    const known = line.predecessors.length > 1 || closesLoop ? this.atJoins.get(line) : undefined;
    if (!known) this.atJoins.set(line, this.state.copy());
    if (!known || this.merge(known, closesLoop)) this.pending.add(line);
  }

  private merge({ registers, partial }: State<Fact>, closesLoop: boolean): boolean {
    let changed = false;
    for (const name of new Set([...registers.keys(), ...this.state.registers.keys()])) {
      const [known, arriving] = [registers.get(name) ?? {}, this.read(name)];
      const joined = this.join(known, arriving, closesLoop);
      changed ||= (["constant", "inArguments", "fact"] as const).some((key) => joined[key] !== known[key]);
      registers.set(name, joined);
    }
    const before = partial.size;
    for (const name of this.state.partial) partial.add(name);
    return changed || partial.size > before;
  }

  private join(known: Known<Fact>, arriving: Known<Fact>, closesLoop: boolean): Known<Fact> {
    return {
      constant: known.constant === arriving.constant ? known.constant : undefined,
      inArguments: known.inArguments === arriving.inArguments ? known.inArguments : undefined,
      fact: this.facts.join(known.fact, arriving.fact, closesLoop),
    };
  }

  private read(name: string): Known<Fact> {
    return this.state.registers.get(name) ?? {};
  }

  private write(name: string, known: Known<Fact>): void {
    const { facts, line } = this;
    const { registers, partial } = this.state;
    const isAssigned = known.fact !== undefined && facts.assigned;
    registers.set(
      name,
      isAssigned ? { ...known, fact: facts.assigned?.(known.fact as Fact, line, this.read(name).fact) } : known,
    );
    if (/^v\d+$/.test(name) && partial.has("exec")) partial.add(name);
    if (name !== `s${EXEC}`) return;
    partial.add("exec");
    facts.decision?.(line, known.fact);
    if (NARROWS_EXEC.test(line.instruction.mnemonic)) return;
    // The lanes that come on again hold something else.
    for (const register of partial) registers.set(register, this.join(this.read(register), {}, false));
  }

  private follow(step: Step): void {
    if (step.kind === "compute") this.compute((wave) => step.run(wave));
    else if (step.kind === "memory") this.access(step);
    else if (step.kind === "jump") this.state.registers.clear();
    else if (step.kind === "branch") this.compute((wave) => step.condition?.(wave));
    else if (step.kind === "whole-wave") {
      for (const { first, count } of step.writes) for (let at = 0; at < count; at++) this.write(`v${first + at}`, {});
    }
  }

  private access(step: MemoryStep): void {
    const { scalarBase, vectorAddress, scalarOffset, descriptor, result, space } = step;
    const names = [
      ...[scalarBase, descriptor?.index].flatMap((index) => (index === undefined ? [] : `s${index}`)),
      ...[vectorAddress?.index, descriptor?.recordIndex].flatMap((index) => (index === undefined ? [] : `v${index}`)),
      ...(scalarOffset === undefined ? [] : [`s${scalarOffset}`]),
    ];
    const address = names.map((name) => this.read(name));
    this.facts.access(this.line, step, address);
    const start = address.reduce(
      (sum, { inArguments, constant }, at) => sum + ((at ? constant : inArguments) ?? NaN),
      step.offset,
    );
    const isArgument = address.length > 0 && !Number.isNaN(start);
    for (let word = 0; result !== undefined && 4 * word < step.bytes; word++) {
      const fact = isArgument ? this.facts.argument((start & ~3) + 4 * word) : this.facts.loaded?.(address);
      this.write(`${space === "scalar" ? "s" : "v"}${result + word}`, { fact });
    }
  }

  /** A value that `run` returns is a branch's condition. */
  private compute(run: (wave: Wave) => unknown): void {
    const evaluated = new Map<Value, Known<Fact>>();
    const evaluate = (value: Value): Known<Fact> => {
      if (value.operator === "leaf") return value.detail as Known<Fact>;
      if (value.operator === "usually") return evaluate(value.args[2]);
      let known = evaluated.get(value);
      if (!known) {
        const operands = value.args.map(evaluate);
        known = plainly(value, operands);
        known.fact = this.facts.derive(value, operands, known.constant);
        evaluated.set(value, known);
      }
      return known;
    };
    const writes: [string, Known<Fact>][] = [];
    const read = (name: string, type: ValueType = "i32") => new Value("leaf", type, [], this.read(name));
    const write = (name: string, value: Value) => void writes.push([name, evaluate(value)]);
    const unknown = (type: ValueType) => () => new Value("leaf", type, [], {});
    const forget = () => this.state.registers.clear();
    // Scalar registers are spilled to lanes of vector registers.
    const spilled = (index: number, lane: Value) => `v${index}[${evaluate(lane).constant}]`;
    const condition = run({
      sgpr: (index) => read(`s${index}`),
      setSgpr: (index, value) => write(`s${index}`, value),
      vgpr: (index) => read(`v${index}`),
      setVgpr: (index, value) => write(`v${index}`, value),
      vgprOfLane: (index, lane) => read(evaluate(lane).constant === undefined ? `v${index}` : spilled(index, lane)),
      setVgprOfLane: (index, lane, value) => write(spilled(index, lane), value),
      laneBit: (index) => new Value("leaf", "bool", [], { fact: this.read(`s${index}`).fact }),
      setLaneMask: (index, bit) => {
        for (let word = 0; word < this.line.source.waveSize / 32; word++) {
          writes.push([`s${index + word}`, { fact: evaluate(bit).fact }]);
        }
      },
      laneId: () => new Value("leaf", "i32", [], { fact: this.facts.initial }),
      indexedVgpr: unknown("i32"),
      indexedSgpr: unknown("i32"),
      setIndexedVgpr: forget,
      setIndexedSgpr: forget,
      codeBase: unknown("i64"),
      clock: unknown("i64"),
      computeUnit: unknown("i32"),
      waveInGroup: unknown("i32"),
    });
    if (condition instanceof Value) this.facts.decision?.(this.line, evaluate(condition).fact);
    for (const [name, known] of writes) this.write(name, known);
  }
}

export function followRegisters<Fact>({ lines }: Listing, start: KernelStart, facts: Facts<Fact>): void {
  if (lines.length > 0) new Walk(facts).run(lines[0], start);
}
