// One connected process: takes the messages from its channel, and answers them.

import { HIP_ABIS } from "../hip/abi/exports.ts";
import { wordAt } from "../hip/arguments.ts";
import { dispatch, type Entry, entryOf } from "../hip/dispatch.ts";
import { targetsOf } from "../hip/fat-binaries.ts";
import { BadAddress } from "../hip/program.ts";
import { newestRelease, type Release } from "../hip/releases.ts";
import { Trace } from "../hip/trace/trace.ts";
import type { HostStack } from "../machine/call.ts";
import type { Machine } from "../machine/machine.ts";
import type { Process } from "../machine/process.ts";
import { readProc } from "../os/proc.ts";
import { Caller } from "./caller.ts";
import type { Channel } from "./channel.ts";
import type { Descriptors } from "./descriptors.ts";
import { readEnvironment } from "./environment.ts";
import { GoogleTest } from "./googletest.ts";
import { LinkedCall } from "./linked-call.ts";
import { LinkedProgram } from "./linked-program.ts";
import { ProcessMemory } from "./process-memory.ts";
import { Control, Field, Flag, MESSAGE_BYTES, ProtocolError } from "./protocol.ts";
import { releaseInUse } from "./release-in-use.ts";
import { Stacks } from "./stacks.ts";

/** What all links of a run have in common. */
export interface LinkContext {
  readonly machine: Machine;
  /** From `--rocm`. */
  readonly release?: Release;
  readonly descriptors: Descriptors;
}

/** As many as the scheduler runs from one stream in a turn, so that neither gets far ahead of the other. */
const MESSAGES_A_TURN = 64;

const FORKED_AFTER_START =
  "warning: a process that was forked after its parent had started HIP went on to use it. hipsan starts it afresh, but " +
  "on ROCm it cannot use the GPU. Fork before the first HIP call, or use exec, as multiprocessing's spawn method does";

const commandOf = (pid: number): string => readProc(`${pid}/cmdline`).replace(/\0$/, "").replaceAll("\0", " ");

export class Link {
  /** Both are set by the first message. */
  process: Process | undefined;
  private program: LinkedProgram | undefined;
  /** It has run its exit handlers. */
  saidGoodbye = false;
  private release: Release;
  private dispatch = dispatch;
  /** Unset until the first call. */
  private onlyAskedSmi: boolean | undefined;
  private readonly memory: ProcessMemory;
  private readonly stacks: Stacks;
  private readonly googleTest: GoogleTest;
  private readonly serviceThreads = new Map<number, Caller>();
  private readonly callers = new Map<number, Caller>();

  constructor(
    readonly pid: number,
    readonly channel: Channel,
    private readonly context: LinkContext,
  ) {
    this.memory = new ProcessMemory(pid);
    this.googleTest = new GoogleTest(pid, this.memory);
    this.stacks = new Stacks(pid, this.memory, context.machine.symbolizer);
    this.release = context.release ?? newestRelease(Math.max(...HIP_ABIS));
  }

  /** Returns whether there was anything. Throws a `ProtocolError` if the channel has been overwritten. */
  poll(): boolean {
    return this.channel.receive(MESSAGES_A_TURN, this.take) > 0;
  }

  /** Whether the process still has its channel: it has not ended, and not been replaced by exec. */
  isPresent(): boolean {
    if (!this.program) return false;
    const token = `channel ${this.channel.offset}`;
    try {
      return this.memory.string(this.program.constantString(token)) === token;
    } catch (error) {
      if (error instanceof BadAddress) return false;
      throw error;
    }
  }

  /** The process is gone, and whatever waits for it rejects. */
  detach(): void {
    if (!this.program) return;
    this.memory.ended = true;
    const reason = this.program.abandon();
    for (const caller of this.callers.values()) caller.abandon(reason);
  }

  /** GoogleTest has it in memory. pytest names it in the environment, which the programs that a test starts inherit. */
  currentTest(): string | undefined {
    const environment = this.program && readEnvironment(this.memory, this.program.addresses.environ);
    return this.googleTest.runningTest() ?? environment?.PYTEST_CURRENT_TEST?.replace(/ \(call\)$/, "");
  }

  isOwnThread(tid: number): boolean {
    return (
      this.serviceThreads.has(tid) || tid === this.channel.newestServiceTid || this.program?.servesUpdates(tid) === true
    );
  }

  /** Interrupts the thread with a signal. Gives nothing if it blocks that. */
  async sampleThread(tid: number): Promise<HostStack | undefined> {
    const address = await this.program?.callBack(this.program.service("sampleThread"), [tid]);
    return this.stacks.sampleAt(address ?? 0);
  }

