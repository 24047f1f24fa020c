// Has one process's pages protected while operations that use them are open.
//
// A protected page is harmless to a thread that has just left a HIP call (see native/client/watch.c), but not to another
// thread's system calls, nor to one with signals blocked. So how much is protected depends on who else can run:
// - If nobody can, the process is *alone*, and all pages that open operations may touch are.
// - Otherwise only pages are that a copy or fill covers whole, since any thread's use of them is a race; and only until
//   something could tell the host that the copy is done. To another thread, any copy to the host can. If
//   that goes to pinned memory, the sources before it are sampled instead. Once a sample has shown a race, they stay
//   protected after all, to find its line.

import { rangeSet } from "../../base/byte-set.ts";
import { PAGE_BYTES } from "../../exec/arena.ts";
import { alignDown, alignUp } from "../../exec/range-allocator.ts";
import { Scope } from "../../isa/step.ts";
import type { Call } from "../../machine/call.ts";
import { isBacked, isHostMemory, keepCall } from "../../machine/memory/allocation.ts";
import { grainAt } from "../../machine/memory/grain.ts";
import type { HostAccess } from "../../machine/memory/host-view/program.ts";
import type { HostView } from "../../machine/memory/host-view/view.ts";
import { hostAddress } from "../../machine/memory/registered.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import type { Transfer } from "../../machine/memory/transfer.ts";
import type { Operation, TaskKind } from "../../machine/operation.ts";
import type { HostThread, Process } from "../../machine/process.ts";
import { mayHavePinnedPages, readProc } from "../../os/proc.ts";
import type { Phase } from "../streams/events.ts";
import { ALLOWANCE, Budget, COST } from "./budget.ts";
import { Polls } from "./polls.ts";
import { Ranges } from "./ranges.ts";
import { CANNOT_WATCH, type Stop, stopNote } from "./report.ts";
import { Samples } from "./samples.ts";
import { Targets } from "./targets.ts";
import type { Access } from "./uses.ts";
import { type Wanted, wantsOf } from "./wants.ts";
import { mayCopyFlag, Window } from "./window.ts";

/** After this many operations with no wait by the host, those that are open are let go. */
const LONGEST_WINDOW = 20_000;
/** Each copy to the host costs a pass over all open work, so with more than this it is let go instead. */
const LONGEST_SAMPLED_WINDOW = 64;
const SLOW_LOOK_MS = 200;
const WATCHED: readonly TaskKind[] = ["launch", "copy", "fill"];
const HANDSHAKES: readonly TaskKind[] = ["callback", "wait", "signal"];

const isOfHost = ({ view }: Wanted): boolean => isHostMemory(view);
const isHostSource = (wanted: Wanted): boolean => wanted.onlyWrites && isOfHost(wanted);
const transferOf = ({ task }: Operation): Transfer | undefined => (task.willTouch ? (task as Transfer) : undefined);

export class Watcher {
  private readonly window: Window;
  private readonly budget = new Budget(ALLOWANCE.watching);
  private readonly samplingBudget = new Budget(ALLOWANCE.sampling);
  private readonly polls: Polls;
  private readonly targets: Targets;
  private readonly samples: Samples;
  private hasSampledRace = false;
  private queuedInCompany = 0;
  /** Operations up to this one are left to `samples`, and not planned again. */
  private lastSampled = 0;
  private readonly wants = new WeakMap<Operation, Wanted[]>();
  /** Open operations whose pages are yet to be protected. */
  private fresh: Operation[] = [];
  /** What is protected, its blocks, and the state that it was planned for. */
  private ranges = new Ranges();
  private readonly blocks = new Set<number>();
  private planned = { closings: 0, lapses: 0 };
  private isAlone = true;
  private hasWakingThreads = false;
  /** What is too slow to look up for each call. */
  private seen = { hasDebugger: false, hasOwnIo: false, at: -Infinity };
  private hasWantedHostMemory = false;
  private touchesDevice = false;
  /** The stacks that have queued work, and the last call that was the first from its own. */
  private readonly places = new Set<number>();
  private firstCall: Call | undefined;
  /** Unfinished operations that are handshakes, and launches that have reached memory that the host sees. */
  private readonly handshakes = new Set<Operation>();
  private readonly tellers = new Set<Operation>();
  /** The newest operation whose end one of the launches that have finished could have told of. */
  private lastTold = 0;
  private readonly accessPlaces = new WeakMap<HostThread, Call[]>();

