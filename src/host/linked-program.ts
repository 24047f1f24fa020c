// What handlers can do to a process, carried out over its channel.

import { type Arena, PAGE_BYTES } from "../exec/arena.ts";
import type { Update } from "../exec/remote-updates.ts";
import type { ArgumentLayout } from "../hip/call.ts";
import type { Program } from "../hip/program.ts";
import { readArray } from "../hip/struct.ts";
import type { Change, HostSide, WatchedRange } from "../machine/memory/host-view/program.ts";
import type { Range } from "../machine/memory/range-index.ts";
import { Refusal } from "../machine/refusal.ts";
import type { Caller } from "./caller.ts";
import type { Channel } from "./channel.ts";
import type { Descriptors } from "./descriptors.ts";
import type { ProcessMemory } from "./process-memory.ts";
import { CONSTANT_BYTES, Counter, MAX_QUEUED_ARGUMENT_BYTES, Order, SERVICES, type Service } from "./protocol.ts";
import { ProcessRegistry } from "./registry.ts";
import type { Stacks } from "./stacks.ts";
import { Updates } from "./updates.ts";

const Protection = { none: 0, read: 1 };
const STREAMS = { stdout: 1, stderr: 2 };
/** Strings must always find room; a kernel whose layout does not is only launched more slowly. */
const LAYOUT_BYTES = CONSTANT_BYTES / 2;

/** Addresses in the process, from its first message. */
export interface Introduction {
  channel: number;
  environ: number;
  records: number;
  services: number;
}

export const layoutBytes = (layout: ArgumentLayout): number =>
  layout.reduce((end, { offset, size }) => Math.max(end, offset + size), 0);

export class LinkedProgram implements Program, HostSide {
  /** A process that has used only HSA so far has asked for no soname of HIP. */
  abi = 0;
  readonly registry: ProcessRegistry;
  /** Set while device output is on its way. No call returns before it has arrived. */
  printing: Promise<void> | undefined;
  private readonly services: number[];
  private readonly constants = new Map<string, number>();
  private readonly idleServers: Caller[] = [];
  private readonly jobs: { start(server: Caller): void; reject(error: Error): void }[] = [];
  private updates: Updates | undefined;
  private gone: Error | undefined;

  constructor(
    readonly pid: number,
    readonly memory: ProcessMemory,
    readonly channel: Channel,
    readonly addresses: Introduction,
    private readonly arena: Arena,
    readonly descriptors: Descriptors,
    readonly stacks: Stacks,
  ) {
    this.registry = new ProcessRegistry(memory, addresses.records, () => channel.halves[Counter.records]);
    this.services = readArray(memory, addresses.services, "ptr", SERVICES.length);
    memory.watch = this;
  }

  map(address: number, bytes: number, arenaOffset: number): void {
    this.channel.order([Order.map, 0, address, bytes, arenaOffset]);
  }

  unmap(address: number, bytes: number): void {
    this.channel.order([Order.unmap, 0, address, bytes, 0]);
  }

  catchHostFaults(): void {
    this.channel.order([Order.catchFaults, 0, 0, 0, 0]);
  }

  async sharePages(address: number, bytes: number, open: (path: string) => void): Promise<void> {
    this.catchHostFaults();
    const descriptor = await this.callBack(this.service("sharePages"), [address, bytes]);
    if (descriptor < 0) return;
    open(`/proc/${this.pid}/fd/${descriptor}`);
    await this.callBack(this.service("close"), [descriptor]);
  }

  async unsharePages(address: number, bytes: number): Promise<void> {
    this.catchHostFaults();
    await this.callBack(this.service("unsharePages"), [address, bytes]);
  }

  serveUpdates(): void {
    if (this.updates) return;
    this.updates = new Updates(this.pid, this.channel.bytes, this.arena.address + this.channel.offset);
    this.channel.order([Order.serveUpdates, 0, 0, 0, 0]);
  }

  update(updates: readonly Update[]): bigint | undefined {
    return this.updates?.tid && !this.gone ? this.updates.carryOut(updates) : undefined;
  }

  merge(changes: readonly Change[]): void {
    if (changes.length === 0) return;
    for (const { low, high, offset, distance } of changes) {
      this.channel.order([Order.merge, distance / PAGE_BYTES, low, high - low, offset]);
    }
    this.applyOrders();
  }

  startWatch(isAlone: boolean): void {
    this.serveUpdates();
    this.channel.order([Order.startWatch, Number(isAlone), 0, 0, 0]);
  }

