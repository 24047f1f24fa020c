// Watches which __shared__ variable each LDS instruction uses.

import type { LaunchState } from "../../exec/access/launch-state.ts";
import { accessKindOf, type Site, spreadAddress } from "../../exec/access/site.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import { activeLanes } from "../../exec/lanes/lane-data.ts";
import type { AccessKind, DevicePlace, Launch } from "../../exec/launch.ts";
import type { Listing } from "../../flow/listing.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { vgprOffset } from "../../jit/layout.ts";
import { type Code, I32, when } from "../../wasm/code.ts";
import { i32 } from "../../wasm/ops.ts";
import { kernelCodeOf } from "../kernel-code.ts";
import { findIndexings, type Indexings } from "./index-flow.ts";
import type { SharedVariable } from "./layout.ts";
import { OutsideTests, VARIABLE } from "./outside.ts";

/** One instruction has touched two variables. */
export interface Crossing {
  type: "lds-crossing";
  place: DevicePlace;
  access: AccessKind;
  bytes: number;
  /** Offsets in the LDS: this thread's, and the first that the instruction touched. */
  address: number;
  earlier: number;
  threads: number;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    crossing: Crossing;
  }
  interface Launch {
    /** In order of address, if the kernel has several and its binary shows them. */
    sharedVariables?: SharedVariable[];
  }
}

/** Padding counts with the variable before it, since compilers widen loads into it. */
export const variableAt = (variables: SharedVariable[], address: number): number =>
  variables.findLastIndex(({ offset }) => offset <= address);

export class SharedArraysInstrument implements Instrument {
  private readonly words: Int32Array;
  private readonly tests: OutsideTests;
  /** By site, the first offset that it touched. */
  private readonly firsts = new Map<number, number>();
  private readonly indexings = new Map<string, Indexings>();
  private state!: LaunchState;
  /** Of the launch whose code is being compiled. */
  private hasVariables = false;

  constructor(private readonly bench: Workbench) {
    this.words = bench.arena.i32;
    this.tests = new OutsideTests(bench.arena.memory);
  }

  study(_: Listing, launch: Launch): boolean {
    this.hasVariables = launch.sharedVariables !== undefined;
    return false;
  }

  enter(state: LaunchState): void {
    this.hasVariables = state.launch.sharedVariables !== undefined;
    this.state = state;
  }

  beforeAccess(site: Site, at: HookSite): Code {
    if (site.step.space !== "lds" || !site.step.vectorAddress || !this.hasVariables) return [];
    const look = at.fn.module.call(this.look, { params: [I32, I32] }, i32.const(site.id), i32.wrap(at.wave));
    return when(this.tests.emit(site, at), look);
  }

  private readonly look = (id: number, wave: number): void => {
    const { words, state, bench } = this;
    const { sharedVariables: variables = [], ldsBytes } = state.launch;
    const site = bench.sites[id];
    const { step, offset } = site;
    if (variables.length === 0) return;
    spreadAddress(words, site, wave, -1, -1);
    for (const lane of activeLanes(words, wave, state.waveSize)) {
      const address = (words[(wave + vgprOffset(step.vectorAddress?.index as number)) / 4 + lane] + step.offset) >>> 0;
      if (address >= ldsBytes) continue;
      const earlier = this.firsts.get(id) ?? address;
      const [home, reached] = [variableAt(variables, earlier), variableAt(variables, address)];
      if (!this.firsts.has(id)) this.confine(site, variables[home].offset, variables[home + 1]?.offset ?? 2 ** 31);
      this.firsts.set(id, earlier);
      if (reached === home) continue;
      if (!this.meansOneVariable(state.launch, site, variables, Math.min(home, reached))) {
        this.confine(site, 0, 2 ** 31);
        return;
      }
      const details = { access: accessKindOf(step), bytes: step.bytes, address, earlier, threads: 0 };
      const describe = (): Crossing => ({ type: "lds-crossing", place: bench.placeOf(wave, offset, lane), ...details });
      state.faults.at(wave, offset, "crossing", describe).count(wave, lane);
    }
  };

  private confine({ entry, step }: Site, low: number, high: number): void {
    this.words[(entry + VARIABLE.start) / 4] = low - step.offset;
    this.words[(entry + VARIABLE.bytes) / 4] = high - low;
  }

  /** Whether it is wrong for the site to touch both the variable of this number and a later one. */
  private meansOneVariable(launch: Launch, { offset }: Site, variables: SharedVariable[], lower: number): boolean {
    const key = `${launch.image.codeId} ${launch.descriptor}`;
    const indexings = this.indexings.get(key) ?? findIndexings(kernelCodeOf(this.bench.arena, launch));
    this.indexings.set(key, indexings);
    const scale = indexings.scales.get(offset) ?? Infinity;
    // The layout is only inferred, so the code must bear out the border.
    return scale < variables[lower].bytes && indexings.bases.has(variables[lower + 1].offset);
  }
}
