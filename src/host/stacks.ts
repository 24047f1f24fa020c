// Keeps a process's call stacks as addresses in files, so that they can be symbolised after it has gone.
import { readlinkSync } from "node:fs";
import { resolve } from "node:path";
import type { CodeAddress, Symbolizer } from "../code/symbolizer.ts";
import { wordAt } from "../hip/arguments.ts";
import type { ProgramMemory } from "../hip/program.ts";
import type { HostStack } from "../machine/call.ts";
import { NATIVE_FOLDER } from "../os/system.ts";
import { FRAME_BYTES, MAX_FRAMES, ProtocolError, SAMPLE_BYTES, SAMPLE_PYTHON, STACK_SLOTS } from "./protocol.ts";
import { PythonFrames } from "./python/frames.ts";

let stacksMade = 0;

const NO_STACK: HostStack = { id: 0, frames: () => [] };

export class Stacks {
  private readonly bySlot = new Map<number, HostStack>();
  private readonly byAddresses = new Map<string, HostStack>();
  private readonly modules = new Map<string, string | undefined>();
  private readonly python = new PythonFrames();

  constructor(
    private readonly pid: number,
    private readonly memory: ProgramMemory,
    private readonly symbolizer: Symbolizer,
  ) {}

  inSlot(slot: number): HostStack {
    return this.bySlot.get(slot) ?? NO_STACK;
  }

  fill(slot: number, sample: Uint32Array): void {
    const isWhole = sample.byteLength >= SAMPLE_PYTHON && sample.byteLength <= SAMPLE_BYTES;
    if (slot >= STACK_SLOTS || !isWhole) throw new ProtocolError("a bad stack");
    this.bySlot.set(slot, this.intern(sample));
  }

  /** Reads a `struct sample`, unless its address is null. */
  sampleAt(address: number): HostStack | undefined {
    return address ? this.intern(new Uint32Array(this.memory.read(address, SAMPLE_BYTES).buffer)) : undefined;
  }

  private intern(sample: Uint32Array): HostStack {
    const [depth, pythonBytes] = sample;
    const frames = Array.from({ length: Math.min(depth, MAX_FRAMES) }, (_, level) => {
      const [address, bias, moduleName, place] = [0, 2, 4, 6].map((at) =>
        wordAt(sample, 2 + (level * FRAME_BYTES) / 4 + at),
      );
      return { address, bias, moduleName, place };
    });
    const python = this.python.intern(Buffer.from(sample.buffer, SAMPLE_PYTHON).subarray(0, pythonBytes));
    const key = `${frames.map(({ address, bias, moduleName }) => [address, bias, moduleName])} ${python.join()}`;
    let stack = this.byAddresses.get(key);
    if (!stack) {
      const addresses: CodeAddress[] = [];
      for (const { address, bias, moduleName } of frames) {
        const binary = this.module(bias, moduleName);
        if (binary && !binary.startsWith(`${NATIVE_FOLDER}/`)) addresses.push({ binary, address: address - bias });
      }
      stack = {
        id: ++stacksMade,
        hasPython: python.length > 0,
        frames: () => [...this.symbolizer.symbolize([addresses])[0], ...this.python.framesOf(python)],
      };
      this.byAddresses.set(key, stack);
    }
    return { ...stack, returns: frames };
  }

  private module(bias: number, nameAddress: number): string | undefined {
    const key = `${bias} ${nameAddress}`;
    if (!this.modules.has(key)) this.modules.set(key, this.pathOf(nameAddress));
    return this.modules.get(key);
  }

  private pathOf(nameAddress: number): string | undefined {
    try {
      const name = this.memory.string(nameAddress);
      if (name === "") return readlinkSync(`/proc/${this.pid}/exe`);
      return name.startsWith("/") ? name : resolve(readlinkSync(`/proc/${this.pid}/cwd`), name);
    } catch {
      // Generated code has no module, and a process that has just died no name.
      return undefined;
    }
  }
}
