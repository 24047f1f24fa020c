// Where everything stands, as the sites of a finding.

import { plural } from "../../base/text.ts";
import type { Poll, Survey, WaveStanding } from "../../exec/survey/survey.ts";
import { callSite } from "../../machine/call.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import type { Site } from "../../report/finding.ts";

const MAX_PLACES = 32;

/** The waves that stand at one place in the same launch of a kernel, on whichever GPUs. It tells of the first. */
export interface Crowd extends WaveStanding {
  launch: RunningLaunch;
  launches: Set<RunningLaunch>;
  waves: number;
}

/** Those that poll global memory come first. */
export function crowdsOf(machine: Machine, surveys: readonly Survey[]): Crowd[] {
  const crowds = new Map<string, Crowd>();
  for (const survey of surveys) {
    const launch = machine.launches.withId(survey.launch) as RunningLaunch;
    for (const wave of survey.waves) {
      const key = `${launch.ordinal} ${launch.placeKey(wave.place)} ${wave.polls[0]?.value}`;
      const crowd = crowds.get(key) ?? { ...wave, launch, launches: new Set(), waves: 0 };
      crowd.waves++;
      crowd.launches.add(launch);
      crowds.set(key, crowd);
    }
  }
  const rank = ({ polls, atBarrier }: Crowd): number =>
    polls.some((poll: Poll) => poll.space === "global") ? 0 : atBarrier ? 2 : 1;
  return [...crowds.values()].sort((a, b) => rank(a) - rank(b) || a.launch.launch.id - b.launch.launch.id);
}

/** Names a process only if there are several. */
export function whose(process: Process): string {
  if (process.machine.processes.size < 2) return "";
  return process.rank === undefined ? ` of process ${process.pid}` : ` of rank ${process.rank}`;
}

export const operationName = ({ task, call }: Operation): string =>
  task instanceof LaunchTask ? task.kernel.shortName : call.name;

export function launchName({ operation, ordinal }: RunningLaunch): string {
  const { context, process } = operation.stream;
  return `launch ${ordinal} of ${operationName(operation)} on GPU ${context.ordinal}${whose(process)}`;
}

/** "GPU 0 of rank 0, GPU 1 of rank 1". */
function homesOf(launches: Iterable<RunningLaunch>): string {
  const streams = [...launches].map(({ operation }) => operation.stream);
  return [...new Set(streams.map(({ context, process }) => `GPU ${context.ordinal}${whose(process)}`))].join(", ");
}

export function crowdSites(crowds: readonly Crowd[], describe: (crowd: Crowd) => string): Site[] {
  const shown = crowds.slice(0, MAX_PLACES);
  return shown.flatMap((crowd, at) => {
    const { launch, launches, place, waves } = crowd;
    const elsewhere = launches.size > 1 ? `, on ${homesOf(launches)}` : "";
    const others = waves > 1 ? `; ${waves} waves stand here${elsewhere}` : "";
    const site = launch.siteAt(place, "wave", `${describe(crowd)}${others}`);
    const isLast = !shown.slice(at + 1).some((other) => other.launch === launch);
    return [
      { ...site, label: `launch ${launch.ordinal} on GPU ${launch.operation.stream.context.ordinal}` },
      ...(isLast ? [launch.launchSite()] : []),
    ];
  });
}

/** One for each place. */
export function blockedThreadSites({ processes }: Machine): Site[] {
  const places = new Map<string, { site: Site; threads: number }>();
  for (const process of processes.values()) {
    for (const { blocked, tid } of process.threads) {
      if (!blocked) continue;
      const site = callSite(
        blocked.call,
        "thread",
        "the host waits",
        `${blocked.call.name}, thread ${tid}${whose(process)}`,
      );
      const place = places.get(JSON.stringify(site.frames)) ?? { site, threads: 0 };
      place.threads++;
      places.set(JSON.stringify(site.frames), place);
    }
  }
  return [...places.values()].map(({ site, threads }) =>
    threads > 1 ? { ...site, detail: `${site.detail} and ${plural(threads - 1, "other thread")}` } : site,
  );
}

/** The waves of all running launches, grouped by place, and the host threads that wait for the machine. */
export function standingSites(machine: Machine): Site[] {
  const crowds = crowdsOf(machine, machine.engine.survey("look") ?? []);
  const describe = ({ atBarrier }: Crowd): string => (atBarrier ? "at a barrier" : "running");
  return [...crowdSites(crowds, describe), ...blockedThreadSites(machine)];
}
