// The operations that are open to one process, the host's accesses meanwhile, and the verdicts on those.
import { type ByteSet, firstOverlap, rangeSet } from "../../base/byte-set.ts";
import { PAGE_BYTES } from "../../exec/arena.ts";
import type { Sighting } from "../../machine/findings.ts";
import type { Operation, Touch } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import type { Stream } from "../../machine/stream.ts";
import { readWord } from "../../machine/value-tasks.ts";
import type { Footprint } from "../streams/events.ts";
import { Repeats } from "./repeats.ts";
import { hostRaceSighting, stopNote } from "./report.ts";
import type { Access, Use } from "./uses.ts";

interface Watch {
  readonly operation: Operation;
  readonly uses: Use[];
  readonly accesses: Access[];
  /** It is a copy whose target lies on a page that was left open, or was never protected. */
  mayHaveBeenPolled?: boolean;
}

/** A store that looks like any other on a target where volatile ones do, or an atomic of less than the system's scope. */
interface PossibleFlag {
  readonly launch: number;
  readonly block: number;
  readonly bytes: ByteSet;
  /** The host could have read it unseen. */
  readonly isHidden: boolean;
}

const useOf = ({ block, offset, bytes, rows, pitch, write }: Touch): Use => ({
  block,
  bytes: rangeSet(offset, bytes, rows, pitch),
  write,
});

const hits = (access: Access, { block, bytes }: { block: number; bytes: ByteSet }): boolean =>
  access.block === block &&
  access.bytes.low < bytes.high &&
  access.bytes.high > bytes.low &&
  firstOverlap(access.bytes, bytes) !== undefined;

/** libc's string routines read up to four vectors at a time. */
const SCAN_BYTES = 256;

const continuesScan = (earlier: Access, { scan, address }: Access): boolean =>
  earlier.scan === scan && Math.abs(earlier.address - address) <= SCAN_BYTES;

/** Whether a string routine may have met these bytes only because they lie beside its string. */
function mayOverread(access: Access, use: Use): boolean {
  for (let earlier = access.scannedBefore; earlier && continuesScan(earlier, access); earlier = earlier.scannedBefore) {
    if (!hits(earlier, use)) return true;
  }
  // Near the end of a page it starts at the aligned vector that holds the string's start.
  const inPage = access.address % PAGE_BYTES;
  const lastOfPage = rangeSet(access.bytes.low + PAGE_BYTES - 1 - inPage, 1);
  const hasRoom =
    access.address + PAGE_BYTES - inPage <= access.allocation.high && !firstOverlap(lastOfPage, use.bytes);
  return inPage % 16 === 0 && inPage >= PAGE_BYTES - SCAN_BYTES / 2 && hasRoom;
}

function conflicts(access: Access, use: Use): boolean {
  if (!(use.write || access.write) || !hits(access, use)) return false;
  return access.scan === 0 || access.isUnseen || !mayOverread(access, use);
}

const FLAG_BYTES = 8;

/** A small copy or fill into host memory can tell a host that polls it that the work before it is done. */
export function mayCopyFlag({ task, stream }: Operation): boolean {
  const { memory } = stream.process.machine;
  return (task.willTouch?.() ?? []).some(
    ({ write, bytes, block }) => write && bytes <= FLAG_BYTES && memory.block(block)?.home === undefined,
  );
}

const meets = (access: Access, { uses }: Watch): boolean => uses.some((use) => hits(access, use));

const isCopiedTo = (access: Access, { operation, uses }: Watch): boolean =>
  operation.task.kind !== "launch" && uses.some((use) => use.write && hits(access, use));

export class Window {
  readonly open = new Map<Operation, Watch>();
  /** Counts the operations that have been closed. */
  closings = 0;
  /** Those that the host has seen done, and that may have a verdict to come. */
  private closed: Watch[] = [];
  private readonly accesses: Access[] = [];
  private readonly unsettled: Access[] = [];
  /** The dwords that the host has stored to, by address. */
  private readonly stored = new Set<number>();
  private possibleFlags: PossibleFlag[] = [];
  /** Neither of these holds anything from before this operation. */
  private prunedTo = 0;
  /** For each stream, in order, the operations since the oldest open one that wait for others, or for memory. */
  private readonly waits = new Map<Stream, { id: number; after: readonly Operation[] | "anything" }[]>();
  /** The instructions and addresses of the host's loads. */
  private readonly loads = new Map<string, Access>();
  private readonly repeats = new Repeats();
  /** A race whose store has no place is kept back, since a later round may show the same one with it. */
  private placeless: Sighting | undefined;
  private hasReported = false;

  constructor(private readonly process: Process) {}

  get isEmpty(): boolean {
    return this.open.size === 0 && this.closed.length === 0;
  }

