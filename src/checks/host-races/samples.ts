// Shows stores to a copy's source that may not be protected, by what some of its pages held before.
import { rangeSet } from "../../base/byte-set.ts";
import { PAGE_BYTES } from "../../exec/arena.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import type { BackedAllocation } from "../../machine/memory/allocation.ts";
import { hostAddress } from "../../machine/memory/registered.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import type { Access } from "./uses.ts";
import type { Wanted } from "./wants.ts";
import type { Window } from "./window.ts";

const MOST_PIECES = 8;
const MOST_SOURCES = 8;

interface Sample {
  readonly copy: Operation;
  readonly view: BackedAllocation;
  readonly pieces: { readonly low: number; readonly bytes: Buffer }[];
}

export class Samples {
  /** By address, the oldest first. A source's newest copy stands for the others. */
  private readonly sources = new Map<number, Sample>();

  constructor(
    private readonly process: Process,
    private readonly window: Window,
  ) {}

  get isEmpty(): boolean {
    for (const [address, { copy }] of this.sources) if (!this.window.open.has(copy)) this.sources.delete(address);
    return this.sources.size === 0;
  }

  take(copy: Operation, source: Wanted): void {
    const { sources } = this;
    if ((sources.get(source.low)?.copy.id ?? 0) >= copy.id) return;
    const sample: Sample = { copy, view: source.view, pieces: [] };
    const step = alignUp(Math.ceil(sizeOf(source) / MOST_PIECES), PAGE_BYTES);
    for (let low = source.low; low < source.high; low += step) {
      const bytes = this.read(source.view, low, Math.min(PAGE_BYTES, source.high - low));
      if (bytes) sample.pieces.push({ low, bytes: Buffer.from(bytes) });
    }
    sources.delete(source.low);
    sources.set(source.low, sample);
    if (sources.size > MOST_SOURCES) sources.delete(sources.keys().next().value as number);
  }

  /** Something other than the host has changed this block, or any. */
  forget(block?: number): void {
    for (const [address, { view }] of this.sources)
      if (block === undefined || view.block.id === block) this.sources.delete(address);
  }

  /** An open copy whose source has changed, and a store that stands for what changed it. */
  findStore(): [Operation, Access] | undefined {
    if (this.isEmpty) return undefined;
    for (const { copy, view, pieces } of this.sources.values()) {
      for (const { low, bytes } of pieces) {
        const now = this.read(view, low, bytes.length);
        const changed = !now || bytes.equals(now) ? -1 : bytes.findIndex((byte, at) => byte !== now[at]);
        if (changed >= 0) return [copy, this.storeTo(view, low + changed, copy)];
      }
    }
    return undefined;
  }

  private storeTo(allocation: BackedAllocation, address: number, { call }: Operation): Access {
    return {
      call,
      hasNoPlace: true,
      allocation,
      address,
      write: true,
      block: allocation.block.id,
      bytes: rangeSet(allocation.offset + address - allocation.low, 1),
      newestOperation: this.process.machine.scheduler.lastSubmitted,
      value: 0,
      instruction: 0,
      watchLapses: 0,
      scan: 0,
      rehearse: undefined,
    };
  }

  private read(view: BackedAllocation, address: number, length: number): Uint8Array | undefined {
    const { space, machine } = this.process;
    if (space.current(address) !== view) return undefined;
    if (view.kind !== "registered")
      return machine.arena.bytes(view.block.offset + view.offset + address - view.low, length);
    const bytes = new Uint8Array(length);
    try {
      space.host?.memory.readInto(hostAddress(view, address), bytes);
      return bytes;
    } catch {
      return undefined;
    }
  }
}
