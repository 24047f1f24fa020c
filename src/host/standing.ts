// The report of a run that has reached its time limit.
import { setTimeout as after } from "node:timers/promises";
import { standingSites } from "../checks/deadlock/standing.ts";
import { threadsOf } from "../machine/host-activity.ts";
import type { Machine } from "../machine/machine.ts";
import type { Finding, Site } from "../report/finding.ts";
import type { Link } from "./link.ts";

/** For a process that is stopped, or has so many threads that ignore signals. */
const PATIENCE_MS = 3000;

/** Adds the threads that are not waiting for the machine, which cannot know where they are. */
async function addHostThreads(link: Link, sites: Site[]): Promise<void> {
  const waiting = [...(link.process?.threads ?? [])].filter(({ blocked }) => blocked).map(({ tid }) => tid);
  for (const tid of threadsOf(link.pid)) {
    if (waiting.includes(tid) || link.isOwnThread(tid)) continue;
    const stack = await link.sampleThread(tid);
    const detail = `thread ${tid} of process ${link.pid}${stack ? "" : ", which blocks signals"}`;
    sites.push({ role: "thread", label: "running on the host", detail, frames: stack?.frames() ?? [] });
  }
}

export async function timeLimitFinding(machine: Machine, links: Link[], seconds: number): Promise<Finding> {
  const sites = standingSites(machine);
  // Asking a process that ends meanwhile rejects.
  const asked = Promise.allSettled(links.map((link) => addHostThreads(link, sites)));
  await Promise.race([asked, after(PATIENCE_MS, undefined, { ref: false })]);
  return {
    kind: "time-limit",
    severity: "warning",
    message: `the program was still running after ${seconds} s, and was killed`,
    count: 1,
    sites: [...sites],
    help: "if it was only slow, raise --time-limit or give it a smaller input.",
  };
}
