// Advice and prefetches. All devices here see one copy of managed memory, so these change only what is read back.
import { PAGE_BYTES } from "../../exec/arena.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import { type Allocation, isHostMemory } from "../../machine/memory/allocation.ts";
import { followAdvice, grainAt } from "../../machine/memory/grain.ts";
import { type Range, RangeIndex } from "../../machine/memory/range-index.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import { MARKER } from "../../machine/operation.ts";
import { Refusal } from "../../machine/refusal.ts";
import { hipMemLocation } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { contextAt } from "../devices.ts";
import { expect } from "../handles.ts";
import { streamOf } from "../streams.ts";
import { readArray, writeArray } from "../struct.ts";
import { ATTACH_FLAGS } from "./allocation.ts";
import { LOCATION_DEVICE } from "./layouts.ts";
import { INVALID_DEVICE, requireKnown } from "./pointers.ts";

const CPU_DEVICE = -1;
const RANGE_ATTRIBUTES = { readMostly: 1, preferred: 2, accessedBy: 3, prefetched: 4, coherency: 100 };
const COHERENCY = { fine: 0, coarse: 1, mixed: 2 };

type Property = "readMostly" | "preferred" | "prefetched" | "coarse" | `accessedBy ${number}`;

/** One property of pages. Those that have none are left out. */
class PageValues {
  private readonly runs = new RangeIndex<Range & { value: number }>();

  set({ low, high }: Range, value: number | undefined): void {
    for (const run of this.runs.overlapping(low, high)) {
      this.runs.remove(run);
      if (run.low < low) this.runs.insert({ ...run, high: low });
      if (run.high > high) this.runs.insert({ ...run, low: high });
    }
    if (value !== undefined) this.runs.insert({ low, high, value });
  }

  /** The different values in the range. */
  within({ low, high }: Range): Set<number | undefined> {
    const runs = this.runs.overlapping(low, high);
    const covered = runs.reduce((sum, run) => sum + Math.min(run.high, high) - Math.max(run.low, low), 0);
    return new Set([...runs.map(({ value }) => value), ...(covered < high - low ? [undefined] : [])]);
  }
}

/** By allocation, or for pageable memory by process. */
const properties = new WeakMap<object, Map<Property, PageValues>>();

class Pages implements Range {
  readonly low: number;
  readonly high: number;
  readonly allocation: Allocation | undefined;
  private readonly values: Map<Property, PageValues>;

  constructor({ process }: Call, address: number, bytes: number) {
    expect(address !== 0 && bytes > 0, "the range is null or empty");
    this.allocation = process.space.map.at(address);
    const fits = this.allocation ? address + bytes <= this.allocation.high : process.space.isPageable(address, bytes);
    expect(fits, "the range does not lie within one allocation");
    this.low = address - (address % PAGE_BYTES);
    this.high = alignUp(address + bytes, PAGE_BYTES);
    this.values = properties.get(this.allocation ?? process) ?? new Map();
    properties.set(this.allocation ?? process, this.values);
  }

  set(property: Property, value: number | undefined): void {
    const values = this.values.get(property) ?? new PageValues();
    this.values.set(property, values);
    values.set(this, value);
  }

  /** For any page of the same allocation. */
  has(property: Property, address: number): boolean {
    return (
      this.values
        .get(property)
        ?.within({ low: address, high: address + 1 })
        .has(1) ?? false
    );
  }

  distinct(property: Property): (number | undefined)[] {
    return [...(this.values.get(property)?.within(this) ?? [undefined])];
  }

  /** The value that all the pages have. */
  common(property: Property): number | undefined {
    const values = this.distinct(property);
    return values.length === 1 ? values[0] : undefined;
  }
}

const checkedDevice = (call: Call, device: number): number =>
  device === CPU_DEVICE ? device : contextAt(call, device).ordinal;

/** By the hipMemoryAdvise that sets it. The next number unsets it. */
const ADVICE: Record<number, (device: number) => [Property, number]> = {
  1: () => ["readMostly", 1],
  3: (device) => ["preferred", device],
  5: (device) => [`accessedBy ${device}`, 1],
  100: () => ["coarse", 1],
};

function advise(call: Call, address: number, bytes: number, advice: number, device: number): void {
  const meaning = (ADVICE[advice] ?? ADVICE[advice - 1])?.(device);
  if (meaning?.[0] !== "readMostly") checkedDevice(call, device);
  const pages = new Pages(call, address, bytes);
  expect(meaning, `${advice} is not a hipMemoryAdvise`);
  expect(!pages.allocation || isHostMemory(pages.allocation), "the memory is not managed");
  pages.set(meaning[0], advice in ADVICE ? meaning[1] : undefined);
  const { allocation } = pages;
  if (allocation?.block && meaning[0] === "coarse") {
    followAdvice(allocation.block, (offset) => pages.has("coarse", allocation.low + offset - allocation.offset));
  }
}

