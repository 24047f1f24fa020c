import { readFileSync } from "node:fs";
import type { Region } from "../../exec/launch.ts";
import type { PhysicalMemory } from "./physical.ts";

/** A process's ordinary memory, which kernels reach with XNACK on. */
export class PageableMemory {
  private blockId: number | undefined;

  constructor(
    private readonly pid: number,
    private readonly memory: PhysicalMemory,
  ) {}

  /** Only the operating system knows its bounds, so these are as wide as the mapping. */
  region(address: number): Region | undefined {
    for (const [, start, end, write] of this.mappings().matchAll(/^([0-9a-f]+)-([0-9a-f]+) r(.)/gm)) {
      const [low, high] = [Number.parseInt(start, 16), Number.parseInt(end, 16)];
      if (address < low || address >= high) continue;
      this.blockId ??= this.memory.createRemote().id;
      return {
        low,
        high,
        writable: write === "w",
        block: this.blockId,
        blockOffset: 0,
        blockSize: 0,
        offset: 0,
        tracksInit: false,
        hostVisible: true,
        remotePid: this.pid,
      };
    }
    return undefined;
  }

  get exists(): boolean {
    return this.mappings() !== "";
  }

  private mappings(): string {
    try {
      return readFileSync(`/proc/${this.pid}/maps`, "latin1");
    } catch {
      return "";
    }
  }
}
