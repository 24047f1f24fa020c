// Finds, by reading a kernel's code, which of its pointer arguments each memory instruction adds an offset to.
// It follows registers only, so a pointer that passes through memory or into a call is lost, and nothing is claimed.
import type { KernelDescriptor } from "../../exec/kernel-descriptor.ts";
import { decode } from "../../isa/decode.ts";
import { lift } from "../../isa/lift.ts";
import type { MemoryStep, Step, Wave } from "../../isa/step.ts";
import { type Operator, Value, type ValueType } from "../../isa/value.ts";
import type { Variant } from "../../jit/region.ts";

/** Bit 0 stands for the address of the arguments, and bit `1 + n` for the pointer in their nth eight bytes. */
type Origins = bigint;
const ARGUMENT_BLOCK = 1n;

/** The registers that hold the low half of such a pointer, plus an offset, whichever way the code came. */
type Registers = Map<string, Origins>;

/** How many leading operands of each operator can be the pointer. */
const POINTER_OPERANDS: Partial<Record<Operator, number>> = {
  add: 2,
  or: 2,
  and: 2,
  sub: 1,
  pack: 1,
  low: 1,
  bitcast: 1,
};
const MOVES = new Set<Operator>(["pack", "low", "bitcast"]);

const either = (a: Origins, b: Origins): Origins => (a && b ? a | b : 0n);

/** Expressions share their parts. */
const evaluated = new WeakMap<Value, Origins>();

function originsOf(value: Value): Origins {
  const origins = evaluated.get(value) ?? evaluate(value);
  evaluated.set(value, origins);
  return origins;
}

function evaluate({ operator, args, detail }: Value): Origins {
  if (operator === "leaf") return detail as Origins;
  if (operator === "select") return either(originsOf(args[1]), originsOf(args[2]));
  const operands = args.slice(0, POINTER_OPERANDS[operator] ?? 0).map(originsOf);
  // The distance between two pointers is no pointer.
  if (operator === "sub" && originsOf(args[1])) return 0n;
  const origins = operands.reduce((all, each) => all | each, 0n);
  return MOVES.has(operator) ? origins : origins & ~ARGUMENT_BLOCK;
}

function assign(registers: Registers, name: string, origins: Origins): void {
  if (origins) registers.set(name, origins);
  else registers.delete(name);
}

function compute(registers: Registers, run: (wave: Wave) => void): void {
  const writes: [string, Origins][] = [];
  const read = (name: string) => new Value("leaf", "i32", [], registers.get(name) ?? 0n);
  const write = (name: string, value: Value) => void writes.push([name, originsOf(value)]);
  const unknown = (type: ValueType) => () => new Value("leaf", type, [], 0n);
  // Scalar registers are spilled to lanes of vector registers.
  const spilled = (index: number, lane: Value) => `v${index}[${lane.operator === "const" ? lane.detail : ""}]`;
  run({
    sgpr: (index) => read(`s${index}`),
    setSgpr: (index, value) => write(`s${index}`, value),
    vgpr: (index) => read(`v${index}`),
    setVgpr: (index, value) => write(`v${index}`, value),
    vgprOfLane: (index, lane) => read(lane.operator === "const" ? spilled(index, lane) : `v${index}`),
    setVgprOfLane: (index, lane, value) => write(spilled(index, lane), value),
    setLaneMask: (index) => writes.push([`s${index}`, 0n]),
    laneBit: unknown("bool"),
    laneId: unknown("i32"),
    indexedVgpr: unknown("i32"),
    indexedSgpr: unknown("i32"),
    setIndexedVgpr: () => registers.clear(),
    setIndexedSgpr: () => registers.clear(),
    codeBase: unknown("i64"),
    clock: unknown("i64"),
    computeUnit: unknown("i32"),
    waveInGroup: unknown("i32"),
  });
  for (const [name, origins] of writes) assign(registers, name, origins);
}

/** Forgets what two ways into an instruction do not agree on. Returns whether that changed anything. */
function merge(known: Registers, arriving: Registers): boolean {
  let changed = false;
  for (const [name, origins] of known) {
    const merged = either(origins, arriving.get(name) ?? 0n);
    changed ||= merged !== origins;
    assign(known, name, merged);
  }
  return changed;
}

