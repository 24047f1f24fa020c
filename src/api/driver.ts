// The one process and thread through which a `Machine` uses the runtime, and the checks on what the caller passes.

import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { Call, HostStack } from "../machine/call.ts";
import type { Machine } from "../machine/machine.ts";
import type { Operation } from "../machine/operation.ts";
import type { Context, HostThread, Process } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import { synchronise } from "../machine/synchronise.ts";
import type { Frame } from "../report/finding.ts";

const OWN_FOLDER = dirname(fileURLToPath(import.meta.url));

function parseFrames(trace: string): Frame[] {
  const frames = [...trace.matchAll(/^\s+at (?:async )?(?:(.*) \()?(.*):(\d+):(\d+)\)?$/gm)].map(
    ([, name, place, line, column]) => ({
      function: name,
      file: place.startsWith("file:") ? fileURLToPath(place) : place,
      line: Number(line),
      column: Number(column),
    }),
  );
  return frames.filter(({ file }) => dirname(file) !== OWN_FOLDER && !file.startsWith("node:"));
}

export function wholeNumber(name: string, value: number, least = 0): number {
  if (Number.isSafeInteger(value) && value >= least) return value;
  throw new RangeError(`${name} must be a whole number of at least ${least}, not ${value}`);
}

export class Driver {
  readonly process: Process;
  private readonly thread: HostThread;
  private readonly stacks = new Map<string, HostStack>();
  private readonly insides = new WeakMap<object, { noun: string; inside: unknown }>();

  constructor(readonly machine: Machine) {
    this.process = machine.addProcess({ pid: process.pid, command: process.argv.slice(1).join(" "), environment: {} });
    this.thread = this.process.addThread(process.pid);
  }

  /** Stands for the HIP call of that name, made from where the caller is, with a device current. */
  call(name: string, context?: Context): Call {
    if (this.process.ended) throw new Error("the machine is closed");
    this.refuseAfterFault();
    const { thread, stacks, machine } = this;
    if (context) thread.ordinal = context.ordinal;
    const trace = new Error().stack ?? "";
    const stack = stacks.get(trace) ?? { id: machine.newId(), frames: () => parseFrames(trace) };
    stacks.set(trace, stack);
    return { name, thread, stack };
  }

  async wait(call: Call, operations: readonly Operation[]): Promise<void> {
    await this.machine.scheduler.wait(call, operations);
    this.refuseAfterFault();
  }

  async synchronise(call: Call, operations: readonly Operation[]): Promise<void> {
    await synchronise(call, operations);
    this.refuseAfterFault();
  }

  /** Remembers what an object that the caller gets stands for. */
  give<T extends object>(noun: string, inside: unknown, outside: T): T {
    this.insides.set(outside, { noun, inside });
    return outside;
  }

  take<T>(noun: string, outside: object): T {
    const known = this.insides.get(outside);
    if (known?.noun !== noun) throw new TypeError(`expected a ${noun} of this machine`);
    return known.inside as T;
  }

  private refuseAfterFault(): void {
    if (this.process.fault) throw new Refusal("LaunchFailure", this.process.fault);
  }
}
