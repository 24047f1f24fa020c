// How each release of the real runtime spells the lines of AMD_LOG_LEVEL=3.

import { hex } from "../../base/text.ts";
import type { LaunchTask } from "../../machine/launch-task.ts";
import type { Range } from "../../machine/memory/range-index.ts";
import { wordAt } from "../arguments.ts";
import type { Call } from "../call.ts";
import type { Entry } from "../dispatch.ts";
import { compareVersions, type Release } from "../releases.ts";

const COPY_KINDS = ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default"];
const TAKES_COPY_KIND = /^hipMemcpy(?:2D|ToSymbol|FromSymbol|WithStream)?(?:Async)?$/;
const SOURCE_FILES: [calls: RegExp, file: string][] = [
  [/MemPool|Pool|MallocAsync|FreeAsync/, "hip_mempool.cpp"],
  [/^hipMem(?:Address|Create|Map|Unmap|Release|[GS]etAccess|Retain|Export|Import|GetAlloc)/, "hip_vm.cpp"],
  [/Graph|Capture/, "hip_graph.cpp"],
  [/Launch|Module|Func/, "hip_module.cpp"],
  [/Peer/, "hip_peer.cpp"],
  [/^hipStream/, "hip_stream.cpp"],
  [/^hipEvent/, "hip_event.cpp"],
  [/Mem|[Aa]lloc|Free|Host|Pointer/, "hip_memory.cpp"],
  [/Error/, "hip_error.cpp"],
];

const since = ({ name }: Release, version: string): boolean => compareVersions(name, version) >= 0;

export const sourceFileOf = (call: string): string =>
  SOURCE_FILES.find(([calls]) => calls.test(call))?.[1] ?? "hip_device_runtime.cpp";

export interface Speaker {
  release: Release;
  /** AMD_LOG_LEVEL. */
  level: number;
  pid: number;
  tid: number;
}

function identityOf({ release, level, pid, tid }: Speaker): string {
  const padded = String(pid).padEnd(5);
  if (!since(release, "5.7")) return `${padded}: [tid:${hex(tid)}]`;
  if (!since(release, "6.3")) return `[pid:${padded} tid:${hex(tid)}]`;
  return level >= 4 ? `[pid:${pid} tid: ${hex(tid)}]` : "";
}

/** The runtime's source line, which hipsan has none of, is 0. */
export function traceLine(speaker: Speaker, level: number, file: string, message: string): string {
  const microseconds = String(process.hrtime.bigint() / 1000n).padStart(10, "0");
  return `:${level}:${file.padEnd(25)}:0   : ${microseconds} us: ${identityOf(speaker)} ${message}\n`;
}

export const streamText = (handle: number): string => `stream:${handle === 0 ? "<null>" : hex(handle)}`;

/** It must not throw, so it reads nothing from the program's memory. */
export function callMessage(call: Call, { name, parameters }: Entry, halves: Uint32Array, at: number): string {
  const kindAt = TAKES_COPY_KIND.test(name) ? parameters.findLastIndex(({ type }) => type.endsWith("int")) : -1;
  const texts = parameters.map(({ type, word, read }, position) => {
    const value = wordAt(halves, at + 2 * word);
    if (type === "stream") return streamText(value);
    if (/^(?:&|ptr|string|bytes)/.test(type)) return value === 0 ? "char array:<null>" : hex(value);
    const plain = read(halves, at + 2 * word, call);
    const kind = position === kindAt ? COPY_KINDS[Number(plain)] : undefined;
    if (kind) return `hipMemcpy${kind}`;
    return type === "dim3" ? `{${plain}}` : String(type === "bool" ? Number(plain) : plain);
  });
  return `\x1b[32m ${name}${call.perThread ? "_spt" : ""} ( ${texts.join(", ")} ) \x1b[0m`;
}

/** `objectAt` gives the allocation that a pointer lies in. */
export function argumentMessages(
  { kernel, argumentBytes }: LaunchTask,
  release: Release,
  objectAt: (address: number) => Range | undefined,
): string[] {
  const modern = since(release, "7.0");
  return kernel.explicitArguments.flatMap(({ kind, offset, size }, index) => {
    const word = Buffer.alloc(8);
    word.set(argumentBytes.subarray(offset, offset + Math.min(size, 8)));
    const value = word.readBigUInt64LE();
    const lead = `Arg${index}:   = `;
    if (kind !== "global_buffer") {
      if (modern) return `${lead}val:${hex(value)} (size:${hex(size)})`;
      return `${lead}val:${size === 4 || size === 8 ? BigInt.asIntN(8 * size, value) : ""}`;
    }
    const object = objectAt(Number(value));
    if (object) return `${lead}ptr:${hex(value)} obj:[${hex(object.low)}-${hex(object.high)}]`;
    return modern ? `${lead}ptr:${value === 0n ? "(nil)" : hex(value)} ` : [];
  });
}
