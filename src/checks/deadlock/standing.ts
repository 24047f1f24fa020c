// Where everything stands, as the sites of a finding.
import type { Poll, Survey, WaveStanding } from "../../exec/survey/survey.ts";
import { callSite } from "../../machine/call.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import type { Site } from "../../report/finding.ts";
import { plural } from "../../report/wording.ts";

const MAX_PLACES = 32;

/** The waves of one launch that stand at one place. */
export interface Crowd extends WaveStanding {
  launch: RunningLaunch;
  waves: number;
}

/** Those that poll global memory come first. */
export function crowdsOf(machine: Machine, surveys: readonly Survey[]): Crowd[] {
  const crowds = new Map<string, Crowd>();
  for (const survey of surveys) {
    const launch = machine.launches.running.get(survey.launch) as RunningLaunch;
    for (const wave of survey.waves) {
      const key = `${survey.launch} ${wave.place.stack.join()}`;
      const crowd = crowds.get(key) ?? { ...wave, launch, waves: 0 };
      crowd.waves++;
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

export function crowdSites(crowds: readonly Crowd[], describe: (crowd: Crowd) => string): Site[] {
  const shown = crowds.slice(0, MAX_PLACES);
  return shown.flatMap((crowd, at) => {
    const { launch, place, waves } = crowd;
    const others = waves > 1 ? `, with ${plural(waves - 1, "more wave")}` : "";
    const site = launch.siteAt(place, "wave", `${describe(crowd)}${others}`);
    const isLast = !shown.slice(at + 1).some((other) => other.launch === launch);
    return [{ ...site, label: launchName(launch) }, ...(isLast ? [launch.launchSite()] : [])];
  });
}

export function blockedThreadSites({ processes }: Machine): Site[] {
  return [...processes.values()].flatMap((process) =>
    [...process.threads].flatMap(({ blocked, tid }) =>
      blocked
        ? [callSite(blocked.call, "thread", `host${whose(process)} waits`, `${blocked.call.name}, thread ${tid}`)]
        : [],
    ),
  );
}

/** The waves of all running launches, grouped by place, and the host threads that wait for the machine. */
export function standingSites(machine: Machine): Site[] {
  const crowds = crowdsOf(machine, machine.engine.survey("look") ?? []);
  const describe = ({ atBarrier }: Crowd): string => (atBarrier ? "at a barrier" : "running");
  return [...crowdSites(crowds, describe), ...blockedThreadSites(machine)];
}
