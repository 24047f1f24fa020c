// The program's own memory, opened to kernels. The real runtime lets registrations overlap; those that do share one span
// here. Each also has a second view, at the device's address for it, unless the GPU is part of the processor.

import { byteCount, hex } from "../../base/text.ts";
import { PAGE_BYTES } from "../../exec/arena.ts";
import type { Call } from "../call.ts";
import { Refusal } from "../refusal.ts";
import { type Allocation, type BackedAllocation, isBacked, keepCall } from "./allocation.ts";
import { findFreeable, freeAfterDevice } from "./free.ts";
import type { OwnMemory } from "./host-view/own-memory.ts";
import type { Piece } from "./host-view/shared-pages.ts";
import type { Range } from "./range-index.ts";
import { sizeOf } from "./span.ts";

interface Registration extends Range {
  call: Call;
  flags: number;
  /** Where the GPUs see `low`. */
  deviceLow: number;
}

const registrations = new WeakMap<Allocation, Registration[]>();

/** The parts of a range that none of the others, which are in order, cover. */
function uncovered(range: Range, others: readonly Range[]): Range[] {
  const starts = [range.low, ...others.map(({ high }) => high)];
  return starts.map((low, at) => ({ low, high: others[at]?.low ?? range.high })).filter((part) => sizeOf(part) > 0);
}

/** Registrations that overlap, directly or through others. */
function clusters(all: readonly Registration[]): (Range & { members: Registration[] })[] {
  const found: { low: number; high: number; members: Registration[] }[] = [];
  for (const registration of all.toSorted((a, b) => a.low - b.low)) {
    const last = found.at(-1);
    if (last && registration.low < last.high) {
      last.high = Math.max(last.high, registration.high);
      last.members.push(registration);
    } else found.push({ low: registration.low, high: registration.high, members: [registration] });
  }
  return found;
}

/** Puts the spans of these registrations in the place of the old ones. */
function replaceSpans(call: Call, own: OwnMemory, old: Allocation[], all: Registration[], fresh: Piece[]): void {
  const { space } = call.thread.process;
  const pieces = [...fresh, ...old.filter(isBacked).flatMap(({ block }) => own.piecesOf(block))];
  const made = clusters(all).map((cluster) => ({ ...cluster, block: own.blockFor(cluster, pieces) }));
  for (const span of old) space.release(span);
  for (const { low, high, members, block } of made) {
    const expose = ({ call, flags }: Registration, at: number, range: Range): BackedAllocation => {
      const offset = (low % PAGE_BYTES) + range.low - low;
      const { context } = call.thread;
      return space.expose(call, block, { kind: "registered", context, low: at, bytes: sizeOf(range), offset, flags });
    };
    const span = expose(all.findLast((it) => members.includes(it)) as Registration, low, { low, high });
    span.wasTranslated = old.some((it) => it.wasTranslated);
    registrations.set(span, members);
    for (const member of members) if (member.deviceLow !== member.low) expose(member, member.deviceLow, member);
  }
}

export async function registerHostMemory(call: Call, low: number, bytes: number, flags: number): Promise<void> {
  const { process } = call.thread;
  const { space, machine } = process;
  if (!space.hostView || !space.isPageable(low, bytes)) {
    if (space.map.at(low)) throw new Refusal("HostMemoryAlreadyRegistered", "the memory is already HIP's");
    throw new Refusal("InvalidValue", `the process does not have ${byteCount(bytes)} of memory at ${hex(low)}`);
  }
  const { own, host } = space.hostView;
  const range = { low, high: low + bytes };
  const deviceLow = machine.model.integrated ? low : space.place(bytes + PAGE_BYTES) + (low % PAGE_BYTES);
  const overlapped = (): Allocation[] => space.map.memory.live.overlapping(range.low, range.high);
  host.serveUpdates();
  // Kernels may be writing to what is registered already, so that does not move.
  const pieces = await own.share(() => uncovered(range, overlapped()), call.thread.tid);
  const old = overlapped();
  const earlier = old.flatMap((span) => registrations.get(span) ?? []);
  const again = earlier.find((it) => it.low === low && it.high === range.high);
  const registration = { ...range, call: keepCall(call), flags, deviceLow: again?.deviceLow ?? deviceLow };
  if (!process.ended) replaceSpans(call, own, old, [...earlier.filter((it) => it.low !== low), registration], pieces);
}

export async function unregisterHostMemory(call: Call, pointer: number): Promise<void> {
  const { space, machine } = call.thread.process;
  const address = hostAddress(space.map.at(pointer), pointer);
  const registrationsAt = (): Registration[] => registrations.get(space.map.at(address) as Allocation) ?? [];
  if (registrationsAt().length > 1) await machine.scheduler.wait(call, call.thread.context.outstanding());
  const all = registrationsAt();
  const staying = all.filter(({ low }) => low !== address);
  const span = space.map.at(address);
  const own = space.hostView?.own;
  if (span && own && staying.length > 0 && staying.length < all.length) replaceSpans(call, own, [span], staying, []);
  else
    await freeAfterDevice(call, span && all.length > staying.length ? span : findFreeable(call, address, "registered"));
  await own?.shared.moveBack(call.thread.tid);
}

/** The program's address of a byte, which differs from the given one only in the device's view of registered memory. */
export function hostAddress(view: Allocation | undefined, address: number): number {
  const own = view?.context.process.space.hostView?.own;
  return own && view?.kind === "registered" && isBacked(view) ? address + own.shiftOf(view) : address;
}

/** The other way round. Of several registrations, the one that starts nearest is taken. */
export function deviceAddress(view: Allocation, address: number): number {
  view.wasTranslated = true;
  const holding = registrations.get(view)?.findLast(({ low, high }) => low <= address && address < high);
  return holding ? address + holding.deviceLow - holding.low : address;
}
