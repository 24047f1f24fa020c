// Carries out and checks the memory accesses of the waves that one thread runs.

import { EXEC } from "../../isa/registers.ts";
import type { MemoryStep } from "../../isa/step.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { FIXED, sgprOffset, WAVE } from "../../jit/layout.ts";
import { type Code, I32 } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { i32, i64, memory } from "../../wasm/ops.ts";
import type { Launch } from "../launch.ts";
import type { AccessServices, AccessUnit } from "./contract.ts";
import { InitTracker } from "./init-tracker.ts";
import { LaunchState } from "./launch-state.ts";
import { ENTERED, setLong } from "./layout.ts";
import { Shadow } from "./shadow.ts";
import { isAtomic, type Site } from "./site.ts";
import { Slots } from "./slots.ts";
import { SlowPath } from "./slow-path.ts";

const padded = (bytes: number): number => Math.ceil(bytes / 64) * 64;

class Unit implements AccessUnit {
  private readonly words: Int32Array;
  private readonly slots: Slots;
  private readonly init: InitTracker;
  private readonly slowPath: SlowPath;
  private readonly sites: Site[] = [];
  private readonly states = new Map<number, LaunchState>();
  private state!: LaunchState;

  constructor(private readonly services: AccessServices) {
    const shadow = new Shadow(services.arena);
    this.words = services.arena.i32;
    this.slots = new Slots(services, shadow);
    this.init = new InitTracker(services);
    this.slowPath = new SlowPath(services, shadow, this.slots, this.init);
  }

  access(step: MemoryStep, { fn, wave, waveSize, offset }: HookSite): Code {
    const id = this.sites.length;
    this.sites.push({ id, step, offset });
    const low = step.space === "scalar" ? i32.const(1) : i32.load(wave, sgprOffset(EXEC));
    const high = step.space === "scalar" || waveSize === 32 ? i32.const(0) : i32.load(wave, sgprOffset(EXEC + 1));
    const polls = step.coherent || isAtomic(step);
    return [
      polls ? i32.store(FIXED.polls, 0, i32.add(i32.load(FIXED.polls), i32.const(1))) : [],
      fn.module.call(this.runSlowly, { params: [I32, I32, I32, I32] }, i32.const(id), i32.wrap(wave), low, high),
      i32.load(wave, WAVE.tracking),
    ];
  }

  fence(): Code {
    return memory.fence;
  }

  readonly undefinedBranch = (wave: number, offset: number, origin: number, low: number, high: number): void => {
    for (let lane = 0; lane < 64; lane++) {
      if (((lane < 32 ? low : high) >>> lane) & 1) this.init.report(this.state, "branch", wave, offset, lane, origin);
    }
  };

  ldsStorage(launch: Launch): number {
    return 2 * padded(launch.ldsBytes);
  }

  privateStorage(launch: Launch, waveSize: 32 | 64): number {
    return 2 * padded(launch.privateBytes) * waveSize;
  }

  groupStart(_fn: FunctionBuilder, _group: Code, lds: Code): Code {
    return memory.fill(i64.add(lds, i64.load(ENTERED.ldsShadow)), i32.const(0), i64.load(ENTERED.ldsShadowBytes));
  }

  waveStart(_fn: FunctionBuilder, wave: Code): Code {
    const shadow = i64.add(i64.load(wave, WAVE.private), i64.load(ENTERED.privateShadow));
    return memory.fill(shadow, i32.const(0), i64.load(ENTERED.privateShadowBytes));
  }

  barrierPassed(): Code {
    return [];
  }

  enter(launch: Launch, waveSize: 32 | 64): void {
    const { words } = this;
    this.state = this.states.get(launch.id) ?? new LaunchState(this.services, launch, waveSize);
    this.states.set(launch.id, this.state);
    const [lds, own] = [padded(launch.ldsBytes), padded(launch.privateBytes) * waveSize];
    setLong(words, ENTERED.ldsShadow, lds);
    setLong(words, ENTERED.ldsShadowBytes, lds / 4);
    setLong(words, ENTERED.privateShadow, own);
    setLong(words, ENTERED.privateShadowBytes, own / 4);
    words[ENTERED.launch / 4] = launch.id;
    words[ENTERED.rawBufferBits / 4] = launch.image.target.startsWith("gfx9") ? 0 : 3 << 28;
  }

  leave(): void {
    this.state.endTurn();
    this.init.endTurn();
    this.slowPath.endTurn();
  }

  finish(launch: Launch): void {
    const state = this.states.get(launch.id);
    this.states.delete(launch.id);
    if (state && this.services.options.footprints) {
      this.services.emit({ type: "footprints", launch: launch.id, footprints: state.recorders.take() });
    }
  }

  invalidate(): void {
    for (const state of this.states.values()) state.forgetRegions();
  }

  private readonly runSlowly = (site: number, wave: number, low: number, high: number): void =>
    this.slowPath.run(this.state, this.sites[site], wave, low, high);
}

export const createAccessUnit = (services: AccessServices): AccessUnit => new Unit(services);
