import type { NumaPreference } from "../checks/numa/check.ts";
import type { ArgumentLayout, Call } from "../hip/call.ts";
import type { Entry } from "../hip/dispatch.ts";
import { expect } from "../hip/handles.ts";
import type { ProgramMemory } from "../hip/program.ts";
import type { Release } from "../hip/releases.ts";
import { readArray } from "../hip/struct.ts";
import type { HostStack } from "../machine/call.ts";
import type { Machine } from "../machine/machine.ts";
import type { HostThread, Process } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import type { Caller } from "./caller.ts";
import { type LinkedProgram, layoutBytes } from "./linked-program.ts";

const DESCRIPTOR_RANGE = 2 ** 24;

/** A call that came over a channel. */
export class LinkedCall implements Call {
  readonly name: string;
  readonly perThread: boolean;
  readonly machine: Machine;
  readonly process: Process;
  readonly memory: ProgramMemory;
  /** The kernel arguments that came with a queued launch. They lie in the ring, so handlers must copy them at once. */
  packed: Uint8Array | undefined;
  /** Set by `allowQueuing`. */
  queueableLayout = 0;
  private layout: ArgumentLayout | undefined;

  constructor(
    entry: Entry,
    readonly thread: HostThread,
    readonly stack: HostStack,
    readonly release: Release,
    readonly program: LinkedProgram,
    private readonly caller: Caller,
  ) {
    this.name = entry.name;
    this.perThread = entry.perThread;
    this.process = thread.process;
    this.machine = thread.process.machine;
    this.memory = program.memory;
  }

  callBack(functionAddress: number, args: number[]): Promise<number> {
    return this.caller.callBack(functionAddress, args);
  }

  async giveDescriptor(meaning: object, onClosed: () => void): Promise<number> {
    const { program } = this;
    const ends = await this.callBack(program.service("makePipe"), []);
    if (ends < 0) throw new Refusal("OutOfMemory", "the process has too many open files");
    program.descriptors.watch(program.pid, ends % DESCRIPTOR_RANGE, meaning, onClosed);
    await this.callBack(program.service("close"), [ends % DESCRIPTOR_RANGE]);
    return Math.floor(ends / DESCRIPTOR_RANGE);
  }

  async numaPreference(): Promise<NumaPreference | undefined> {
    const { program } = this;
    const node = await this.callBack(program.service("preferredNumaNode"), []);
    if (node < 0) return undefined;
    return { node, setAt: program.stacks.sampleAt(await this.callBack(program.service("numaSetterStack"), [])) };
  }

  exportAddress(number: number): Promise<number> {
    return this.callBack(this.program.service("exportAddress"), [this.program.abi, number]);
  }

  kernelArguments(args: number, layout: ArgumentLayout): Uint8Array {
    if (this.packed) return this.packed;
    this.layout = layout;
    const packed = new Uint8Array(layoutBytes(layout));
    expect(args !== 0 || layout.length === 0, "the kernel has arguments, but the array of them is null");
    for (const [at, address] of readArray(this.memory, args, "ptr", layout.length).entries()) {
      this.memory.readInto(address, packed.subarray(layout[at].offset, layout[at].offset + layout[at].size));
    }
    return packed;
  }

  allowQueuing(): void {
    if (this.layout) this.queueableLayout = this.program.layoutAddress(this.layout);
  }
}