  constructor(
    private readonly process: Process,
    private readonly view: HostView,
  ) {
    this.window = new Window(process);
    this.polls = new Polls(process.machine.arena);
    this.targets = new Targets(view, this.window);
    this.samples = new Samples(process, this.window);
  }

  submitted(operation: Operation): void {
    const { window } = this;
    const { task } = operation;
    const { kind } = task;
    if (HANDSHAKES.includes(kind)) {
      this.handshakes.add(operation);
      this.letGo();
    } else if (operation.id - window.oldestOpen > LONGEST_WINDOW) {
      const matters = [...window.open.keys()].some((it) => this.wants.get(it)?.some(isOfHost));
      this.letGo(matters ? "operations" : undefined);
    }
    window.noteWait(operation, operation.after);
    if (WATCHED.includes(kind) && operation.stream.process === this.process && this.handshakes.size === 0)
      this.open(operation);
    const transfer = transferOf(operation);
    if (!transfer || this.isAlone || (this.ranges.isEmpty && this.samples.isEmpty)) return;
    if (this.mayTellThread(operation)) {
      this.letGo("company");
      return;
    }
    if (this.hasWakingThreads) this.targets.leaveUnwatched(operation);
    // A call that copies to pageable memory waits, but another thread may see the bytes before it returns.
    if (transfer.target && this.targets.lastPinned !== operation.id) return;
    this.compareSamples();
    this.unwatch(this.view.host.unwatchAtOnce);
  }

  /** Orders take effect before the call returns, unless the program has not waited for it. */
  returning(call: Call, isQueued: boolean): void {
    const { window, planned } = this;
    const { host } = this.view;
    if (!window.isEmpty) window.settleLoads(host.watchLapses);
    if (this.fresh.length === 0 && this.ranges.isEmpty) return;
    if (this.hasWantedHostMemory && !host.canWatch) this.note(CANNOT_WATCH);
    if (this.hasWantedHostMemory && host.hasBlockedWatch) this.note(stopNote("signals"));
    if (isQueued) {
      const last = this.fresh.at(-1);
      const wantsHostMemory = last?.call === call && this.wants.get(last)?.some(isOfHost);
      // Only a call that waits can be watched. Beside threads one is made to, ever more rarely, since they may come to rest.
      if (wantsHostMemory && (this.isAlone || Number.isInteger(Math.log2(++this.queuedInCompany))))
        host.revokeQueuing();
      if (!host.isWatching) this.letGo();
      return;
    }
    const hasChanged = planned.closings !== window.closings || planned.lapses !== host.watchLapses || !host.isWatching;
    const isAnew = hasChanged && !this.ranges.isEmpty;
    if (isAnew) this.unwatch(host.unwatch);
    this.fresh = this.fresh.filter((it) => window.open.has(it));
    this.planned = { closings: window.closings, lapses: host.watchLapses };
    if (this.fresh.length === 0) return;
    const mayProtect = !this.ranges.isEmpty || this.lookAround(call);
    const operations = this.fresh.splice(0);
    if (!mayProtect) this.fresh = operations.filter(({ task }) => task.kind !== "launch");
    else if (!this.isAlone && operations.some((it) => this.mayTellThread(it))) this.letGo("company");
    else if (isAnew && !this.budget.spend(COST.operation * operations.length)) this.letGo("operations");
    else this.protect(operations);
  }

