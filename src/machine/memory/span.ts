// What an address range is, and how findings speak of it. With address-map.ts, diagnose.ts and rules.ts this is the
// part of the memory model that needs no bytes, so that a logged trace can be replayed through it too.

import { byteCount, grouped, hex } from "../../base/text.ts";
import type { Site } from "../../report/finding.ts";
import type { Range } from "./range-index.ts";

export type SpanKind =
  | "device"
  | "pinned"
  | "managed"
  | "registered"
  | "pool"
  | "ipc"
  | "reservation"
  | "mapping"
  | "variable"
  | "runtime"
  | "part";

/** A call, in a run or in a log. */
export interface Cause {
  /** Such as "hipMalloc". */
  readonly name: string;
}

export interface Span<C extends Cause = Cause> extends Range {
  readonly kind: SpanKind;
  /** The number of the GPU that holds the memory, if one does and it is known. */
  readonly gpu?: number;
  /** Of a variable, or of what the runtime keeps there: "the kernel arguments". */
  readonly name?: string;
  readonly made: C;
  ended?: C;
}

/** Stands for the call that made or ended an array of a framework's pool, since the program made none. */
export const LENDER = "memory pool";

interface Words {
  noun: string;
  made: string;
  ended: string;
  /** The call that ends it. */
  release?: string;
}

export const SPAN_WORDS: Record<SpanKind, Words> = {
  device: { noun: "allocation", made: "allocated", ended: "freed", release: "hipFree" },
  pinned: { noun: "pinned allocation", made: "allocated", ended: "freed", release: "hipHostFree" },
  managed: { noun: "managed allocation", made: "allocated", ended: "freed", release: "hipFree" },
  registered: { noun: "registered range", made: "registered", ended: "unregistered", release: "hipHostUnregister" },
  pool: { noun: "pool allocation", made: "allocated", ended: "returned to its pool", release: "hipFreeAsync" },
  ipc: { noun: "IPC mapping", made: "opened", ended: "closed", release: "hipIpcCloseMemHandle" },
  reservation: { noun: "reservation", made: "reserved", ended: "freed", release: "hipMemAddressFree" },
  mapping: { noun: "mapping", made: "mapped", ended: "unmapped", release: "hipMemUnmap" },
  variable: { noun: "device variable", made: "loaded", ended: "unloaded" },
  part: { noun: "sub-allocation", made: "handed out", ended: "returned to its allocator", release: "hipsanMarkFreed" },
  runtime: { noun: "runtime memory", made: "set up", ended: "released" },
};

export const sizeOf = (range: Range): number => range.high - range.low;

/** "a 4000-byte allocation", "the 96-byte device variable table". */
export function nameSpan(span: Span): string {
  if (span.kind === "runtime" && span.name) return span.name;
  const size = grouped(sizeOf(span));
  const noun = `${size}-byte ${SPAN_WORDS[span.kind].noun}`;
  if (span.name) return `the ${noun} ${span.name}`;
  return `${/^(8|1[18](,|$))/.test(size) ? "an" : "a"} ${noun}`;
}

/** "offset 16 of a 4000-byte allocation", or the bare address if it lies in none. */
export const nameByte = (span: Span | undefined, address: number): string =>
  span ? `offset ${address - span.low} of ${nameSpan(span)}` : hex(address);

type SiteMaker<C> = (cause: C, role: string, label: string, detail: string) => Site;

/** The rows that tell where a span was made and, if it has been, ended. */
export function spanSites<C extends Cause>(span: Span<C>, siteOf: SiteMaker<C>): Site[] {
  const { made, ended } = SPAN_WORDS[span.kind];
  const label = span.gpu === undefined ? made : `${made} on GPU ${span.gpu}`;
  const detail = `${span.made.name}, ${byteCount(sizeOf(span))} at ${hex(span.low)}`;
  const sites = [siteOf(span.made, "allocation", label, detail)];
  if (span.ended) sites.push(siteOf(span.ended, "free", ended, span.ended.name));
  return sites;
}
