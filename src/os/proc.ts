// What /proc tells of other processes. Every answer is empty once the process has gone, or where it is kept from us.
import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { orElse } from "../base/or-else.ts";

export const readProc = (path: string): string => orElse("", () => readFileSync(`/proc/${path}`, "utf8"));

export const linkInProc = (path: string): string => orElse("", () => readlinkSync(`/proc/${path}`));

export const namesInProc = (path: string): string[] => orElse([], () => readdirSync(`/proc/${path}`));

export const threadsOf = (pid: number): number[] => namesInProc(`${pid}/task`).map(Number);

/** These and all their descendants. */
export function familyOf(ancestors: Iterable<number>): Set<number> {
  const pids = new Set(ancestors);
  for (const pid of pids) {
    for (const tid of threadsOf(pid)) {
      for (const child of readProc(`${pid}/task/${tid}/children`).match(/\d+/g) ?? []) pids.add(Number(child));
    }
  }
  return pids;
}

/** Cheaper than listing them. */
export const threadCount = (pid: number): number => orElse(0, () => statSync(`/proc/${pid}/task`).nlink - 2);

/** A field of /proc/PID/stat, numbered as in proc(5). */
export function statField(pid: number, field: number): number | undefined {
  const stat = readProc(`${pid}/stat`);
  return stat ? Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[field - 3]) : undefined;
}

/** How often the thread has left its CPU, of its own accord and not. */
export const switchCounts = (pid: number, tid: number): string =>
  readProc(`${pid}/task/${tid}/status`)
    .match(/(?<=ctxt_switches:\s)\d+/g)
    ?.join() ?? "";

/** Whether its `ulimit -c` is not 0. */
export const mayDumpCore = (pid: number): boolean => /^Max core file size +[^0 ]/m.test(readProc(`${pid}/limits`));

/** Whether Linux may hold some of its pages for I/O, as for RDMA. It does not always count io_uring's fixed buffers. */
export const mayHavePinnedPages = (pid: number): boolean =>
  /^VmPin:\s*[1-9]/m.test(readProc(`${pid}/status`)) ||
  namesInProc(`${pid}/fd`).some((fd) => linkInProc(`${pid}/fd/${fd}`) === "anon_inode:[io_uring]");

export interface Mapping {
  low: number;
  high: number;
  /** Such as "rw-p". */
  permissions: string;
  offset: number;
  inode: number;
  /** Of its file; or a name such as "[stack]", or empty. */
  path: string;
}

/** In order of address. */
export function mappingsOf(pid: number): Mapping[] {
  const lines = readProc(`${pid}/maps`).matchAll(/^(\w+)-(\w+) (\S+) (\w+) \S+ (\d+) *(.*)$/gm);
  return [...lines].map(([, low, high, permissions, offset, inode, path]) => ({
    low: Number.parseInt(low, 16),
    high: Number.parseInt(high, 16),
    permissions,
    offset: Number.parseInt(offset, 16),
    inode: Number(inode),
    path,
  }));
}

export const mappedFiles = (pid: number): Mapping[] => mappingsOf(pid).filter(({ path }) => path.startsWith("/"));

export const mappingCount = (pid: number): number => readProc(`${pid}/maps`).split("\n").length - 1;

/** How many Linux allows a process. */
export const mostMappings = (): number => Number(readProc("sys/vm/max_map_count")) || 65_530;