  watch(slot: number, { low, high, onlyWrites, targets }: WatchedRange): void {
    this.channel.order([Order.watch, onlyWrites ? Protection.read : Protection.none, low, high - low, slot]);
    if (targets) this.channel.order([Order.markTargets, 0, targets.low, targets.high - targets.low, slot]);
  }

  unwatch(): void {
    this.channel.order([Order.unwatch, 0, 0, 0, 0]);
  }

  unwatchAtOnce(): void {
    this.unwatch();
    this.applyOrders();
  }

  dropPagesAtOnce({ low, high }: Range): void {
    this.channel.order([Order.dropPages, 0, low, high - low, 0]);
    this.applyOrders();
  }

  get isWatching(): boolean {
    return this.channel.halves[Counter.isWatching] > 0;
  }

  get watchLapses(): number {
    return this.channel.halves[Counter.watchLapses];
  }

  get hasBlockedWatch(): boolean {
    return this.channel.halves[Counter.blockedWatch] !== 0;
  }

  get canWatch(): boolean {
    return this.channel.halves[Counter.cannotWatch] === 0;
  }

  servesUpdates(tid: number): boolean {
    return tid === this.updates?.tid;
  }

  constantString(text: string): number {
    const address = this.constant(`"${text}`, () => Buffer.from(`${text}\0`), CONSTANT_BYTES);
    if (address === undefined) throw new Error("there is no room for more constant strings");
    return address;
  }

  /** The address of a `struct layout`, or 0 if launches with these arguments cannot be queued. */
  layoutAddress(layout: ArgumentLayout): number {
    if (layoutBytes(layout) > MAX_QUEUED_ARGUMENT_BYTES) return 0;
    const fields = [layout.length, layoutBytes(layout), ...layout.flatMap(({ offset, size }) => [offset, size])];
    return this.constant(fields.join(), () => new Uint8Array(Uint32Array.from(fields).buffer), LAYOUT_BYTES) ?? 0;
  }

  revokeQueuing(): void {
    if (!this.gone) this.channel.nextEpoch();
  }

  behindDescriptor(descriptor: number): object | undefined {
    return this.descriptors.meaningOf(this.pid, descriptor);
  }

  service(name: Service): number {
    return this.services[SERVICES.indexOf(name)];
  }

  async callBack(functionAddress: number, args: number[]): Promise<number> {
    if (this.gone) throw this.gone;
    const server =
      this.idleServers.pop() ?? (await new Promise<Caller>((start, reject) => this.jobs.push({ start, reject })));
    const result = await server.callBack(functionAddress, args);
    this.addServer(server);
    return result;
  }

  /** The thread now waits for functions to call. */
  addServer(server: Caller): void {
    const job = this.jobs.shift();
    if (job) job.start(server);
    else this.idleServers.push(server);
  }

  /** Writes to the process's own stdio stream. */
  print(stream: keyof typeof STREAMS, bytes: Uint8Array): void {
    const offset = this.arena.allocate(bytes.length || 1);
    if (offset === undefined) {
      process[stream].write(bytes);
      return;
    }
    this.arena.bytes(offset, bytes.length).set(bytes);
    const write = (): Promise<number> => this.callBack(this.service("print"), [STREAMS[stream], offset, bytes.length]);
    const finish = (): void => {
      this.arena.free(offset, bytes.length || 1);
      if (this.printing === printing) this.printing = undefined;
    };
    const printing: Promise<void> = (this.printing?.then(write) ?? write()).then(finish, finish);
    this.printing = printing;
  }

  /** Returns the error with which all that waits on the process rejects. */
  abandon(): Error {
    this.gone = new Refusal("Deinitialized", "the process has ended");
    this.memory.ended = true;
    for (const { reject } of this.jobs.splice(0)) reject(this.gone);
    return this.gone;
  }

  private applyOrders(): void {
    for (let isAll = false; !isAll; ) {
      isAll = this.channel.flushOrders();
      if (this.gone || !this.updates?.tid || !this.updates.wake()) return;
    }
  }

  private constant(key: string, make: () => Uint8Array, limit: number): number | undefined {
    if (this.gone) return 0;
    const offset = this.constants.get(key) ?? this.channel.addConstant(make(), limit);
    if (offset === undefined) return undefined;
    this.constants.set(key, offset);
    return this.addresses.channel + offset;
  }
}