  accessed(call: Call, told: HostAccess): void {
    const { window, polls } = this;
    const { space, machine } = this.process;
    const { address, sequel } = told;
    const { thread, stack } = call;
    const places = this.accessPlaces.get(thread) ?? [];
    if (told.isNewPlace) places[told.place] = keepCall({ name: "an access by the host", thread, stack });
    this.accessPlaces.set(thread, places);
    if (sequel === "wake") {
      this.watchBesideWoken(call);
      return;
    }
    // A page of registered memory may start before the range.
    const [low, high] = [alignDown(address, PAGE_BYTES), alignUp(address + told.bytes, PAGE_BYTES)];
    const allocation = space.map.at(address) ?? space.map.memory.live.overlapping(low, high)[0];
    const place = places[told.place];
    if (!place || !allocation || !isBacked(allocation)) return;
    this.touchesDevice ||= !isHostMemory(allocation);
    const between = (from: number, to: number) => rangeSet(allocation.offset + from - allocation.low, to - from);
    const access = {
      ...told,
      call: place,
      allocation,
      block: allocation.block.id,
      bytes: between(address, address + told.bytes),
      newestOperation: machine.scheduler.lastSubmitted,
    };
    const isRehearsed = sequel === "poll" || sequel === "undecided";
    const verdict = isRehearsed ? polls.learn(access, sequel) : polls.examine(access, window.open.keys());
    if (verdict === "poll" || this.mayFollowPoll(access)) {
      window.excuse(access.newestOperation);
      this.letGo();
    } else if (verdict === "undecided") {
      if (!isRehearsed) window.addAccess(access);
      window.doubt(access);
      this.letGo();
    } else if (!window.addAccess(access)) this.letGo();
    else if (sequel === "end" || !this.budget.spend(COST.pair * window.open.size)) this.letGo("accesses");
    else if (sequel === "open") window.addAccess({ ...access, bytes: between(low, high), isUnseen: true });
  }

  mayTellHost(launch: Operation): void {
    this.tellers.add(launch);
    this.samples.forget();
    if (!this.isAlone) this.unwatch(this.view.host.unwatchAtOnce);
  }

  touched(launch: Operation, { footprints, fence }: Phase): void {
    const { window } = this;
    if (window.isEmpty) return;
    let isHandshake = fence?.scope === Scope.system;
    for (const footprint of footprints) {
      const { block, kind, reach } = footprint;
      const memory = this.process.machine.memory.block(block);
      const isOnHost = memory?.home === undefined;
      window.addFootprint(launch, footprint);
      const isPlain = kind === "read" || (kind === "write" && footprint.atomic !== "certainly");
      // An atomic whose scope leaves the host out reaches it all the same.
      const mayBeFlag = footprint.atomic !== undefined || kind === "atomic" || kind === "exchange";
      // The host is not promised to see a running kernel's stores to ordinary device memory.
      if (mayBeFlag && (isOnHost || grainAt(memory, footprint.bytes.low) !== "coarse")) {
        window.addPossibleFlag({
          launch: launch.id,
          block,
          bytes: footprint.bytes,
          isHidden: isOnHost && !this.blocks.has(block),
        });
      }
      if (kind === "flag" || kind === "exchange") window.noteWait(launch, "anything");
      isHandshake ||= !isPlain && reach === Scope.system && (isOnHost || window.hasAccessed(block));
    }
    if (!isHandshake) return;
    window.excuse(launch.id);
    this.unwatch(this.view.host.unwatchAtOnce);
  }

  finished(operation: Operation): void {
    if (this.tellers.size > 0 && this.tellers.delete(operation))
      this.lastTold = this.process.machine.scheduler.lastSubmitted;
    if (this.handshakes.size > 0 && this.handshakes.delete(operation)) this.window.excuse(operation.id);
    if (this.window.isEmpty) return;
    this.window.finished(operation);
    const transfer = transferOf(operation);
    // Pageable memory leaves no trace of a poll.
    if (transfer) this.samples.forget(transfer.target?.block.id);
  }

  observed(operations: readonly Operation[], call: Call): void {
    const { window, view } = this;
    if (!window.isEmpty) {
      if (call.thread.process === this.process) window.settleLoads(view.host.watchLapses);
      this.compareSamples();
      window.observed(operations);
      if (call.thread.process !== this.process && !this.isAlone) this.unwatch(view.host.unwatchAtOnce);
    }
    if (this.targets.forgetClosed()) this.note(stopNote("company"));
  }

  end(): void {
    if (this.targets.lastPinned >= this.window.oldestOpen) this.note(stopNote("company"));
    this.window.end();
  }

