import { RangeIndex } from "./range-index.ts";
import type { Span } from "./span.ts";

/** How many ended spans a layer remembers. */
const REMEMBERED_SPANS = 32_768;

/** Spans that cannot overlap, and the most recently ended ones whose addresses have not been used again. */
class Layer<S extends Span> {
  readonly live = new RangeIndex<S>();
  readonly former = new RangeIndex<S>();
  private readonly history: S[] = [];
  private endedCount = 0;

  /** Whatever it overlaps is forgotten, which only happens to a live span when a log lacks its end. */
  add(span: S): void {
    for (const index of [this.live, this.former]) {
      for (const old of index.overlapping(span.low, span.high)) index.remove(old);
    }
    this.live.insert(span);
  }

  remember(span: S): void {
    const slot = this.endedCount++ % REMEMBERED_SPANS;
    if (this.history[slot]) this.former.remove(this.history[slot]);
    this.history[slot] = span;
    this.former.insert(span);
  }
}

/** What lies where in one process. Callers choose the addresses; no span may be empty. */
export class AddressMap<S extends Span> {
  /** Everything that has bytes behind it. */
  readonly memory = new Layer<S>();
  /** These lie under mappings. */
  readonly reservations = new Layer<S>();

  add(span: S): void {
    this.layerOf(span).add(span);
  }

  end(span: S, cause: S["made"]): void {
    span.ended = cause;
    this.forget(span);
    this.layerOf(span).remember(span);
  }

  /** Removes a live span without a trace. */
  forget(span: S): void {
    this.layerOf(span).live.remove(span);
  }

  /** The live memory at an address. */
  at(address: number): S | undefined {
    return this.memory.live.containing(address);
  }

  private layerOf(span: S): Layer<S> {
    return span.kind === "reservation" ? this.reservations : this.memory;
  }
}
