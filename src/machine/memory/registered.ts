// The program's own memory, opened to kernels. The bytes stay where they are, so that `fork` still works.
// The real runtime lets registrations overlap. Those that do share one span here.

import { byteCount, hex } from "../../base/text.ts";
import { PAGE_BYTES } from "../../exec/arena.ts";
import type { Call } from "../call.ts";
import { Refusal } from "../refusal.ts";
import { type Allocation, keepCall } from "./allocation.ts";
import { findFreeable, freeAfterDevice } from "./free.ts";
import type { HostView } from "./host-view/view.ts";
import type { Range } from "./range-index.ts";

interface Registration extends Range {
  call: Call;
  flags: number;
}

const registrations = new WeakMap<Allocation, Registration[]>();

function add(registration: Registration): void {
  const { call, flags } = registration;
  const { context, process } = call.thread;
  const { space } = process;
  const overlapped = space.map.memory.live.overlapping(registration.low, registration.high);
  const earlier = overlapped.flatMap((span) => registrations.get(span) ?? []);
  const low = Math.min(registration.low, overlapped[0]?.low ?? registration.low);
  const bytes = Math.max(registration.high, overlapped.at(-1)?.high ?? 0) - low;
  for (const span of overlapped) space.release(span);
  const block = (space.hostView as HostView).own.blockFor({ low, high: low + bytes }, []);
  const span = space.expose(call, block, { kind: "registered", context, low, bytes, offset: low % PAGE_BYTES, flags });
  registrations.set(span, [...earlier.filter((it) => it.low !== registration.low), registration]);
}

export function registerHostMemory(call: Call, low: number, bytes: number, flags: number): void {
  const { space } = call.thread.process;
  if (space.isPageable(low, bytes)) add({ low, high: low + bytes, call: keepCall(call), flags });
  else if (space.map.at(low)) throw new Refusal("HostMemoryAlreadyRegistered", "the memory is already HIP's");
  else throw new Refusal("InvalidValue", `the process does not have ${byteCount(bytes)} of memory at ${hex(low)}`);
}

export async function unregisterHostMemory(call: Call, address: number): Promise<void> {
  const { space, machine } = call.thread.process;
  const registrationsAt = (): Registration[] => registrations.get(space.map.at(address) as Allocation) ?? [];
  if (registrationsAt().length > 1) await machine.scheduler.wait(call, call.thread.context.outstanding());
  const all = registrationsAt();
  const staying = all.filter(({ low }) => low !== address);
  const span = space.map.at(address);
  if (!span || staying.length === 0 || staying.length === all.length) {
    return freeAfterDevice(call, span && all.length > staying.length ? span : findFreeable(call, address));
  }
  space.release(span);
  staying.forEach(add);
}