  /** If that cannot be done, the work stays open, since the process may be alone again at its next call. */
  private watchBesideWoken(call: Call): void {
    const { window, view } = this;
    this.unwatch(view.host.unwatch);
    const operations = this.fresh.filter((it) => window.open.has(it));
    if (!this.lookAround(call, true)) return;
    if (operations.some((it) => this.mayTellThread(it))) this.note(stopNote("company"));
    else if (this.budget.spend(COST.operation * operations.length)) this.protect(operations);
  }

  /** Hosts seldom touch device memory, so that is watched only for the first call from each place until one has. */
  private open(operation: Operation): void {
    const { places, view } = this;
    const { call } = operation;
    if (places.size < places.add(call.stack.id).size) this.firstCall = call;
    const watchesDevice = this.touchesDevice || this.firstCall === call;
    if (!watchesDevice && !view.hasHadHostMemory) return;
    const wanted = wantsOf(operation, view).filter((it) => watchesDevice || isOfHost(it));
    if (wanted.length === 0 || (this.hasWantedHostMemory && !view.host.canWatch)) return;
    this.wants.set(operation, wanted);
    this.polls.remember(operation, wanted);
    this.window.add(operation);
    this.fresh.push(operation);
    const targets = wanted.filter(({ isTarget }) => isTarget);
    if (targets.length !== 1 || !isOfHost(targets[0]) || !this.isWorthSampling()) return;
    if (this.samplingBudget.spend(COST.sampledStep)) this.targets.prepare(operation, targets[0]);
  }

  /** Whether a copy to the host that is queued now should leave earlier sources to `samples`, if threads come to run. */
  private isWorthSampling(): boolean {
    const { open } = this.window;
    // I/O on pinned pages leaves no trace in the page tables.
    if (!this.view.hasOtherThreads || this.seen.hasOwnIo || open.size > LONGEST_SAMPLED_WINDOW) return false;
    return [...open.keys()].some((it) => this.wants.get(it)?.some(isHostSource));
  }

  /** Only the first access that meets an operation is reported, so only that one is worth a look at the page tables. */
  private mayFollowPoll(access: Access): boolean {
    return this.hasWakingThreads && this.targets.mayHaveTold(this.window.firstAccusedBy(access));
  }

  /** The page tables are read last, since a poll comes before the store that it allows. */
  private compareSamples(): void {
    const found = this.samples.findStore();
    if (!found) return;
    this.samples.forget();
    if (this.targets.mayHaveTold(found[0].id)) return;
    this.window.addStoreAgainst(...found);
    this.hasSampledRace = true;
    this.lastSampled = 0;
  }

  /** Whether a copy's target could be polled unseen, or by a thread that a protected page would harm. */
  private mayTellThread(operation: Operation): boolean {
    const { hasWakingThreads, targets } = this;
    if (hasWakingThreads && targets.isPrepared(operation)) return false;
    if (mayCopyFlag(operation) || (hasWakingThreads && targets.isDereferenced(operation))) return true;
    return this.hostTargetsOf(operation).some((it) => hasWakingThreads || this.bytesWithin(it) === 0);
  }

  private hostTargetsOf(operation: Operation): Wanted[] {
    return this.wants.get(operation)?.filter((it) => it.isTarget && isOfHost(it)) ?? [];
  }

  /** Of the pages that it covers whole and that can be protected. */
  private bytesWithin(wanted: Wanted): number {
    const pages = wanted.isExact ? this.view.pagesToWatch(wanted.view, wanted, "within") : [];
    return pages.reduce((bytes, range) => bytes + sizeOf(range), 0);
  }

  private letGo(why?: Stop): void {
    if (why) this.note(stopNote(why));
    this.fresh = [];
    this.window.closeAll();
    this.unwatch(this.view.host.unwatchAtOnce);
  }

  private note(text: string): void {
    this.process.machine.options.onNote?.(text);
  }

  private unwatch(how: () => void): void {
    if (this.ranges.isEmpty) return;
    this.ranges = new Ranges();
    this.fresh = [...this.window.open.keys()].filter(({ id }) => id > this.lastSampled);
    how.call(this.view.host);
  }

