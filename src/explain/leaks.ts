import { byteCount, plural } from "../base/text.ts";
import { nameSpan, SPAN_WORDS, sizeOf, spanSites } from "../machine/memory/span.ts";
import type { Finding } from "../report/finding.ts";
import { type LoggedSpan, logSite, type TracedProcess } from "./traced-process.ts";

const MOST_LEAKS = 100;

/** What is still allocated where each trace ends. A log has no call sites, so allocations of one size count as one. */
export function leaksIn(processes: readonly TracedProcess[]): Finding[] {
  const groups = new Map<string, { span: LoggedSpan; count: number }>();
  for (const span of processes.flatMap(({ map, faulted }) => (faulted ? [] : map.memory.live.values()))) {
    if (span.inferred) continue;
    const group = groups.get(nameSpan(span)) ?? { span, count: 0 };
    group.count++;
    groups.set(nameSpan(span), group);
  }
  const bytesOf = ({ span, count }: { span: LoggedSpan; count: number }): number => sizeOf(span) * count;
  const largest = [...groups.values()].sort((a, b) => bytesOf(b) - bytesOf(a)).slice(0, MOST_LEAKS);
  return largest.map(({ span, count }) => ({
    kind: "leak",
    severity: "error",
    message: `the trace never frees ${byteCount(bytesOf({ span, count }))} in ${plural(count, "allocation")}`,
    count,
    sites: spanSites(span, logSite),
    notes: ["certainty: certain if the log runs to the program's end."],
    help: `release it with ${SPAN_WORDS[span.kind].release}.`,
  }));
}