function prefetch(call: Call, address: number, bytes: number, device: number, streamHandle: number): void {
  const stream = streamOf(call, streamHandle);
  const pages = new Pages(call, address, bytes);
  checkedDevice(call, device);
  if (!pages.allocation && device !== CPU_DEVICE && !call.process.xnack) {
    throw new Refusal("NotSupported", "pageable memory can move to a GPU only with HSA_XNACK=1");
  }
  pages.set("prefetched", device);
  stream.enqueue(call, MARKER);
}

function coherencyOf(pages: Pages): number {
  const { allocation } = pages;
  if (allocation?.block && (allocation.kind === "pinned" || !isHostMemory(allocation))) {
    return (grainAt(allocation.block, 0) ?? "coarse") === "coarse" ? COHERENCY.coarse : COHERENCY.fine;
  }
  if (pages.distinct("coarse").length > 1) return COHERENCY.mixed;
  return pages.common("coarse") ? COHERENCY.coarse : COHERENCY.fine;
}

function writeRangeAttribute(call: Call, pages: Pages, attribute: number, out: number, bytes: number): void {
  expect(out !== 0 && bytes > 0, "there is no room for the value");
  if (attribute === RANGE_ATTRIBUTES.accessedBy) {
    expect(bytes % 4 === 0 && call.memory.isReadable(out, bytes), "the size is not that of an array of int");
    const devices = [...call.process.contexts.keys(), CPU_DEVICE].filter((it) => pages.common(`accessedBy ${it}`));
    writeArray(
      call.memory,
      out,
      "int",
      Array.from({ length: bytes / 4 }, (_, at) => devices[at] ?? INVALID_DEVICE),
    );
    return;
  }
  const value = {
    [RANGE_ATTRIBUTES.readMostly]: pages.common("readMostly") ?? 0,
    [RANGE_ATTRIBUTES.preferred]: pages.common("preferred") ?? INVALID_DEVICE,
    [RANGE_ATTRIBUTES.prefetched]: pages.common("prefetched") ?? INVALID_DEVICE,
    [RANGE_ATTRIBUTES.coherency]: coherencyOf(pages),
  }[attribute];
  expect(value !== undefined, `${attribute} is not a hipMemRangeAttribute`);
  expect(bytes === 4, "the value has 4 bytes");
  const isShared = pages.allocation
    ? pages.allocation.kind === "managed" || pages.allocation.kind === "registered"
    : call.process.xnack;
  expect(isShared || attribute === RANGE_ATTRIBUTES.coherency, "the memory is not managed");
  writeArray(call.memory, out, "int", [value]);
}

function deviceIn(encoded: Uint8Array): number {
  const { type, id } = hipMemLocation.decode(encoded);
  expect(type >= LOCATION_DEVICE, "the location has no type");
  return type === LOCATION_DEVICE ? id : CPU_DEVICE;
}

export const adviceCalls: CallTable = {
  hipMemAdvise: define("ptr size uint int", advise),
  hipMemAdvise_v2: define("ptr size uint bytes8", (call, address, bytes, advice, place) =>
    advise(call, address, bytes, advice, deviceIn(place)),
  ),
  hipMemPrefetchAsync: define("ptr size int stream", prefetch),
  hipMemPrefetchAsync_v2: define("ptr size bytes8 uint stream", (call, address, bytes, place, flags, stream) => {
    expect(flags === 0, "the flags must be 0");
    prefetch(call, address, bytes, deviceIn(place), stream);
  }),
  hipMemRangeGetAttribute: define("ptr size uint ptr size", (call, out, outBytes, attribute, address, bytes) =>
    writeRangeAttribute(call, new Pages(call, address, bytes), attribute, out, outBytes),
  ),
  hipMemRangeGetAttributes: define(
    "ptr ptr ptr size ptr size",
    (call, outs, sizes, attributes, count, address, bytes) => {
      expect(outs !== 0 && sizes !== 0 && attributes !== 0 && count > 0, "the list is null or empty");
      const pages = new Pages(call, address, bytes);
      expect(isHostMemory(requireKnown(call, address)), "the memory is not managed");
      const [targets, rooms] = [outs, sizes].map((list) => readArray(call.memory, list, "ptr", count));
      for (const [at, attribute] of readArray(call.memory, attributes, "uint", count).entries()) {
        writeRangeAttribute(call, pages, attribute, targets[at], rooms[at]);
      }
    },
  ),
  hipStreamAttachMemAsync: define("stream ptr size uint", (call, stream, address, bytes, flags) => {
    expect(address !== 0, "the pointer is null");
    streamOf(call, stream);
    expect(Object.values(ATTACH_FLAGS).includes(flags), `${flags} is not a flag of this call`);
    expect(flags !== ATTACH_FLAGS.single || stream !== 0, "memory cannot be attached to the null stream alone");
    if (call.process.xnack && bytes > 0 && !call.process.space.map.at(address)) return;
    const allocation = requireKnown(call, address);
    expect(!isHostMemory(allocation) || bytes === 0 || bytes === sizeOf(allocation), "only whole allocations attach");
  }),
};
