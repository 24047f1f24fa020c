// The report of a run that has reached its time limit.
import { setTimeout as after } from "node:timers/promises";
import { launchName, standingSites } from "../checks/deadlock/standing.ts";
import type { HostStack } from "../machine/call.ts";
import type { Machine } from "../machine/machine.ts";
import { threadsOf } from "../os/proc.ts";
import type { Finding, Site } from "../report/finding.ts";
import type { Link } from "./link.ts";

/** For a process that is stopped, or has so many threads that ignore signals. */
const PATIENCE_MS = 400;

interface Sample {
  pid: number;
  tid: number;
  stack: HostStack | undefined;
}

/** Adds the threads that are not waiting for the machine, which cannot know where they are. */
async function sampleHostThreads(link: Link, samples: Sample[]): Promise<void> {
  const waiting = [...(link.process?.threads ?? [])].filter(({ blocked }) => blocked).map(({ tid }) => tid);
  for (const tid of threadsOf(link.pid)) {
    if (waiting.includes(tid) || link.isOwnThread(tid)) continue;
    samples.push({ pid: link.pid, tid, stack: await link.sampleThread(tid) });
  }
}

export const overtimeFinding = (seconds: number, sites: Site[]): Finding => ({
  kind: "time-limit",
  severity: "warning",
  message: `the program was still running after ${seconds} s, and was killed`,
  count: 1,
  sites,
  help: "if it was only slow, raise --time-limit or give it a smaller input.",
});

/** Where waves and host threads stand. The host is asked first, since source lines may take all the time there is. */
export async function whereAllStand(machine: Machine, links: Link[]): Promise<Site[]> {
  const samples: Sample[] = [];
  // Asking a process that ends meanwhile rejects.
  const asked = Promise.allSettled(links.map((link) => sampleHostThreads(link, samples)));
  await Promise.race([asked, after(PATIENCE_MS, undefined, { ref: false })]);
  return [
    ...standingSites(machine),
    ...samples.map(({ pid, tid, stack }) => ({
      role: "thread",
      label: "running on the host",
      detail: `thread ${tid} of process ${pid}${stack ? "" : ", which blocks signals"}`,
      frames: stack?.frames() ?? [],
    })),
  ];
}

/** The launches under way, cheaply: without frames. */
export const runningLaunches = ({ launches }: Machine): Site[] =>
  launches.running
    .values()
    .map((launch) => ({ role: "launch", label: "running", detail: launchName(launch), frames: [] }));