  /** Decides how much may be protected. False if nothing may: a debugger would stop at each signal. */
  private lookAround({ thread }: Call, wakesThread = false): boolean {
    const { pid, machine, rank } = this.process;
    const now = performance.now();
    if (now - this.seen.at > SLOW_LOOK_MS) {
      const hasDebugger = /^TracerPid:\s*[1-9]/m.test(readProc(`${pid}/status`));
      this.seen = { hasDebugger, hasOwnIo: mayHavePinnedPages(pid), at: now };
    }
    this.blocks.clear();
    // I/O that is under way is as good as a thread, and other ranks may read its memory with process_vm_readv.
    this.hasWakingThreads = wakesThread || this.seen.hasOwnIo || !this.view.isAlone(thread.tid);
    this.isAlone = !this.hasWakingThreads && machine.processes.size === 1 && rank === undefined;
    if (!this.hasWakingThreads) this.endSampling();
    return (this.isAlone || this.tellers.size === 0) && !this.seen.hasDebugger;
  }

  /** Targets can be protected again, but one may have been polled meanwhile. */
  private endSampling(): void {
    const { targets, window } = this;
    this.compareSamples();
    this.samples.forget();
    if (targets.lastPinned >= window.oldestOpen) this.fresh = [...window.open.keys()];
    if (targets.mayHaveTold(window.oldestOpen)) this.letGo("company");
    targets.watchAgain();
    this.lastSampled = 0;
  }

  /** Returns those that may be protected beside other threads or processes, and samples the sources of the rest. */
  private sampleOrKeep(operations: readonly Operation[]): Operation[] {
    for (const operation of operations) {
      if (this.hasWakingThreads) this.targets.leaveUnwatched(operation);
      else if (this.hostTargetsOf(operation).some((it) => this.bytesWithin(it) < sizeOf(it)))
        this.window.notePartlyWatched(operation);
    }
    if (!this.hasSampledRace) this.lastSampled = this.targets.lastPinned;
    const untold = operations.filter(({ id }) => id > this.lastTold);
    for (const copy of untold.filter(({ id }) => id <= this.lastSampled)) {
      const source = this.wants.get(copy)?.find(isHostSource);
      if (source && this.bytesWithin(source) > 0) this.samples.take(copy, source);
    }
    return untold.filter(({ id }) => id > this.lastSampled);
  }

  /** If there is no room for all, host memory and the newest operations come first. */
  private protect(operations: readonly Operation[]): void {
    const { ranges, isAlone, view: hostView } = this;
    const { host } = hostView;
    const wasEmpty = ranges.isEmpty;
    const all = (isAlone ? operations : this.sampleOrKeep(operations))
      .toReversed()
      .flatMap((it) => this.wants.get(it) ?? [])
      .filter((it) => isAlone || (it.isExact && !(it.isTarget && this.hasWakingThreads)));
    let launchBytes = 0;
    for (const wanted of [...all.filter(isOfHost), ...all.filter((it) => !isOfHost(it))]) {
      const { view, low, high, onlyWrites } = wanted;
      const targets = wanted.isTarget ? { low: hostAddress(view, low), high: hostAddress(view, high) } : undefined;
      for (const pages of hostView.pagesToWatch(view, wanted, isAlone ? "around" : "within")) {
        const added = ranges.add(view, { ...pages, onlyWrites, targets });
        if (added === undefined) this.note(stopNote("ranges"));
        else this.blocks.add(view.block.id);
        if (!wanted.isExact && isOfHost(wanted)) launchBytes += added ?? 0;
      }
    }
    if (ranges.isEmpty) return;
    if (!this.budget.spend(COST.mebibyte * Math.min(launchBytes / 2 ** 20, 2 ** 14))) {
      this.letGo("size");
      return;
    }
    if (all.some((it) => !it.isExact && isOfHost(it))) host.revokeQueuing();
    this.hasWantedHostMemory ||= all.some(isOfHost);
    if (wasEmpty) host.startWatch(isAlone);
    ranges.send(host);
  }
}