  /** An id, or Infinity. */
  get oldestOpen(): number {
    return this.open.size === 0 ? Infinity : (this.open.keys().next().value as Operation).id;
  }

  add(operation: Operation): void {
    this.open.set(operation, { operation, uses: operation.task.willTouch?.().map(useOf) ?? [], accesses: [] });
  }

  /** "anything" is for one that reads a flag, and so may have learnt of any other. */
  noteWait({ id, stream }: Operation, after: readonly Operation[] | "anything"): void {
    if (this.open.size === 0 || after.length === 0) return;
    const waits = this.waits.get(stream) ?? [];
    const last = waits.findLastIndex((wait) => wait.id <= id);
    if (waits[last]?.id === id && waits[last].after === after) return;
    waits.splice(last + 1, 0, { id, after });
    this.waits.set(stream, waits);
  }

  addFootprint(launch: Operation, { block, bytes, sources, kind }: Footprint): void {
    const uses = this.watchOf(launch)?.uses;
    const write = kind !== "read" && kind !== "flag";
    if (uses) this.repeats.addTo(uses, { block, bytes, sources, write }, () => `use ${launch.id} ${block} ${write}`);
  }

  notePartlyWatched(copy: Operation): void {
    const watch = this.open.get(copy);
    if (watch) watch.mayHaveBeenPolled = true;
  }

  addPossibleFlag(flag: PossibleFlag): void {
    this.repeats.addTo(this.possibleFlags, flag, () => `flag ${flag.launch} ${flag.block} ${flag.isHidden}`);
  }

  /** Returns false if the host is polling. */
  addAccess(access: Access): boolean {
    if (access.write) this.stored.add(access.address - (access.address % 4));
    else if (!access.isUnseen) {
      if (access.scan)
        access.scannedBefore = this.accesses.slice(-SCAN_BYTES / 16).findLast((it) => continuesScan(it, access));
      const key = `${access.instruction} ${access.address}`;
      const earlier = this.loads.get(key);
      if (earlier) {
        this.excuse(earlier.newestOperation);
        return false;
      }
      this.loads.set(key, access);
    }
    const met: Watch[] = [];
    for (const watch of this.open.values()) {
      const { operation } = watch;
      operation.followsHostStore ||= access.write;
      if (meets(access, watch)) met.push(watch);
      // What it touches is not known yet.
      else if (!operation.done && operation.task.kind === "launch") watch.accesses.push(access);
    }
    if (access.isUnseen) for (const watch of met) watch.mayHaveBeenPolled ||= isCopiedTo(access, watch);
    else this.noteCopiedFlag(access, met.at(-1));
    this.accesses.push(access);
    this.unsettled.push(access);
    if (met.some(({ operation }) => operation.done)) this.compareValue(access);
    for (const { accesses } of met) accesses.push(access);
    return true;
  }

  /** It may be older than other open operations, so it is held against this one only. */
  addStoreAgainst(copy: Operation, store: Access): void {
    this.accesses.push(store);
    this.open.get(copy)?.accesses.push(store);
  }

  /** The id of the oldest open operation whose verdict this access would decide, or Infinity. */
  firstAccusedBy(access: Access): number {
    for (const watch of this.open.values())
      if (watch.accesses.every((it) => it.hasNoPlace) && meets(access, watch)) return watch.operation.id;
    return Infinity;
  }

  /** The load that was added last from this one's place may be a poll. */
  doubt({ call, address }: Access): void {
    const load = this.accesses.findLast((it) => it.call === call && it.address === address && !it.isUnseen);
    if (load) load.mayPoll = true;
  }

  hasAccessed(block: number): boolean {
    return this.accesses.some((access) => access.block === block);
  }

  /** The host has gone on to a call, so the loads before it were no first turns of a polling loop. */
  settleLoads(watchLapses: number): void {
    for (const access of this.unsettled.splice(0)) access.isFinal = access.watchLapses === watchLapses;
  }

  finished(operation: Operation): void {
    const watch = this.watchOf(operation);
    for (const access of watch?.accesses ?? []) if (meets(access, watch as Watch)) this.compareValue(access);
    // `Operation.done` is set after the event.
    this.judge(operation);
  }

  /** Closes these and all that precedes them. */
  observed(operations: readonly Operation[]): void {
    const known = new Map<Stream, number>();
    const pending = [...operations];
    for (let next = pending.pop(); next; next = pending.pop()) {
      const { id, stream } = next;
      known.set(stream, Math.max(id, known.get(stream) ?? 0));
      const waits = this.waits.get(stream) ?? [];
      for (const { after } of waits.splice(0, waits.findLastIndex((wait) => wait.id <= id) + 1)) {
        if (after === "anything") this.closeAll();
        else for (const operation of after) pending.push(operation);
      }
    }
    this.close(({ id, stream }) => id <= (known.get(stream) ?? 0));
    this.judge();
  }

