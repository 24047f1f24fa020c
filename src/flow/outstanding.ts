// Which loads may still be on their way at each instruction, by the target's counters.
import { capacityOf, counterOf } from "../isa/counters.ts";
import { sureOperands } from "../isa/encodings/images.ts";
import type { Instruction } from "../isa/instruction.ts";
import { EXEC } from "../isa/registers.ts";
import type { Counter, RegisterRange, WaitStep } from "../isa/step.ts";
import { answer } from "./answers.ts";
import { type Line, type Listing, lineAt, listFrom } from "./listing.ts";
import { rangeOf, registersOf } from "./registers.ts";

/** What an instruction sets going. */
export interface Issue {
  line: Line;
  counter: Counter;
  /** The registers that it will fill. */
  fills: RegisterRange | undefined;
  fillsLds: boolean;
}

export interface PendingLoad {
  readonly issue: Issue;
  /** How many operations have been put on its counter since. */
  readonly later: number;
}

/** A register that an instruction uses before the load that fills it is known to be done. */
export interface EarlyUse {
  load: PendingLoad;
  line: Line;
  register: number;
  /** It only writes the register, and the load may land on top of that. */
  overwrites: boolean;
}

const issues = new WeakMap<Line, Issue | undefined>();

function findIssue(line: Line): Issue | undefined {
  const { target } = line.source;
  const accesses = line.accesses;
  const counter = counterOf(
    line.instruction,
    target,
    accesses.some(({ result }) => result !== undefined),
  );
  if (!counter) return undefined;
  const first = rangeOf(line.instruction.operands[0]);
  // From gfx11 on, code may use one half of a register while the other is being loaded.
  const isHalf = target.generation >= 11 && accesses.some(({ half }) => half);
  const filled = registersOf(line).writes;
  const fills =
    first && !isHalf && filled.includes(first.first) ? { ...first, count: new Set(filled).size } : undefined;
  return { line, counter, fills, fillsLds: accesses.some(({ endsLoad }) => endsLoad) };
}

function issueOf(line: Line): Issue | undefined {
  if (line.effects.length === 0 || !counterOf(line.instruction, line.source.target, true)) return undefined;
  const issue = issues.get(line) ?? findIssue(line);
  issues.set(line, issue);
  return issue;
}

function survives({ issue, later }: PendingLoad, { left }: WaitStep): boolean {
  // Where a flat load goes is not known here, so a wait that would do for LDS counts too.
  if (issue.line.instruction.encoding === "flat" && left.lds === 0) return false;
  const allowed = left[issue.counter] ?? Infinity;
  return issue.counter === "scalar" ? allowed > 0 : later < allowed;
}

type Pending = readonly PendingLoad[];

/** A called function starts by waiting for all. */
function pendingAfter(pending: Pending, line: Line): Pending {
  if (line.effects.length === 0) return pending;
  const step = line.effects[0];
  if (step.kind === "wait") return pending.filter((load) => survives(load, step));
  if (line.has("jump")) return [];
  const issue = issueOf(line);
  if (!issue) return pending;
  const { counter, fills, fillsLds } = issue;
  const { target } = line.source;
  // From gfx10 on, a flat access takes its turn on the LDS counter too.
  const alsoLds = line.instruction.encoding === "flat" && target.generation > 9;
  const follows = ({ issue: earlier }: PendingLoad): boolean =>
    earlier.counter === counter ? counter !== "scalar" : alsoLds && earlier.counter === "lds";
  const capacity = { own: capacityOf(counter, target), lds: capacityOf("lds", target) };
  const after: PendingLoad[] = [];
  for (const load of pending) {
    if (!fillsLds && load.issue.line.offset === line.offset) continue;
    if (!follows(load)) after.push(load);
    else if (load.later + 1 < (load.issue.counter === counter ? capacity.own : capacity.lds))
      after.push({ issue: load.issue, later: load.later + 1 });
  }
  if (fills || fillsLds) after.push({ issue, later: 0 });
  return after;
}

const holds = (range: RegisterRange | undefined, register: number): boolean =>
  range !== undefined && register >= range.first && register < range.first + range.count;

const writesExec = (line: Line): boolean => registersOf(line).writes.includes(EXEC);

/** Loads on one counter land in order, as far as any code relies on it, and a write to other lanes is not touched. */
function mayLandOn({ counter, line: load }: Issue, write: Line): boolean {
  if (issueOf(write)?.counter === counter) return false;
  const [first, last] = load.offset < write.offset ? [load, write] : [write, load];
  let line: Line | undefined = first;
  while (counter !== "scalar" && line && line.offset < last.offset) {
    if (writesExec(line)) return false;
    line = lineAt(line.source, line.offset + line.instruction.size);
  }
  return true;
}

const NO_USES: readonly EarlyUse[] = [];
const namedBy = new WeakMap<Instruction, RegisterRange[]>();

