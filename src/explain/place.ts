// Places a faulting page among the memory that a trace shows. The hardware reports the page, never the byte.

import { byteCount, hex } from "../base/text.ts";
import type { AddressMap } from "../machine/memory/address-map.ts";
import { describePosition } from "../machine/memory/diagnose.ts";
import { nameSpan, SPAN_WORDS, sizeOf } from "../machine/memory/span.ts";
import type { FaultFacts, KernelArgument } from "./events.ts";
import { PAGE } from "./grammar/text.ts";
import { type Launch, type LoggedSpan, RUNTIME_KERNELS, type TracedProcess } from "./traced-process.ts";
import type { Verdict } from "./verdict.ts";

const WRAP = 2 ** 32;
const ELEMENT_SIZES = [1, 2, 4, 8, 16];
/** The runtime carves small allocations from blocks of this size, so an overrun often faults only at the block's end. */
const BLOCK = 2 ** 21;
/** How far a kernel's index is followed from the argument that it was added to. */
const ARGUMENT_REACH = 2 ** 28;
const BOUNDS_HELP = "check the kernel's bounds test, its strides, and the size that was allocated.";

interface Pointer {
  launch: Launch;
  argument: KernelArgument;
  address: number;
  span?: LoggedSpan;
}

/** The evidence for one fault. */
interface Scene {
  page: number;
  facts: FaultFacts;
  map: AddressMap<LoggedSpan>;
  process?: TracedProcess;
  /** The pointer arguments of the launches that may have been running, latest first. */
  pointers: Pointer[];
}

/** Latest first. If all were waited for, the fault's line was slow to come, and the last one stands in. */
export function suspectsIn({ launches }: TracedProcess, kernel?: string): Launch[] {
  const named = launches.filter((launch) => launch.kernel === kernel);
  const pool = named.length > 0 ? named : launches;
  const running = pool.filter((launch) => !launch.finished);
  return running.length > 0 ? running.reverse() : pool.slice(-1);
}

export function place(facts: FaultFacts, map: AddressMap<LoggedSpan>, process?: TracedProcess): Verdict | undefined {
  if (facts.address === undefined) return undefined;
  const page = Math.floor(Number(facts.address) / PAGE) * PAGE;
  const spanAt = (address: number) => map.at(address) ?? map.memory.former.containing(address);
  const pointers = (process ? suspectsIn(process, facts.kernel) : []).flatMap((launch) =>
    launch.arguments.flatMap((argument) => {
      const address = argument.pointer;
      return address ? [{ launch, argument, address, span: spanAt(address) }] : [];
    }),
  );
  const scene = { page, facts, map, process, pointers };
  for (const theory of [
    inLiveMemory,
    inFreedMemory,
    inHostMemory,
    nextToMemory,
    wrappedOffset,
    farFromArgument,
    inReservation,
  ]) {
    const verdict = theory(scene);
    if (verdict) return { ...verdict, span: verdict.span && asAtFault(verdict.span) };
  }
  return undefined;
}

const wasLive = (span: LoggedSpan): boolean => !span.ended || span.ended.late === true;
const asAtFault = (span: LoggedSpan): LoggedSpan => ({ ...span, ended: wasLive(span) ? undefined : span.ended });
const pointerTo = ({ pointers }: Scene, span: LoggedSpan) => pointers.find((pointer) => pointer.span === span);

function nameArgument({ argument, address }: Pointer): string {
  return `argument ${argument.index}${argument.name ? ` (${argument.name})` : ""}, ${hex(address)}`;
}

function passedNote(pointer: Pointer | undefined): string[] {
  return pointer ? [`the kernel was given a pointer into it: ${nameArgument(pointer)}.`] : [];
}

/** Those that a kernel was given come first. */
function spansOnPage(scene: Scene): LoggedSpan[] {
  const { live, former } = scene.map.memory;
  const spans = [live, former].flatMap((index) => index.overlapping(scene.page, scene.page + PAGE));
  return [...spans.filter((span) => pointerTo(scene, span)), ...spans.filter((span) => !pointerTo(scene, span))];
}

