// Has one process's pages protected while operations that use them are open.
//
// A protected page is harmless to a thread that has just left a HIP call (see native/client/watch.c), but not to another
// thread's system calls, nor to one with signals blocked. So how much is protected depends on who else can run:
// - If nobody can, the process is *alone*, and all pages that open operations may touch are.
// - Otherwise only pages are that a copy or fill covers whole, since any thread's use of them is a race; and only until
//   something could tell the host that the copy is done.

import { rangeSet } from "../../base/byte-set.ts";
import { Scope } from "../../isa/step.ts";
import type { Call } from "../../machine/call.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import { type BackedAllocation, isBacked, isHostMemory, keepCall } from "../../machine/memory/allocation.ts";
import { grainAt } from "../../machine/memory/grain.ts";
import type { HostAccess } from "../../machine/memory/host-view/program.ts";
import type { HostView } from "../../machine/memory/host-view/view.ts";
import type { Range } from "../../machine/memory/range-index.ts";
import type { Operation, TaskKind } from "../../machine/operation.ts";
import type { HostThread, Process } from "../../machine/process.ts";
import { readProc, threadsOf } from "../../os/proc.ts";
import type { Phase } from "../streams/events.ts";
import { Budget } from "./budget.ts";
import { mayCopyFlag, Window } from "./window.ts";

const MOST_OPEN = 32;
const MOST_RANGES = 64;
/** After this many operations with no wait by the host, those that are open are let go. */
const LONGEST_WINDOW = 20_000;
const WATCHED: readonly TaskKind[] = ["launch", "copy", "fill"];
const HANDSHAKES: readonly TaskKind[] = ["callback", "wait", "signal"];
/** futex(FUTEX_WAIT or FUTEX_WAIT_BITSET, private, with no timeout): only a system call of this process ends it. */
const ASLEEP_FOR_GOOD = /^202 \w+ 0x1?8[09] \w+ 0x0 /;

interface Wanted extends Range {
  readonly view: BackedAllocation;
  readonly onlyWrites: boolean;
  /** All of it is touched. */
  readonly isExact: boolean;
}

export class Watcher {
  readonly window: Window;
  private readonly budget = new Budget();
  /** The operations whose pages have been protected, and the blocks of those. */
  private readonly shown = new Set<Operation>();
  private readonly blocks = new Set<number>();
  private ranges = 0;
  private isAlone = false;
  /** Unfinished operations that are handshakes, and launches that have reached memory that the host sees. */
  private readonly handshakes = new Set<Operation>();
  private readonly tellers = new Set<Operation>();
  private readonly lastCalls = new WeakMap<HostThread, Call>();

  constructor(
    private readonly process: Process,
    private readonly view: HostView,
  ) {
    this.window = new Window(process);
  }

  submitted(operation: Operation): void {
    const { window } = this;
    const { kind } = operation.task;
    if (HANDSHAKES.includes(kind)) {
      this.handshakes.add(operation);
      this.letGo();
    } else if (window.open.size > 0 && operation.id % LONGEST_WINDOW === 0) this.letGo();
    else if (this.shown.size > 0 && !this.isAlone && mayCopyFlag(operation)) this.letGo();
    window.noteWait(operation, operation.after);
    const isWatched = WATCHED.includes(kind) && operation.stream.process === this.process;
    if (isWatched && this.handshakes.size === 0 && window.open.size < MOST_OPEN && this.budget.has("some")) {
      window.add(operation);
    }
  }

  /** Orders take effect before the call returns, unless the program has not waited for it. */
  returning(call: Call, isQueued: boolean): void {
    const { window, shown, budget } = this;
    const { host } = this.view;
    if (!window.isEmpty) window.settleLoads(host.watchesGivenUp);
    if (window.open.size === 0 && shown.size === 0) return;
    const open = [...window.open.keys()];
    if (isQueued) {
      if (open.at(-1)?.call === call && this.wants(open.at(-1) as Operation).some(isOfHost)) host.revokeQueuing();
      if (!host.isWatching) window.closeAll();
      return;
    }
    if (!host.isWatching || [...shown].some((operation) => !window.open.has(operation))) this.unwatch(host.unwatch);
    const fresh = open.filter((operation) => !shown.has(operation)).map((it) => [it, this.wants(it)] as const);
    const all = fresh.flatMap(([, wanted]) => wanted);
    // Hosts seldom touch device memory, so that must not use up what host memory needs.
    if (all.length === 0 || !budget.has(all.some(isOfHost) ? "some" : "plenty")) return;
    if (shown.size === 0 && !this.lookAround(call)) return;
    if (!this.isAlone && open.some(mayCopyFlag)) {
      this.letGo();
      return;
    }
    for (const [operation, wanted] of fresh) {
      if (this.isAlone && operation.task.kind === "launch" && wanted.some(isOfHost)) host.revokeQueuing();
      for (const range of wanted) if (this.protect(range)) shown.add(operation);
    }
  }