export class PointerFlow {
  private readonly atBranchTargets = new Map<number, Registers>();
  private readonly pending = new Set<number>();
  private readonly byInstruction = new Map<number, Origins>();

  /** `pointers` are the offsets of the pointers among the arguments. */
  constructor(
    private readonly variant: Variant,
    private readonly descriptor: KernelDescriptor,
    private readonly pointers: readonly number[],
  ) {
    const { entry, userRegisters, preload } = descriptor;
    const registers: Registers = new Map();
    if (userRegisters.kernarg !== undefined) registers.set(`s${userRegisters.kernarg}`, ARGUMENT_BLOCK);
    for (let word = 0; word < preload.count; word++) {
      assign(registers, `s${preload.register + word}`, this.argumentAt(4 * (preload.first + word)));
    }
    this.reach(entry, registers);
    for (const start of this.pending) {
      this.pending.delete(start);
      this.walkFrom(start);
    }
  }

  /** The offsets of the arguments of which one is the base of this instruction's address; none if that is not known. */
  basesAt(instruction: number): number[] {
    const origins = this.byInstruction.get(instruction) ?? 0n;
    return this.pointers.filter((offset) => origins & this.argumentAt(offset));
  }

  private argumentAt(offset: number): Origins {
    return this.pointers.includes(offset) ? 2n << BigInt(offset / 8) : 0n;
  }

  private reach(target: number, registers: Registers): void {
    const known = this.atBranchTargets.get(target);
    if (!known) this.atBranchTargets.set(target, new Map(registers));
    if (!known || merge(known, registers)) this.pending.add(target);
  }

  /** Goes on to the next branch, so that no instruction is passed with what only one of the ways to it knows. */
  private walkFrom(start: number): void {
    const { code, target, waveSize } = this.variant;
    const registers = new Map(this.atBranchTargets.get(start));
    for (let offset = start; offset >= 0 && offset + 4 <= code.byteLength; ) {
      const instruction = decode(target, waveSize, code, offset);
      if (!instruction) return;
      const steps = lift(instruction, { target, waveSize, mode: this.descriptor.mode, offset });
      if (!steps.every((step) => this.follow(step, offset, registers))) return;
      offset += instruction.size;
      if (steps.at(-1)?.kind === "branch" || this.atBranchTargets.has(offset)) {
        this.reach(offset, registers);
        return;
      }
    }
  }

  /** Returns whether the code goes on to the next instruction. */
  private follow(step: Step, offset: number, registers: Registers): boolean {
    switch (step.kind) {
      case "compute":
        compute(registers, (wave) => step.run(wave));
        return true;
      case "memory":
        this.access(step, offset, registers);
        return true;
      case "whole-wave":
        for (const { first, count } of step.writes) {
          for (let index = first; index < first + count; index++) registers.delete(`v${index}`);
        }
        return true;
      case "branch":
        this.reach(step.target, registers);
        return step.condition !== undefined;
      case "jump":
        registers.clear();
        return step.link !== undefined;
      default:
        return step.kind !== "end" && step.kind !== "trap" && step.kind !== "unsupported";
    }
  }

  private access(step: MemoryStep, offset: number, registers: Registers): void {
    const { scalarBase, vectorAddress, scalarOffset, result, space } = step;
    const base = registers.get(scalarBase === undefined ? `v${vectorAddress?.index}` : `s${scalarBase}`) ?? 0n;
    const known = this.byInstruction.get(offset);
    this.byInstruction.set(offset, known === undefined ? base : either(known, base));
    const readsArguments = base === ARGUMENT_BLOCK && space === "scalar" && scalarOffset === undefined;
    for (let word = 0; result !== undefined && 4 * word < step.bytes; word++) {
      const origins = readsArguments ? this.argumentAt(step.offset + 4 * word) : 0n;
      assign(registers, `${space === "scalar" ? "s" : "v"}${result + word}`, origins);
    }
  }
}