function inLiveMemory(scene: Scene): Verdict | undefined {
  const span = spansOnPage(scene).find(wasLive);
  if (!span) return undefined;
  const { page, facts, process } = scene;
  const pointer = pointerTo(scene, span);
  const launch = pointer?.launch ?? (process && suspectsIn(process, facts.kernel)[0]);
  const found = { span, launch: pointer?.launch, notes: passedNote(pointer) };
  const name = nameSpan(span);
  const device = facts.device ?? launch?.device;
  if (span.gpu !== undefined && device !== undefined && device !== span.gpu && !process?.shared.has(span.gpu)) {
    const assumed = span.gpuAssumed || (facts.device === undefined && launch?.deviceAssumed);
    if (assumed) found.notes.push("GPU 0 is assumed where the log shows no hipSetDevice.");
    return {
      ...found,
      kind: "wrong-device",
      certainty: assumed || process?.interleaved ? "possible" : "probable",
      what: `in ${name} that belongs to GPU ${span.gpu}, while running on GPU ${device}`,
      help: `the trace shows no peer access to GPU ${span.gpu}. Allocate with the right device current, or call hipDeviceEnablePeerAccess.`,
    };
  }
  if (span.gpu !== undefined && facts.device === undefined && span.gpu >= (facts.node ?? Number.POSITIVE_INFINITY)) {
    found.notes.push(
      `node 0 is a CPU, so node-${facts.node} is not GPU ${span.gpu} unless HIP_VISIBLE_DEVICES reorders them.`,
    );
    return {
      ...found,
      kind: "wrong-device",
      certainty: "possible",
      what: `in ${name} that belongs to GPU ${span.gpu}`,
      help: "each thread starts on GPU 0: check that the launching thread calls hipSetDevice.",
    };
  }
  if (span.kind === "mapping") {
    if (span.granted) found.notes.push("the trace does not show which devices hipMemSetAccess named, or for what.");
    return {
      ...found,
      kind: "no-access",
      certainty: span.granted ? "possible" : "probable",
      what: span.granted
        ? `in ${name} that may not be open to this GPU`
        : `in ${name} on which hipMemSetAccess was never called`,
      help: "call hipMemSetAccess for every device that uses the mapping, its owner included.",
    };
  }
  if (span.high < page + PAGE) {
    found.notes.push(
      "a GPU maps whole pages, so if this log is from real hardware, suspect that the page was not mapped for this GPU.",
    );
    return {
      ...found,
      kind: "out-of-bounds",
      certainty: "possible",
      what: `which holds the end of ${name} and the ${byteCount(page + PAGE - span.high)} after it`,
      help: BOUNDS_HELP,
    };
  }
  return {
    ...found,
    kind: "invalid-address",
    certainty: "unknown",
    what: `${describePosition(asAtFault(span), Math.max(page, span.low), 0)} that the trace shows as live`,
    help: "the memory may be another GPU's, or freed in lines that the log lacks, or the driver failed to map it.",
  };
}

function inFreedMemory(scene: Scene): Verdict | undefined {
  const [span] = spansOnPage(scene);
  if (!span?.ended) return undefined;
  const pointer = pointerTo(scene, span);
  const overrun = pointer ? undefined : nextToMemory(scene);
  const { ended } = SPAN_WORDS[span.kind];
  if (overrun?.launch && overrun.certainty === "probable") {
    const other = `the page was once part of ${nameSpan(span)}, ${ended} at line ${span.ended.line}: a stale pointer would fit too.`;
    return { ...overrun, certainty: "possible", notes: [...(overrun.notes ?? []), other] };
  }
  const launch = pointer?.launch ?? scene.process?.launches.at(-1);
  const whileRunning = launch !== undefined && launch.at.line < span.ended.line;
  const notes = passedNote(pointer);
  if (whileRunning)
    notes.push(`it was ${ended} after the launch, so only a kernel that was still running could have met it.`);
  return {
    kind: "use-after-free",
    certainty: whileRunning ? "possible" : "probable",
    what: describePosition(span, Math.max(scene.page, span.low), 0),
    help: "release the memory only after the last kernel that uses it has finished.",
    span,
    launch: pointer?.launch,
    notes,
  };
}

function inHostMemory({ page, pointers, process }: Scene): Verdict | undefined {
  const buffer = process?.hostBuffers.findLast(({ low, high }) => low < page + PAGE && page < high);
  const pointer = pointers.find(
    ({ launch, argument, address, span }) =>
      // The runtime gives its own kernels bare addresses.
      !launch.kernel?.startsWith(RUNTIME_KERNELS) &&
      !argument.object &&
      !span &&
      address < page + PAGE &&
      page < address + BLOCK,
  );
  if (!buffer && !pointer) return undefined;
  const notes = pointer ? [`the runtime did not know ${nameArgument(pointer)}.`] : [];
  if (buffer) notes.push(`${buffer.call.name} used it as a host buffer at line ${buffer.call.line}.`);
  return {
    kind: "invalid-address",
    certainty: "probable",
    what: buffer ? "which is pageable host memory" : "which HIP did not allocate, such as pageable host memory",
    help: "a kernel can reach host memory only if it is pinned, registered or managed, or with HSA_XNACK=1.",
    launch: pointer?.launch,
    notes,
  };
}

/** The bytes between a page and a span, none if they touch. */
const gapTo = (span: LoggedSpan, page: number): number => Math.max(0, page - span.high, span.low - page - PAGE);

function outOfBounds(scene: Scene, span: LoggedSpan, certainty: Verdict["certainty"], notes: string[] = []): Verdict {
  const pointer = pointerTo(scene, span);
  const name = nameSpan(span);
  const touches = span.low === scene.page + PAGE;
  return {
    kind: "out-of-bounds",
    certainty,
    what: touches ? `just before the start of ${name}` : describePosition(asAtFault(span), scene.page, 0),
    help: span.low > scene.page ? "look for a negative index, or a pointer that was moved back too far." : BOUNDS_HELP,
    span,
    launch: pointer?.launch,
    notes: [...passedNote(pointer), ...notes],
  };
}