  private readonly take = (at: number): void => {
    const { halves } = this.channel;
    const number = halves[at + Field.call] & 0xffff;
    // Only a queued call has brought all that it needs with it.
    if (this.memory.ended && !((halves[at + Field.call] >>> 24) & Flag.queued)) return;
    const slot = halves[at + Field.thread];
    let caller = this.callers.get(slot);
    if (!caller) {
      caller = new Caller(this.channel, slot);
      this.callers.set(slot, caller);
    }
    const { program, process } = this;
    const entry = entryOf(number);
    if (!program || !process) {
      if (number !== Control.start) throw new ProtocolError("a call before the first message");
      this.start(at + Field.words, caller);
    } else if (entry) {
      this.serve(at, entry, caller, program, process);
    } else if (number === Control.answer) {
      caller.answered(halves[at + Field.words] + (halves[at + Field.words + 1] | 0) * 2 ** 32);
    } else if (number === Control.serve) {
      this.serviceThreads.set(halves[at + Field.tid], caller);
      program.addServer(caller);
    } else if (number === Control.threadEnd) {
      caller.thread?.end();
      this.callers.delete(slot);
    } else {
      throw new ProtocolError(`a call numbered ${number}`);
    }
  };

  private start(at: number, caller: Caller): void {
    const { pid, memory, context } = this;
    const { machine } = context;
    const word = (index: number): number => wordAt(this.channel.halves, at + 2 * index);
    const addresses = { channel: word(0), environ: word(1), records: word(2), services: word(3) };
    try {
      const environment = readEnvironment(memory, addresses.environ);
      const program = new LinkedProgram(
        pid,
        new ProcessMemory(pid),
        this.channel,
        addresses,
        machine.arena,
        context.descriptors,
        this.stacks,
      );
      const print = program.print.bind(program);
      const isIdleHelper = (tid: number): boolean =>
        this.isOwnThread(tid) && !this.serviceThreads.get(tid)?.isCallingBack;
      const deviceWindow = { low: word(4), high: word(5) };
      const command = commandOf(pid);
      const process = machine.addProcess({ pid, command, environment, print, isIdleHelper, deviceWindow });
      program.memory.onMissed = () => {
        process.isStranded = true;
      };
      machine.offerTargets(() => targetsOf(process, program));
      if (word(6)) machine.options.onNote?.(FORKED_AFTER_START);
      this.process = process;
      this.process.space.attachHost(program);
      this.program = program;
      this.dispatch = Trace.of(this.process)?.dispatch ?? dispatch;
    } catch (error) {
      if (!(error instanceof BadAddress)) throw error;
      if (!memory.isGone) throw new ProtocolError("a first message with bad addresses");
    }
    caller.return(0, 0, 0);
  }

  private readSettings(program: LinkedProgram, process: Process): void {
    process.readSettings(readEnvironment(this.memory, program.addresses.environ));
    this.dispatch = Trace.of(process)?.dispatch ?? dispatch;
  }

  private serve(at: number, entry: Entry, caller: Caller, program: LinkedProgram, process: Process): void {
    const { halves, bytes } = this.channel;
    const flags = halves[at + Field.call] >>> 24;
    const abi = (halves[at + Field.call] >>> 16) & 0xff;
    // Frameworks count GPUs through amd-smi so that HIP_VISIBLE_DEVICES can still be set afterwards.
    if (this.onlyAskedSmi && !entry.isSmi) this.readSettings(program, process);
    this.onlyAskedSmi = entry.isSmi && (this.onlyAskedSmi ?? true);
    if (abi !== program.abi && abi !== 0) {
      program.abi = abi;
      this.release = this.context.release ?? releaseInUse(process, abi);
    }
    const payload = 4 * at + MESSAGE_BYTES;
    const payloadEnd = payload + halves[at + Field.payloadBytes];
    const stackSlot = halves[at + Field.stack];
    if (flags & Flag.newStack) this.stacks.fill(stackSlot, halves.slice(payload / 4, payloadEnd / 4));
    caller.thread ??= process.addThread(halves[at + Field.tid]);
    const call = new LinkedCall(entry, caller.thread, this.stacks.inSlot(stackSlot), this.release, program, caller);
    const isFault = entry.name === "hipsanHostFault";
    if (flags & Flag.queued) {
      call.packed = bytes.subarray(payload, payloadEnd);
      // The program has been told of success. Its last error tells the truth, and so will its next launch.
      if (this.dispatch(call, entry, halves, at + Field.words) !== 0) program.revokeQueuing();
      if (!isFault) process.machine.events.emit("returning", call, true);
      return;
    }
    if (entry.name === "hipsanExit") this.saidGoodbye = true;
    const result = this.dispatch(call, entry, halves, at + Field.words);
    const { epoch } = this.channel;
    if (isFault) this.channel.flushOrders();
    // A fault may come from inside stdio, for which printing would wait.
    if (typeof result === "number" && (isFault || (!program.printing && this.readyToReturn(call)))) {
      caller.return(result, call.queueableLayout, epoch);
    } else {
      // It rejects only when the process has ended, and then nobody waits for the answer.
      this.returnLater(call, caller, result).catch(() => {});
    }
  }

  /** False if the process must be woken to make room for its orders. */
  private readyToReturn(call: LinkedCall): boolean {
    call.machine.events.emit("returning", call, false);
    return this.channel.flushOrders();
  }

  private async returnLater(call: LinkedCall, caller: Caller, outcome: number | Promise<number>): Promise<void> {
    const { epoch } = this.channel;
    const result = await outcome;
    if (call.program.printing) await call.program.printing;
    if (this.memory.ended) return;
    while (!this.readyToReturn(call)) await caller.callBack(call.program.service("doNothing"), []);
    caller.return(result, call.queueableLayout, epoch);
  }
}
