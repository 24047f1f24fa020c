import { byteCount, hex, plural } from "../base/text.ts";
import { describePosition } from "../machine/memory/diagnose.ts";
import { sizeOf } from "../machine/memory/span.ts";
import { demangle } from "../os/demangle.ts";
import { shortName } from "../report/frames.ts";
import type { Dispatch } from "./events.ts";
import type { TracedProcess } from "./traced-process.ts";

/** Where a traced process had got to when its log ends, or when it faulted. */
export interface TraceSummary {
  file: string;
  pid?: number;
  calls: number;
  allocations: number;
  lastAllocation?: { call: string; address: string; bytes: number; line: number };
  /** With no status, the log does not show it return. */
  lastCall?: { name: string; arguments: string; status?: string; line: number };
  lastLaunch?: {
    kernel?: string;
    line: number;
    shape?: string;
    dispatch?: Dispatch;
    pointers: { argument: number; name?: string; address: string; allocation?: { address: string; bytes: number } }[];
  };
}

/** Its arguments are uninitialised variables. */
const GARBAGE = "__hipPopCallConfiguration";

export function summarise({
  file,
  pid,
  calls,
  allocations,
  lastAllocation: span,
  lastCall: call,
  launches,
}: TracedProcess): TraceSummary {
  const launch = launches.at(-1);
  return {
    file,
    pid,
    calls,
    allocations,
    lastAllocation: span && { call: span.made.name, address: hex(span.low), bytes: sizeOf(span), line: span.made.line },
    lastCall: call && {
      name: call.name,
      arguments: call.name === GARBAGE ? "" : call.args.trim(),
      status: call.status,
      line: call.line,
    },
    lastLaunch: launch && {
      kernel: launch.kernel,
      line: launch.at.line,
      shape: launch.shape,
      dispatch: launch.dispatch,
      pointers: launch.arguments.flatMap(({ index, name, pointer, object }) =>
        pointer === undefined
          ? []
          : {
              argument: index,
              name,
              address: hex(pointer),
              allocation: object && { address: hex(object.base), bytes: object.size },
            },
      ),
    },
  };
}

/** For a log with no fault, where the last steps are all that can be told. */
export function describeTrace({ file, pid, calls, lastAllocation, lastCall, lastLaunch }: TraceSummary): string[] {
  const lines = [
    `${file}: no GPU fault in a trace of ${plural(calls, "call")}${pid === undefined ? "" : ` by pid ${pid}`}`,
  ];
  if (lastAllocation) {
    const { line, call, bytes, address } = lastAllocation;
    lines.push(`last allocation, line ${line}: ${call}, ${byteCount(bytes)} at ${address}`);
  }
  if (lastLaunch) {
    const { line, kernel = "", shape, pointers } = lastLaunch;
    lines.push(`last kernel, line ${line}: ${[shortName(demangle(kernel)), shape].filter(Boolean).join(", ")}`);
    for (const { argument, address, allocation } of pointers.slice(0, 8)) {
      if (!allocation) continue;
      const low = Number(allocation.address);
      const span = { kind: "device", low, high: low + allocation.bytes, made: { name: "" } } as const;
      lines.push(
        `its argument ${argument}, ${address}, points ${describePosition(span, Number(address), 0)} at ${allocation.address}`,
      );
    }
  }
  if (lastCall) {
    const outcome = lastCall.status ? `returned ${lastCall.status}` : "the log shows no return";
    lines.push(`last call, line ${lastCall.line}: ${lastCall.name}(${lastCall.arguments}); ${outcome}`);
  }
  return lines;
}
