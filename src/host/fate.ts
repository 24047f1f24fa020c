// How a process ended, for processes whose parent is someone else, such as mpirun.
import { closeSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import type { Process } from "../machine/process.ts";
import { system } from "../os/system.ts";

const PF_EXITING = 4;
const MAX_COMMAND_LENGTH = 300;

export const signalOf = (waitStatus: number): number => waitStatus & 0x7f;

/** As a shell gives it. */
export const shellStatus = (waitStatus: number): number =>
  signalOf(waitStatus) ? 128 + signalOf(waitStatus) : (waitStatus >> 8) & 0xff;

export const signalName = (signal: number): string =>
  Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `signal ${signal}`;

export function describeProcess({ pid, command, rank }: Process): string {
  const brief = command.length > MAX_COMMAND_LENGTH ? `${command.slice(0, MAX_COMMAND_LENGTH)}...` : command;
  return rank === undefined ? `process ${pid} (${brief})` : `rank ${rank} (process ${pid}, ${brief})`;
}

export class Fate {
  private readonly descriptor: number;

  constructor(private readonly pid: number) {
    this.descriptor = system().openProcess(pid);
  }

  /** Asked once, when its connection has closed: a wait status, or "alive" after an exec. */
  learn(): number | "alive" | "unknown" {
    try {
      const reaped = system().statusOfReaped(this.descriptor);
      if (reaped >= 0) return reaped;
      const stat = readFileSync(`/proc/${this.pid}/stat`, "utf8");
      const fieldsFromThird = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      return Number(fieldsFromThird[9 - 3]) & PF_EXITING ? Number(fieldsFromThird[52 - 3]) : "alive";
    } catch {
      const reaped = system().statusOfReaped(this.descriptor);
      return reaped >= 0 ? reaped : "unknown";
    } finally {
      if (this.descriptor >= 0) closeSync(this.descriptor);
    }
  }
}
