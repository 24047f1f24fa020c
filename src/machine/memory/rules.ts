// The rules for freeing and mapping, as functions of an address map. None of them changes it.

import { byteCount, hex } from "../../base/text.ts";
import type { FindingKind, Severity } from "../../report/finding.ts";
import type { AddressMap } from "./address-map.ts";
import { nameSpan, SPAN_WORDS, type Span, type SpanKind, sizeOf } from "./span.ts";

/** How a call broke a rule. */
export interface Breach<S> {
  kind: FindingKind;
  /** "error" unless given. */
  severity?: Severity;
  message: string;
  help: string;
  /** Whose stories belong in the finding. */
  spans: S[];
}

/** The memory that a freeing call is meant for. */
export type Release = "device" | "host" | "registered" | "ipc";

/** What each really releases. The runtime is laxer than its documentation: hipFree takes pinned memory too. */
const RELEASED_BY: Record<Release, readonly SpanKind[]> = {
  device: ["device", "managed", "pool", "pinned"],
  host: ["pinned", "managed"],
  registered: ["registered"],
  ipc: ["ipc"],
};

export const alreadyEnded = <S extends Span>(call: string, span: S): Breach<S> => ({
  kind: "invalid-free",
  message: `${call} was given ${nameSpan(span)} that was already ${SPAN_WORDS[span.kind].ended}`,
  help: "release it once. If two pointers can name the same buffer, let only one of them own it.",
  spans: [span],
});

export function wrongCall<S extends Span>(call: string, span: S): Breach<S> {
  const { release } = SPAN_WORDS[span.kind];
  return {
    kind: "invalid-free",
    message: `${call} was given ${nameSpan(span)}, which is not for it to release`,
    help: release ? `release it with ${release}.` : "it lasts as long as its module, and needs no release.",
    spans: [span],
  };
}

/** For an address other than null. With no breach, `map.at(address)` is what it frees. */
export function checkFree<S extends Span>(
  map: AddressMap<S>,
  call: string,
  release: Release,
  address: number,
): Breach<S> | undefined {
  const span = map.at(address) ?? map.reservations.live.containing(address) ?? map.memory.former.containing(address);
  const breach = (message: string, help: string): Breach<S> => ({
    kind: "invalid-free",
    message: `${call} was given ${message}`,
    help,
    spans: span ? [span] : [],
  });
  if (!span) {
    return breach(
      `${hex(address)}, which HIP did not hand out`,
      "pass the pointer that the allocating call returned. Memory from malloc or new goes back through free or delete.",
    );
  }
  if (span.ended) return alreadyEnded(call, span);
  if (!RELEASED_BY[release].includes(span.kind)) return wrongCall(call, span);
  if (address === span.low) return undefined;
  return breach(
    `a pointer ${byteCount(address - span.low)} into ${nameSpan(span)}`,
    `keep the pointer that ${span.made.name} returned, and release that.`,
  );
}

const rangeText = (address: number, bytes: number): string => `${byteCount(bytes)} at ${hex(address)}`;

const invalidMapping = <S>(message: string, help: string, spans: (S | undefined)[]): Breach<S> => ({
  kind: "invalid-mapping",
  message,
  help,
  spans: spans.filter((span) => span !== undefined),
});

export function checkMap<S extends Span>(map: AddressMap<S>, address: number, bytes: number): Breach<S> | undefined {
  const [first] = map.memory.live.overlapping(address, address + bytes);
  if (first?.kind === "mapping") {
    return {
      kind: "double-map",
      message: `hipMemMap of ${rangeText(address, bytes)} overlaps a range that is already mapped`,
      help: "the runtime returns hipSuccess, keeps the first mapping and leaks the second handle. Map each range once, or call hipMemUnmap first.",
      spans: [first],
    };
  }
  const reservation = map.reservations.live.containing(address);
  if (reservation && address + bytes <= reservation.high) return undefined;
  const former = map.reservations.former.containing(address);
  const problem = reservation
    ? `ends ${byteCount(address + bytes - reservation.high)} past its reservation`
    : `lies in ${former ? "a reservation that was freed" : "no reservation"}`;
  return invalidMapping(
    `hipMemMap of ${rangeText(address, bytes)} ${problem}`,
    "the runtime returns hipSuccess and maps nothing. Map only inside a range from hipMemAddressReserve.",
    [reservation ?? former ?? first],
  );
}

/** hipMemUnmap and hipMemSetAccess take whole mappings with no gap between them. */
export function checkWholeMappings<S extends Span>(
  map: AddressMap<S>,
  call: string,
  address: number,
  bytes: number,
): Breach<S> | undefined {
  const subject = `${call} of ${rangeText(address, bytes)}`;
  for (let at = address; at < address + bytes; ) {
    const span = map.at(at);
    if (span?.kind !== "mapping") {
      const known = span ?? map.memory.former.containing(at);
      const state = span ? `not from hipMemMap` : known?.kind === "mapping" ? "already unmapped" : "not mapped";
      return invalidMapping(
        `${subject} covers ${hex(at)}, which is ${state}`,
        "pass a range that hipMemMap has mapped from end to end.",
        [known ?? map.reservations.live.containing(at)],
      );
    }
    if (span.low < address || span.high > address + bytes) {
      return invalidMapping(
        `${subject} covers only part of ${nameSpan(span)}`,
        "pass whole mappings, as they were given to hipMemMap. To handle parts apart, map them apart.",
        [span],
      );
    }
    at = span.high;
  }
  return undefined;
}

/** With no breach, `map.reservations.live.containing(address)` is what it frees. */
export function checkAddressFree<S extends Span>(
  map: AddressMap<S>,
  address: number,
  bytes: number,
): Breach<S> | undefined {
  const subject = `hipMemAddressFree of ${rangeText(address, bytes)}`;
  const reservation = map.reservations.live.containing(address);
  const exactly = "pass the address and the size of one hipMemAddressReserve, once.";
  if (!reservation) {
    const former = map.reservations.former.containing(address);
    const problem = former ? "a reservation that was already freed" : "no reservation";
    return invalidMapping(`${subject} names ${problem}`, exactly, [former ?? map.at(address)]);
  }
  if (reservation.low !== address || sizeOf(reservation) !== bytes) {
    return invalidMapping(`${subject} does not match ${nameSpan(reservation)}`, exactly, [reservation]);
  }
  const [mapping] = map.memory.live.overlapping(address, address + bytes);
  if (!mapping) return undefined;
  return invalidMapping(
    `${subject} gives back a range in which memory is still mapped`,
    "call hipMemUnmap on every mapping in the range first.",
    [mapping, reservation],
  );
}
