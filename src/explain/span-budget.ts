import type { LoggedCall, LoggedSpan, TracedProcess } from "./traced-process.ts";

export const MOST_LIVE_SPANS = 250_000;
const MOST_ENDED_SPANS = 50_000;

/** Bounds what replay remembers over all processes together, so that memory does not grow with the log. */
export class SpanBudget {
  overflowed = false;
  private live = 0;
  private ended = 0;
  private readonly history: { process: TracedProcess; span: LoggedSpan }[] = [];

  add({ map }: TracedProcess, span: LoggedSpan): void {
    if (!(span.high > span.low && Number.isSafeInteger(span.high))) return;
    const { live } = span.kind === "reservation" ? map.reservations : map.memory;
    const before = live.size;
    map.add(span);
    if (this.live >= MOST_LIVE_SPANS) {
      map.forget(span);
      this.overflowed = true;
    }
    this.live += live.size - before;
  }

  end(process: TracedProcess, span: LoggedSpan, cause: LoggedCall): void {
    const slot = this.ended++ % MOST_ENDED_SPANS;
    const oldest = this.history[slot];
    if (oldest) formerOf(oldest.process, oldest.span).remove(oldest.span);
    this.history[slot] = { process, span };
    this.live--;
    span.ended = cause;
    process.map.forget(span);
    formerOf(process, span).insert(span);
  }

  forget({ map }: TracedProcess, span: LoggedSpan): void {
    map.forget(span);
    this.live--;
  }

  drop(process: TracedProcess): void {
    const { memory, reservations } = process.map;
    for (const span of [...memory.live.values(), ...reservations.live.values()]) this.forget(process, span);
  }
}

function formerOf({ map }: TracedProcess, span: LoggedSpan) {
  return (span.kind === "reservation" ? map.reservations : map.memory).former;
}
