// The host's half of device malloc. The allocator is compiled into the kernel: it cuts small blocks from slabs, and
// asks the host for the slabs and for each large block.

import { hex } from "../../base/text.ts";
import { type Call, callSite } from "../call.ts";
import { allocationSites } from "../memory/allocation.ts";
import type { Context } from "../process.ts";
import { Refusal } from "../refusal.ts";

/** The allocator's own records, for which all zeros is a valid start. */
const STATE_BYTES = 128 * 1024;
const SLAB_BYTES = 2 * 2 ** 20;
const MALLOC = "malloc in a kernel";
const FREE = "free in a kernel";

export function createHeapState(call: Call, context: Context): number {
  const request = { kind: "runtime", context, bytes: STATE_BYTES, name: "the device heap's records" } as const;
  return context.process.space.allocate(call, request).low;
}

/** Gives 0 when memory has run out, as malloc does. `launch` is the call that launched the kernel. */
export function allocateForKernel(launch: Call, context: Context, bytes: number): number {
  const call = { name: MALLOC, thread: launch.thread, stack: launch.stack };
  const use = bytes === SLAB_BYTES ? ({ kind: "runtime", name: "the device heap" } as const) : undefined;
  try {
    return bytes > 0 ? context.process.space.allocate(call, { kind: "device", context, bytes, ...use }).low : 0;
  } catch (error) {
    if (error instanceof Refusal) return 0;
    throw error;
  }
}

export function freeForKernel(launch: Call, { process }: Context, address: number): void {
  const call = { name: FREE, thread: launch.thread, stack: launch.stack };
  const { live, former } = process.space.map.memory;
  const known = live.containing(address) ?? former.containing(address);
  if (known?.low === address && known.made.name === MALLOC && !known.ended) {
    process.space.release(known, call);
    return;
  }
  if (!process.machine.options.checks.has("memory")) return;
  const why = known?.ended ? "was already freed" : "no malloc in a kernel returned";
  process.machine.findings.add({
    kind: "invalid-free",
    place: launch.stack.id,
    process,
    describe: () => ({
      message: `a kernel freed ${hex(address)}, which ${why}`,
      sites: [callSite(call, "call"), ...(known ? allocationSites(known) : [])],
    }),
  });
}
