import { byteCount } from "../../base/text.ts";
import type { AddressMap } from "./address-map.ts";
import { nameSpan, SPAN_WORDS, type Span, sizeOf } from "./span.ts";

/**
 * - "inside": all the bytes are in live memory, so only permissions can be at fault.
 * - "outside": they cross or miss the bounds of the span that they are blamed on, which may itself have ended.
 * - "ended": they are in memory that is no more.
 * - "unmapped": they are in a reservation, where nothing has been mapped.
 * - "unassigned": they are in a block that the program's own allocator has handed out to nobody.
 */
export type Diagnosis<S> =
  | { type: "inside" | "outside" | "ended" | "unmapped" | "unassigned"; span: S }
  | { type: "null" | "unknown"; span?: undefined };

/** A null pointer plus an index. */
const NULL_REACH = 2 ** 28;

export function distance(span: Span, address: number): number {
  return address < span.low ? span.low - address : Math.max(0, address - span.high + 1);
}

export function nearest<S extends Span>(spans: readonly (S | undefined)[], address: number): S | undefined {
  let best: S | undefined;
  for (const span of spans) if (span && (!best || distance(span, address) < distance(best, address))) best = span;
  return best;
}

/** Places an access. One that hits nothing is blamed on the nearest span, if that is no further away than `reach`. */
export function diagnose<S extends Span>(
  map: AddressMap<S>,
  address: number,
  bytes: number,
  reach: number,
): Diagnosis<S> {
  const { live, former } = map.memory;
  const span = live.containing(address);
  if (span) return { type: address + bytes <= span.high ? "inside" : "outside", span };
  const ended = former.containing(address);
  if (ended) return { type: "ended", span: ended };
  const reservation = map.reservations.live.containing(address);
  if (reservation) return { type: "unmapped", span: reservation };
  const formerReservation = map.reservations.former.containing(address);
  if (formerReservation) return { type: "ended", span: formerReservation };
  if (address < NULL_REACH) return { type: "null" };
  const neighbour = nearest(
    [live, former].flatMap((index) => [index.below(address), index.above(address)]),
    address,
  );
  return neighbour && distance(neighbour, address) <= reach
    ? { type: "outside", span: neighbour }
    : { type: "unknown" };
}

/** "4 bytes past the end of a 4000-byte allocation": where bytes lie against a span. */
export function describePosition(span: Span, address: number | bigint, bytes: number): string {
  const name = nameSpan(span) + (span.ended ? ` that was ${SPAN_WORDS[span.kind].ended}` : "");
  const offset = BigInt.asIntN(64, BigInt(address) - BigInt(span.low));
  const beyond = offset - BigInt(sizeOf(span));
  if (offset < 0n) return `${byteCount(-offset)} before the start of ${name}`;
  if (beyond === 0n) return `just past the end of ${name}`;
  if (beyond > 0n) return `${byteCount(beyond)} past the end of ${name}`;
  const overhang = Number(beyond) + bytes;
  return `at offset ${offset} of ${name}${overhang > 0 ? `, ending ${byteCount(overhang)} past its end` : ""}`;
}