function nextToMemory(scene: Scene): Verdict | undefined {
  const { page, map, pointers } = scene;
  const { live, former } = map.memory;
  const neighbours = [live, former].flatMap((index) => [index.below(page), index.above(page)]);
  const near = [...new Set([...pointers.map((pointer) => pointer.span), ...neighbours])]
    .filter((span) => span !== undefined)
    .filter((span) => (wasLive(span) || pointerTo(scene, span)) && gapTo(span, page) <= BLOCK)
    .filter((span) => span.high <= page || span.low >= page + PAGE);
  // A kernel's own argument beats a stranger, the nearer beats the farther, and overruns are commoner than underruns.
  const rank = (span: LoggedSpan) =>
    (pointerTo(scene, span) ? 0 : 2 * BLOCK) + gapTo(span, page) + Number(span.low > page) / 2;
  const [span, other] = near.sort((a, b) => rank(a) - rank(b));
  if (!span) return undefined;
  const gap = gapTo(span, page);
  const blockEnd = page % BLOCK === 0 && span.high <= page;
  const notes =
    blockEnd && gap >= PAGE
      ? ["small allocations share 2 MiB blocks, so an overrun faults only where the block ends."]
      : [];
  if (other) notes.push(`the page also lies ${describePosition(asAtFault(other), page, 0)} at ${hex(other.low)}.`);
  const passed = pointerTo(scene, span) !== undefined;
  const rival = other && gapTo(other, page) <= gap && (pointerTo(scene, other) !== undefined) === passed;
  return outOfBounds(scene, span, !rival && (gap < PAGE || passed) ? "probable" : "possible", notes);
}

/** Which 32-bit slip takes an address in the span to the page, if any does. */
function slipOf(span: LoggedSpan, page: number, pointer: number): string | undefined {
  const holds = (address: number) => span.low < address + PAGE && address < span.high;
  const highHalves = [span.low, span.high].map((address) => Math.floor(address / WRAP) * WRAP);
  const signExtended = page % 2 ** 48 >= 2 ** 48 - 2 ** 31;
  if (
    (page < WRAP || signExtended) &&
    page >= BLOCK &&
    sizeOf(span) < WRAP / 4 &&
    highHalves.some((high) => holds(high + (page % WRAP)))
  ) {
    return "a pointer into it was cut to 32 bits";
  }
  for (const size of ELEMENT_SIZES) {
    const unit = size === 1 ? "byte offset" : `index of ${size}-byte elements`;
    const meant = page + size * WRAP;
    if (holds(meant) && meant + PAGE - pointer > (size * WRAP) / 2) return `a signed 32-bit ${unit} overflowed`;
    const below = pointer + size * WRAP - page;
    if (below > 0 && below <= BLOCK) return `a negative ${unit} wrapped as an unsigned 32-bit number`;
  }
  return holds(page + WRAP) || holds(page - WRAP)
    ? "an address in it is off by exactly 4 GiB, as after a lost carry at 32 bits"
    : undefined;
}

function wrappedOffset(scene: Scene): Verdict | undefined {
  const { page, pointers, map } = scene;
  // Without arguments to go by, only an overflow is distinct enough: it needs a buffer of over 2 GiB.
  const large = ELEMENT_SIZES.map((size) => map.at(page + size * WRAP)).filter(
    (span) => span && sizeOf(span) > WRAP / 2,
  );
  const candidates = [...pointers, ...large.map((span) => ({ span, address: span?.low ?? 0 }))];
  for (const { span, address } of candidates) {
    const slip = span && slipOf(span, page, address);
    if (!span || !slip) continue;
    const pointer = pointerTo(scene, span);
    return {
      kind: "out-of-bounds",
      certainty: pointer ? "probable" : "possible",
      what: `which is where an access to ${nameSpan(span)} lands if ${slip}`,
      help: "compute offsets and keep pointers in 64 bits: size_t or int64_t, cast before multiplying.",
      span,
      launch: pointer?.launch,
      notes: passedNote(pointer),
    };
  }
  return undefined;
}

function farFromArgument(scene: Scene): Verdict | undefined {
  const { page, pointers } = scene;
  const [span] = pointers
    .map((pointer) => pointer.span)
    .filter((each) => each !== undefined)
    .filter((each) => gapTo(each, page) <= Math.max(ARGUMENT_REACH, sizeOf(each)))
    .sort((a, b) => gapTo(a, page) - gapTo(b, page));
  return span && outOfBounds(scene, span, "possible", ["it is only the nearest of the kernel's buffers."]);
}

function inReservation({ page, map }: Scene): Verdict | undefined {
  const span = map.reservations.live.containing(page);
  return (
    span && {
      kind: "invalid-address",
      certainty: "probable",
      what: `${describePosition(span, page, 0)}, where nothing is mapped`,
      help: "map physical memory over all of the range that kernels use.",
      span,
    }
  );
}
