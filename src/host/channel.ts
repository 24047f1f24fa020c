// hipsan's end of the memory that it shares with one process. Nothing that the process wrote there is trusted.
import type { Arena } from "../exec/arena.ts";
import { alignUp } from "../exec/range-allocator.ts";
import { system } from "../os/system.ts";
import {
  CHANNEL_BYTES,
  CONSTANT_BYTES,
  CONSTANTS,
  Control,
  Counter,
  Field,
  MAX_ORDERS,
  MAX_THREADS,
  MESSAGE_BYTES,
  ORDER_BYTES,
  ORDERS,
  ProtocolError,
  REPLIES,
  REPLY_BYTES,
  Reply,
  RING,
  RING_BYTES,
} from "./protocol.ts";

export type OrderFields = [kind: number, detail: number, address: number, bytes: number, offset: number];

export class Channel {
  /** The whole channel, as 32-bit fields. */
  readonly halves: Uint32Array;
  readonly bytes: Uint8Array;
  private read = 0;
  private ordersWritten = 0;
  private constantsUsed = 0;
  private backlog: OrderFields[] = [];

  constructor(
    private readonly arena: Arena,
    readonly offset: number,
  ) {
    this.bytes = arena.bytes(offset, CHANNEL_BYTES);
    this.halves = new Uint32Array(this.bytes.buffer, offset, CHANNEL_BYTES / 4);
  }

  get hasMessage(): boolean {
    return Atomics.load(this.halves, Counter.ringWritten) !== this.read;
  }

  /** The process has lost its descriptors, and its next connection asks for new ones. */
  get isReconnecting(): boolean {
    return Atomics.load(this.halves, Counter.reconnecting) !== 0;
  }

  /** Hands over at most `limit` messages, each as the index of its first field. Returns how many. */
  receive(limit: number, take: (at: number) => void): number {
    const { halves } = this;
    let taken = 0;
    for (; taken < limit && this.hasMessage; taken++) {
      const start = this.read % RING_BYTES;
      const at = (RING + start) / 4;
      const size = halves[at + Field.size];
      const written = (Atomics.load(halves, Counter.ringWritten) - this.read) >>> 0;
      if (written > RING_BYTES || size === 0 || size % 8 !== 0 || size > Math.min(written, RING_BYTES - start)) {
        throw new ProtocolError(`a message of ${size} bytes`);
      }
      if ((halves[at + Field.call] & 0xffff) !== Control.padding) {
        if (MESSAGE_BYTES + halves[at + Field.payloadBytes] > size) throw new ProtocolError("a message cut short");
        if (halves[at + Field.thread] >= MAX_THREADS) throw new ProtocolError("a message from no thread");
        take(at);
      }
      this.read = (this.read + size) >>> 0;
      Atomics.store(halves, Counter.ringRead, this.read);
    }
    return taken;
  }

  /** While this is set, the process rings the doorbell after a message. */
  setAsleep(asleep: boolean): void {
    Atomics.store(this.halves, Counter.hostAsleep, Number(asleep));
  }

  get newestServiceTid(): number {
    return this.halves[Counter.newestServiceTid];
  }

  get epoch(): number {
    return this.halves[Counter.queueEpoch];
  }

  nextEpoch(): void {
    Atomics.add(this.halves, Counter.queueEpoch, 1);
  }

  /** Wakes a thread with a value to return, or a function to call. */
  reply(thread: number, state: number, value: number, first = 0, second = 0, third = 0): void {
    const offset = REPLIES + thread * REPLY_BYTES;
    const at = offset / 4;
    this.setWord(at + 2, value);
    this.setWord(at + 4, first);
    this.setWord(at + 6, second);
    this.setWord(at + 8, third);
    if (Atomics.exchange(this.halves, at, state) === Reply.awaitedAsleep) {
      system().wakeThread(this.arena.address + this.offset + offset);
    }
  }

  order(fields: OrderFields): void {
    this.backlog.push(fields);
  }

  /** Passes on the orders that fit. If some are left, the process must be woken to make room. */
  flushOrders(): boolean {
    if (this.backlog.length === 0) return true;
    const waiting = (this.ordersWritten - Atomics.load(this.halves, Counter.ordersApplied)) >>> 0;
    for (const [kind, detail, ...words] of this.backlog.splice(0, Math.max(0, MAX_ORDERS - waiting))) {
      const at = (ORDERS + (this.ordersWritten % MAX_ORDERS) * ORDER_BYTES) / 4;
      this.halves[at] = kind;
      this.halves[at + 1] = detail;
      for (const [index, word] of words.entries()) this.setWord(at + 2 + 2 * index, word);
      this.ordersWritten = (this.ordersWritten + 1) >>> 0;
    }
    Atomics.store(this.halves, Counter.ordersWritten, this.ordersWritten);
    return this.backlog.length === 0;
  }

  /** Returns the copy's offset in the channel, or nothing if it would end beyond `limit` bytes of constants. */
  addConstant(constant: Uint8Array, limit = CONSTANT_BYTES): number | undefined {
    if (this.constantsUsed + constant.length > limit) return undefined;
    const offset = CONSTANTS + this.constantsUsed;
    this.bytes.set(constant, offset);
    this.constantsUsed += alignUp(constant.length, 8);
    return offset;
  }

  private setWord(at: number, value: number): void {
    this.halves[at] = value;
    this.halves[at + 1] = Math.floor(value / 2 ** 32);
  }
}
