// Signals, which here only the host and copies touch, and the copies that wait for and complete them.

import { hex } from "../../base/text.ts";
import { line } from "../../machine/memory/box.ts";
import { copyTask } from "../../machine/memory/transfer.ts";
import type { Operation, Task } from "../../machine/operation.ts";
import { UnsupportedCall } from "../../machine/refusal.ts";
import { HOST_ENGINES, peerEngines } from "../../machine/topology.ts";
import { type Call, type CallDefinition, type CallTable, defineValue } from "../call.ts";
import { Handles, perProcess } from "../handles.ts";
import { readArray } from "../struct.ts";
import { agentOf, TICKS_PER_SECOND } from "./agents.ts";
import { expectArgument, HsaFailure } from "./status.ts";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

const CONDITIONS: ((value: bigint, other: bigint) => boolean)[] = [
  (value, other) => value === other,
  (value, other) => value !== other,
  (value, other) => value < other,
  (value, other) => value >= other,
];

class Signal {
  /** The copies that complete it, until the host has seen that they did. */
  copies: Operation[] = [];
  readonly watchers = new Set<() => void>();

  constructor(public value: bigint) {}

  set(value: bigint): void {
    this.value = signed(value);
    for (const watcher of this.watchers) watcher();
  }

  /** Reading the value tells the host which copies are done. */
  read(call: Call): number {
    const done = this.copies.filter((copy) => copy.done);
    this.copies = this.copies.filter((copy) => !copy.done);
    call.machine.scheduler.query(call, done);
    if (!Number.isSafeInteger(Number(this.value))) throw new UnsupportedCall("signal values beyond 2^53");
    return Number(this.value);
  }
}

const signed = (value: bigint): bigint => BigInt.asIntN(64, value);
const signals = perProcess(() => new Handles<Signal>("signal", "InvalidHandle"));

function signalOf(call: Call, handle: number): Signal {
  if (signals(call).has(handle)) return signals(call).get(handle);
  throw new HsaFailure("ERROR_INVALID_SIGNAL", `the signal ${hex(handle)} was destroyed, or never made`);
}

const wait = defineValue("ptr uint u64 size", async (call, handle, condition, other, ticks) => {
  const signal = signalOf(call, handle);
  expectArgument(condition < CONDITIONS.length, `${condition} is not an hsa_signal_condition_t`);
  await new Promise<void>((resolve) => {
    const patience = (1000 * ticks) / TICKS_PER_SECOND;
    const timer = patience < LONGEST_TIMER_MS ? setTimeout(end, patience).unref() : undefined;
    function end(): void {
      clearTimeout(timer);
      signal.watchers.delete(look);
      resolve();
    }
    function look(): void {
      if (CONDITIONS[condition](signal.value, signed(other))) end();
    }
    signal.watchers.add(look);
    look();
  });
  return signal.read(call);
});

const change = (next: (value: bigint, operand: bigint) => bigint): CallDefinition =>
  defineValue("ptr u64", (call, handle, operand) => {
    const signal = signalOf(call, handle);
    signal.set(next(signal.value, operand));
  });

/** Each operation has a name for every memory order that it can have. All are sequentially consistent here. */
const inAllOrders = (operation: string, orders: string, definition: CallDefinition): CallTable =>
  Object.fromEntries(`relaxed ${orders}`.split(" ").map((order) => [`hsa_signal_${operation}_${order}`, definition]));

const ACQUIRE = "acquire scacquire";
const RELEASE = "release screlease";
const BOTH = `${ACQUIRE} ${RELEASE} acq_rel scacq_screl`;

const untilZero = (awaited: Signal[]): Task => ({
  kind: "wait",
  describe: () => "wait for HSA signals",
  start() {
    let cancelled = false;
    return {
      advance: () => (cancelled || awaited.every(({ value }) => value === 0n) ? "done" : "waiting"),
      cancel() {
        cancelled = true;
      },
    };
  },
});

function engineMask(call: Call, target: number, source: number): number {
  const [to, from] = [agentOf(call, target).device, agentOf(call, source).device];
  const gpu = from ?? to;
  if (!gpu) throw new HsaFailure("ERROR_INVALID_AGENT", "neither agent is a GPU");
  return 2 ** (HOST_ENGINES + (to && from ? peerEngines(gpu) : 0)) - 1;
}

const COPY = "ptr ptr ptr ptr size uint ptr ptr";

/** HSA orders copies by signals alone, so each has a stream to itself. */
function copy(call: Call, ...args: number[]): void {
  const [to, target, from, source, bytes, count, list, completed] = args;
  const devices = [agentOf(call, source).device, agentOf(call, target).device];
  expectArgument(to !== 0 && from !== 0 && (count === 0) === (list === 0), "a pointer is null");
  const awaited = readArray(call.memory, list, "ptr", count).map((handle) => signalOf(call, handle));
  const completion = signalOf(call, completed);
  const { contexts } = call.process;
  const context = contexts.find(({ device }) => devices.includes(device)) ?? contexts[0];
  if (!context) throw new UnsupportedCall("a copy in a process that HIP shows no GPU");
  const task = bytes > 0 ? copyTask(call, { address: to }, { address: from }, line(bytes)) : undefined;
  const stream = context.createStream("non-blocking", call);
  const gate = stream.submit(
    call,
    untilZero(awaited),
    awaited.flatMap(({ copies }) => copies),
  );
  const operation = task ? stream.submit(call, task) : gate;
  context.destroyStream(stream);
  completion.copies.push(operation);
  operation.whenDone(() => completion.set(completion.value - 1n));
}

export const signalCalls: CallTable = {
  hsa_signal_create: defineValue("u64 uint ptr &ptr", (call, value, _count, _consumers, out) =>
    out(signals(call).of(new Signal(signed(value)))),
  ),
  hsa_signal_destroy: defineValue("ptr", (call, handle) => signals(call).delete(signalOf(call, handle))),
  ...inAllOrders(
    "load",
    ACQUIRE,
    defineValue("ptr", (call, handle) => signalOf(call, handle).read(call)),
  ),
  ...inAllOrders("wait", ACQUIRE, wait),
  ...inAllOrders(
    "store",
    RELEASE,
    change((_value, operand) => operand),
  ),
  ...inAllOrders(
    "add",
    BOTH,
    change((value, operand) => value + operand),
  ),
  ...inAllOrders(
    "subtract",
    BOTH,
    change((value, operand) => value - operand),
  ),

  hsa_amd_memory_async_copy: defineValue(COPY, copy),
  hsa_amd_memory_async_copy_on_engine: defineValue(`${COPY} uint`, (call, ...args) => {
    const engine = args[8];
    const exists = (engine & (engine - 1)) === 0 && engine & engineMask(call, args[1], args[3]);
    expectArgument(exists, `${hex(engine)} is not one engine that can copy between these agents`);
    copy(call, ...args);
  }),
  hsa_amd_memory_copy_engine_status: defineValue("ptr ptr &uint", (call, target, source, out) =>
    out(engineMask(call, target, source)),
  ),
};
