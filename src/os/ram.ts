// How much more memory this process's host, and the control groups that hold it, can give.
import { readFileSync } from "node:fs";
import { totalmem } from "node:os";
import { dirname } from "node:path";
import { readProc } from "./proc.ts";

export interface Room {
  /** What sets the limit, for a message. */
  owner: string;
  limit: number;
  left: number;
}

/** Usage is what cannot be dropped, so it leaves out the cache of files. */
const GROUP_VERSIONS = [
  { line: /^0::(.*)$/m, root: "/sys/fs/cgroup", limit: "memory.max", usage: ["anon", "shmem", "pagetables"] },
  {
    line: /^\d+:memory:(.*)$/m,
    root: "/sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: ["total_rss", "total_shmem"],
  },
];

const field = (text: string, name: string): number =>
  Number(new RegExp(`^${name}:? +(\\d+)`, "m").exec(text)?.[1] ?? 0);

function roomIn(folder: string, version: (typeof GROUP_VERSIONS)[number]): Room[] {
  try {
    const limit = Number(readFileSync(`${folder}/${version.limit}`, "utf8"));
    if (!(limit < totalmem())) return [];
    const statistics = readFileSync(`${folder}/memory.stat`, "utf8");
    const left = version.usage.reduce((rest, name) => rest - field(statistics, name), limit);
    return [{ owner: "the container or job", limit, left }];
  } catch {
    // A container sees only its own part of the tree, and the root has no limit.
    return [];
  }
}

/** One for the host, and one for each control group that has a limit. */
export function roomsForMemory(): Room[] {
  const [host, groups] = [readProc("meminfo"), readProc("self/cgroup")];
  const rooms = [{ owner: "the host", limit: totalmem(), left: 1024 * field(host, "MemAvailable") }];
  for (const version of GROUP_VERSIONS) {
    for (let path = version.line.exec(groups)?.[1]; path; path = path === "/" ? undefined : dirname(path)) {
      rooms.push(...roomIn(version.root + path, version));
    }
  }
  return rooms.map((room) => ({ ...room, left: room.left + 1024 * field(host, "SwapFree") }));
}
