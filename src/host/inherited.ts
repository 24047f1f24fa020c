// Node closes low descriptors on exec, although `3<file`, or an MPI launcher's socket, was meant for the program.
import { constants, lstatSync, readdirSync, readlinkSync } from "node:fs";

/** Node opens a terminal again for itself, after its other descriptors have filled the numbers up to here. */
const LAST_LOW_DESCRIPTOR = 15;

function describe(name: string): { descriptor: number; target: string; writes: boolean }[] {
  const path = `/proc/self/fd/${name}`;
  try {
    const writes = (lstatSync(path).mode & constants.S_IWUSR) !== 0;
    return [{ descriptor: Number(name), target: readlinkSync(path), writes }];
  } catch {
    // It was the listing's own.
    return [];
  }
}

/**
 * Those above standard error that this process was started with. Ask before it opens anything: until then Node's own
 * are event descriptors, /dev/null, a terminal, and pipes of which it has both ends.
 */
export function inheritedDescriptors(): number[] {
  const open = readdirSync("/proc/self/fd").flatMap(describe);
  const inherited = open.filter(({ descriptor, target, writes }) => {
    if (target.startsWith("pipe:")) return !open.some((other) => other.target === target && other.writes !== writes);
    if (/^\/dev\/(pts\/|tty)/.test(target)) return descriptor <= LAST_LOW_DESCRIPTOR;
    return target !== "/dev/null" && !target.startsWith("anon_inode:");
  });
  return inherited.map(({ descriptor }) => descriptor).filter((descriptor) => descriptor > 2);
}