function registersNamed(instruction: Instruction): RegisterRange[] {
  let named = namedBy.get(instruction);
  if (named) return named;
  named = [];
  for (const operand of sureOperands(instruction).concat(instruction.partner?.operands ?? [])) {
    const range = rangeOf(operand);
    if (range) named.push(range);
  }
  namedBy.set(instruction, named);
  return named;
}

function earlyUses(pending: Pending, line: Line): readonly EarlyUse[] {
  if (pending.length === 0) return NO_USES;
  const uses: EarlyUse[] = [];
  const named = registersNamed(line.instruction);
  for (let at = 0; at < pending.length; at++) {
    const load = pending[at];
    const { fills } = load.issue;
    if (!fills || !namesAny(named, fills)) continue;
    const { reads, writes } = registersOf(line);
    const read = reads.find((it) => holds(fills, it) && named.some((range) => holds(range, it)));
    const register = read ?? writes.find((it) => holds(fills, it) && mayLandOn(load.issue, line));
    if (register !== undefined) uses.push({ load, line, register, overwrites: read === undefined });
  }
  return uses;
}

function namesAny(named: readonly RegisterRange[], { first, count }: RegisterRange): boolean {
  for (let at = 0; at < named.length; at++) {
    if (named[at].first < first + count && first < named[at].first + named[at].count) return true;
  }
  return false;
}

/** What is pending on some path to a join. Nothing if what is known there stays as it is. */
function merge(known: Pending, added: Pending): Pending | undefined {
  const loads = new Map(known.map((load) => [load.issue, load]));
  const news = added.filter(({ issue, later }) => later < (loads.get(issue)?.later ?? Infinity));
  for (const load of news) loads.set(load.issue, load);
  return news.length > 0 ? [...loads.values()] : undefined;
}

function findsEarlyUse(first: Line): boolean {
  const atJoins = new Map<Line, Pending>([[first, []]]);
  const work = new Set([first]);
  for (const start of work) {
    work.delete(start);
    let [line, pending] = [start, atJoins.get(start) as Pending];
    for (; ; line = line.successors[0]) {
      if (earlyUses(pending, line).length > 0) return true;
      pending = pendingAfter(pending, line);
      const { successors } = line;
      if (successors.length !== 1 || successors[0].predecessors.length !== 1 || successors[0] === first) break;
    }
    for (const next of line.successors) {
      const known = atJoins.get(next);
      const merged = known ? merge(known, pending) : pending;
      if (merged) work.add(next);
      if (merged) atJoins.set(next, merged);
    }
  }
  return false;
}

/** Whether a register is used too early on some path, which may be one that no wave can take. */
export function mayUseEarly({ lines: [entry] }: Listing): boolean {
  return entry !== undefined && answer("usesEarly", entry, () => findsEarlyUse(entry));
}

/** Where a conditional branch leads. Those that only repeat an instruction's own steps do not count. */
export function forkOf({ effects: [step] }: Line): number | undefined {
  return step?.kind === "branch" && step.condition ? step.target : undefined;
}

/** The lines at which a wave can be seen as it runs. From one to the next there is only one way. */
const isStation = (line: Line): boolean =>
  line.accesses.length > 0 || line.has("barrier") || forkOf(line) !== undefined;

/** A wave at a station. */
export interface Visit {
  line: Line;
  /** It takes the station's branch. */
  taken: boolean;
  /** All its lanes are off, so that its vector instructions fill and use no register. */
  isIdle: boolean;
}

export interface Passage {
  /** Before the station that was reached. */
  pending: Pending;
  /** On the way, or by that station. */
  uses: EarlyUse[];
}

const isVector = ({ instruction }: Line): boolean => !instruction.mnemonic.startsWith("s_");

/** Follows a wave from one station, with what was pending before it, to the next. Nothing if no plain way leads there. */
export function passage(from: Visit, atFrom: Pending, to: Visit): Passage | undefined {
  const { offset, instruction } = from.line;
  const start = from.taken ? (forkOf(from.line) as number) : offset + instruction.size;
  const { lines } = listFrom(to.line.source, start, isStation);
  if (lines.at(-1)?.offset !== to.line.offset) return undefined;
  let pending = pendingAfter(atFrom, from.line);
  if (from.isIdle && isVector(from.line))
    pending = pending.filter(({ issue }) => issue.fillsLds || issue.line.offset !== offset);
  const isIdleAt = (at: number): boolean =>
    (from.isIdle && !lines.slice(0, at).some(writesExec)) || (to.isIdle && !lines.slice(at).some(writesExec));
  const uses: EarlyUse[] = [];
  lines.forEach((line, at) => {
    if (at > 0) pending = pendingAfter(pending, lines[at - 1]);
    const early = earlyUses(pending, line);
    if (early.length > 0 && !(isVector(line) && isIdleAt(at))) uses.push(...early);
  });
  return { pending, uses };
}
