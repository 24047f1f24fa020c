import type { Call } from "../call.ts";
import { Refusal } from "../refusal.ts";
import { byteCount, hex, nameSpan } from "./span.ts";

/** Lets kernels reach some of the program's own memory. The bytes stay where they are, so that `fork` still works. */
export function registerHostMemory(call: Call, low: number, bytes: number, flags: number): void {
  const { context, process } = call.thread;
  const { space, machine } = process;
  const [taken] = space.map.memory.live.overlapping(low, low + bytes);
  if (taken?.low <= low || (taken && space.isPageable(low, bytes))) {
    throw new Refusal("HostMemoryAlreadyRegistered", `the range overlaps ${nameSpan(taken)}`);
  }
  if (!space.isPageable(low, bytes)) {
    throw new Refusal("InvalidValue", `the process does not have ${byteCount(bytes)} of memory at ${hex(low)}`);
  }
  space.expose(call, machine.memory.createRemote(), { kind: "registered", context, low, bytes, flags });
}