  /** There has been a handshake with an operation, which excuses what the host has done since that was queued. */
  excuse(id: number): void {
    for (const access of this.accesses) access.isExcused ||= access.newestOperation >= id;
    this.closeAll();
  }

  closeAll(): void {
    this.close(() => true);
    this.judge();
  }

  end(): void {
    this.closeAll();
    if (this.placeless && !this.hasReported) this.process.machine.findings.add(this.placeless);
  }

  private watchOf(operation: Operation): Watch | undefined {
    return this.open.get(operation) ?? this.closed.find((watch) => watch.operation === operation);
  }

  private close(isKnown: (operation: Operation) => boolean): void {
    for (const [operation, watch] of this.open) {
      if (!isKnown(operation)) continue;
      this.open.delete(operation);
      this.closings++;
      if (watch.accesses.length > 0) this.closed.push(watch);
    }
    if (this.open.size > 0) return;
    this.waits.clear();
    this.loads.clear();
    this.repeats.forget();
    if (this.closed.length === 0) this.stored.clear();
  }

  /** A loop that finds its flag set reads it only once, and goes on to the data of earlier work. */
  private noteCopiedFlag(access: Access, data: Watch | undefined): void {
    if (!data?.operation.done) return;
    for (const flag of this.open.values()) {
      const { operation, accesses } = flag;
      access.usesCopiedFlag ||= flag.mayHaveBeenPolled && operation.id >= data.operation.id;
      if (operation.id <= data.operation.id || !operation.done || accesses.length === 0 || !mayCopyFlag(operation))
        continue;
      const load = accesses.findLast((it) => !it.write && !it.isStale && meets(it, flag));
      if (load) load.usesCopiedFlag = access.usesCopiedFlag = true;
    }
  }

  private compareValue(access: Access): void {
    const word = access.address - (access.address % 4);
    if (access.write || access.isStale || access.isUnseen || this.stored.has(word)) return;
    access.isStale = readWord(this.process, word, 4) !== BigInt(access.value);
  }

  /** Work that was queued before an access may yet show a handshake, so its verdict waits for that to end. */
  private judge(justFinished?: Operation): void {
    if (this.closed.length > 0) {
      const heads = [...this.process.machine.scheduler.busy].flatMap(({ head }) => head ?? []);
      const running = heads.filter((head) => head.state === "running" && head !== justFinished);
      const oldest = running.reduce((least, { id }) => Math.min(least, id), Infinity);
      this.closed = this.closed.filter((watch) => {
        const { operation, accesses } = watch;
        const isOver = operation.done || operation === justFinished;
        if (!isOver || oldest <= (accesses.at(-1) as Access).newestOperation) return true;
        this.report(watch);
        return false;
      });
    }
    if (this.accesses.length + this.possibleFlags.length === 0) return;
    const first = this.closed.reduce((least, { operation }) => Math.min(least, operation.id), this.oldestOpen);
    if (first === this.prunedTo && first !== Infinity) return;
    this.prunedTo = first;
    const kept = this.accesses.findIndex(({ newestOperation }) => newestOperation >= first);
    this.accesses.splice(0, kept < 0 ? Infinity : kept);
    this.possibleFlags = this.possibleFlags.filter(({ launch }) => launch >= first);
  }

  /** The first race stands for the rest, which mostly come from the same loop. */
  private report({ operation, uses, accesses }: Watch): void {
    const { findings, options } = this.process.machine;
    let mayHaveMissed = false;
    for (const access of accesses) {
      const use = !access.isExcused && uses.find((use) => conflicts(access, use));
      if (!use) continue;
      mayHaveMissed ||= !!access.isUnseen;
      if (access.isUnseen) continue;
      const sighting = hostRaceSighting(access, operation, use, this.mayFollowFlag(operation, access));
      if (access.hasNoPlace) {
        const story = sighting.describe();
        this.placeless = { ...sighting, describe: () => story };
        continue;
      }
      findings.add(sighting);
      this.hasReported ||= sighting.severity === "error";
      return;
    }
    if (mayHaveMissed) options.onNote?.(stopNote("accesses"));
  }

  /** Whether the host may have learnt by this access, or before it, that the operation had got far enough. */
  private mayFollowFlag({ id }: Operation, access: Access): boolean {
    if (access.usesCopiedFlag) return true;
    const before = this.accesses.slice(0, this.accesses.indexOf(access) + 1);
    const loads = before.filter((it) => it.isUnseen || (!it.write && !(it.isStale && it.isFinal)));
    return this.possibleFlags.some(
      (flag) =>
        flag.launch >= id &&
        flag.launch <= access.newestOperation &&
        (flag.isHidden || loads.some((load) => hits(load, flag))),
    );
  }
}