  accessed(call: Call, access: HostAccess): void {
    const { space, machine } = this.process;
    const { address, isSamePlace } = access;
    const { thread, stack } = call;
    if (!isSamePlace) this.lastCalls.set(thread, keepCall({ name: "an access by the host", thread, stack }));
    this.budget.spend(1);
    const allocation = space.map.at(address);
    const place = this.lastCalls.get(thread);
    if (!place || !allocation || !isBacked(allocation)) return;
    const isPolling = !this.window.addAccess({
      ...access,
      call: place,
      allocation,
      block: allocation.block.id,
      bytes: rangeSet(allocation.offset + address - allocation.low, Math.min(access.bytes, allocation.high - address)),
      newestOperation: machine.scheduler.lastSubmitted,
    });
    if (isPolling) this.unwatch(this.view.host.unwatchAtOnce);
  }

  mayTellHost(launch: Operation): void {
    this.tellers.add(launch);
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
    if (this.tellers.size > 0) this.tellers.delete(operation);
    if (this.handshakes.size > 0 && this.handshakes.delete(operation)) this.window.excuse(operation.id);
    if (!this.window.isEmpty) this.window.finished(operation);
  }

  observed(operations: readonly Operation[], call: Call): void {
    if (this.window.isEmpty) return;
    if (call.thread.process === this.process) this.window.settleLoads(this.view.host.watchesGivenUp);
    this.window.observed(operations);
    if (call.thread.process !== this.process && !this.isAlone) this.unwatch(this.view.host.unwatchAtOnce);
  }

  private letGo(): void {
    this.window.closeAll();
    this.unwatch(this.view.host.unwatchAtOnce);
  }

  private unwatch(how: () => void): void {
    if (this.shown.size === 0) return;
    this.shown.clear();
    this.ranges = 0;
    how.call(this.view.host);
  }

  /** Decides how much may be protected. False if nothing may: a debugger would stop at each signal. */
  private lookAround({ thread }: Call): boolean {
    const { pid, machine, rank, isIdleHelper } = this.process;
    const others = threadsOf(pid).filter((tid) => tid !== thread.tid && !isIdleHelper(tid));
    this.budget.spend(16 + others.length);
    this.blocks.clear();
    // Other ranks may read its memory with process_vm_readv.
    this.isAlone =
      machine.processes.size === 1 &&
      rank === undefined &&
      others.every((tid) => ASLEEP_FOR_GOOD.test(readProc(`${pid}/task/${tid}/syscall`)));
    return (this.isAlone || this.tellers.size === 0) && /^TracerPid:\s*0$/m.test(readProc(`${pid}/status`));
  }

  /** A kernel's memory is not known before it runs: it is taken to be what its arguments point into, and managed memory. */
  private wants({ task }: Operation): Wanted[] {
    const { space, machine } = this.process;
    if (task instanceof LaunchTask) {
      const words = Buffer.from(task.argumentBytes.buffer, task.argumentBytes.byteOffset, task.argumentBytes.length);
      const views = new Set<BackedAllocation>();
      for (let at = 0; at + 8 <= words.length; at += 8) {
        const view = words[at + 7] === 0 && space.map.at(words.readUIntLE(at, 6));
        if (view && isBacked(view)) views.add(view);
      }
      if (this.view.managed.size <= MOST_OPEN) for (const view of this.view.managed) views.add(view);
      return [...views].map((view) => ({ low: view.low, high: view.high, view, onlyWrites: false, isExact: false }));
    }
    return (task.willTouch?.().slice(0, MOST_RANGES) ?? []).flatMap(
      ({ block, offset, bytes, rows = 1, pitch = 0, write }) => {
        const views = machine.memory.block(block)?.views.filter(isBacked) ?? [];
        const view = views.find(
          (it) => it.context.process === this.process && it.offset <= offset && offset < it.offset + it.high - it.low,
        );
        if (!view) return [];
        const low = view.low + offset - view.offset;
        return { low, high: low + (rows - 1) * pitch + bytes, view, onlyWrites: !write, isExact: rows === 1 };
      },
    );
  }

  private protect(wanted: Wanted): boolean {
    const { view, onlyWrites, isExact } = wanted;
    if (this.ranges >= MOST_RANGES || !(this.isAlone || isExact)) return false;
    const pages = this.view.pagesToWatch(view, wanted, this.isAlone ? "around" : "within");
    for (const { low, high } of pages) {
      this.view.host.watch(low, high - low, onlyWrites, this.budget.steps);
      this.budget.spend(1 + (isHostMemory(view) ? Math.min((high - low) / 2 ** 20, 256) : 0));
      this.blocks.add(view.block.id);
    }
    this.ranges += pages.length;
    return pages.length > 0;
  }
}

const isOfHost = ({ view }: Wanted): boolean => isHostMemory(view);
