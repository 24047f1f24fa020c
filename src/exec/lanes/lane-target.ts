// Finds one lane's bytes, if it may touch them, and moves them.
import { isAtomic, type MemoryStep } from "../../isa/step.ts";
import { WAVE } from "../../jit/layout.ts";
import type { LaunchState } from "../access/launch-state.ts";
import type { Arena } from "../arena.ts";
import type { Region } from "../launch.ts";
import { LaneAddress } from "./addresses.ts";
import type { Primitives } from "./primitives.ts";

export class LaneTarget extends LaneAddress {
  /** For global memory. */
  region: Region | undefined;
  /** Where the lane's first dword lies, how far apart later ones are, and its first byte in that dword. */
  dword = 0;
  stride = 0;
  skew = 0;

  constructor(
    private readonly arena: Arena,
    private readonly primitives: Primitives,
  ) {
    super(arena.i32);
  }

  /** After `locate`. False if the access is a bad one. */
  translate(state: LaunchState, step: MemoryStep, wave: number, lane: number): boolean {
    const { address } = this;
    this.region = undefined;
    this.stride = 4;
    if (this.space === "global") {
      const region = state.regionAt(address);
      if (!region || (step.operation !== "load" && !region.writable)) return false;
      if (address + this.bytes > region.high) {
        // Compilers widen scalar loads.
        const next = state.regionAt(region.high);
        if (step.space === "scalar" && step.operation === "load") {
          this.bytes = Math.min(this.bytes, (next?.high ?? region.high) - address);
        } else if (!this.continues(step, next)) return false;
      }
      this.aimAt(region, address);
      return true;
    }
    const words = this.arena.i32;
    const inLds = this.space === "lds";
    if (address + this.bytes > (inLds ? state.launch.ldsBytes : state.launch.privateBytes)) return false;
    const storage = words[(wave + (inLds ? WAVE.lds : WAVE.private)) / 4];
    const index = inLds ? address >>> 2 : (address >>> 2) * state.waveSize + lane;
    if (!inLds) this.stride = 4 * state.waveSize;
    this.skew = address % 4;
    this.dword = storage + 4 * index;
    return true;
  }

  aimAt(region: Region, address: number): void {
    const offset = region.offset + (address - region.low);
    this.region = region;
    this.skew = offset % 4;
    this.dword = offset - this.skew;
  }

  /** Where generated code reaches `dword`. */
  get pointer(): number {
    return this.region ? this.dword + this.arena.sharedBias : this.dword;
  }

  /** In the program, for remote memory. */
  get remoteAddress(): number {
    return this.address + (this.region?.remoteShift ?? 0);
  }

  /** Between the arena and the bytes at `staged`. */
  copy(loads: boolean, staged: number, bytes: number): void {
    for (let done = 0; done < bytes; ) {
      const position = this.skew + done;
      const length = this.stride === 4 ? bytes : Math.min(4 - (position % 4), bytes - done);
      const memory = this.pointer + (position >>> 2) * this.stride + (position % 4);
      if (loads) this.primitives.move(staged + done, memory, length);
      else this.primitives.move(memory, staged + done, length);
      done += length;
    }
  }

  /** Whether global memory or the LDS holds the same bytes as `staged`. */
  holds(staged: number, bytes: number): boolean {
    const { bulk, u8 } = this.arena;
    for (let at = 0; at < bytes; at++) if (bulk.load(this.pointer + this.skew + at) !== u8[staged + at]) return false;
    return true;
  }

  /** Whether the rest of an access that leaves its region lies in the next, as with two mappings side by side. */
  private continues(step: MemoryStep, next: Region | undefined): boolean {
    if (!next || isAtomic(step) || this.address + this.bytes > next.high) return false;
    return step.operation === "load" || next.writable;
  }
}
