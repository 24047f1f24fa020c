// One thread's compiled code. Regions are found, and their units compiled, when a wave first reaches them.

import type { ControlStep } from "../isa/step.ts";
import { targetNamed } from "../isa/targets.ts";
import type { Environment } from "../jit/environment.ts";
import { hasFusedMultiplyAdd } from "../jit/fused-multiply-add.ts";
import type { JitHooks } from "../jit/hooks.ts";
import { removeDeadWrites } from "../jit/liveness.ts";
import { type Block, discoverRegion, type Place, type Variant } from "../jit/region.ts";
import { BLOCK_BITS, buildUnit, splitIntoUnits } from "../jit/unit.ts";
import type { Arena } from "./arena.ts";
import type { CodeImage } from "./launch.ts";

export type Stop = Extract<ControlStep, { kind: "trap" | "unsupported" }>;

/** One code object in one wave size. */
export interface Program {
  id: number;
  /** By place, without and with tracking. */
  entries: [Map<Place, number>, Map<Place, number>];
  /** By offset. */
  stops: Map<number, Stop>;
}

export function variantOf(arena: Arena, image: CodeImage, waveSize: 32 | 64, tracking: boolean): Variant {
  const target = targetNamed(image.target);
  if (!target) throw new Error(`no decoder for ${image.target}`);
  return { code: new DataView(arena.view.buffer, image.arenaOffset, image.size), target, waveSize, tracking };
}

export function createEnvironment(arena: Arena, hooks: JitHooks): Environment {
  const constants = new Map<string | Int32Array, number>();
  return {
    words: arena.i32,
    fusedMultiplyAdd: hasFusedMultiplyAdd(arena.memory),
    access: (step, site) => hooks.access(step, site),
    fence: (site) => hooks.fence(site),
    undefinedBranch: (...details) => hooks.undefinedBranch(...details),
    constant(words) {
      const key = words instanceof Int32Array ? words : words.join();
      let address = constants.get(key);
      if (address === undefined) {
        address = arena.requireLocal(4 * words.length);
        arena.i32.set(words, address / 4);
        constants.set(key, address);
      }
      return address;
    },
  };
}

export class CodeCache {
  /** Unit 0 does not exist, so that entry 0 can mean "unknown". */
  readonly table = new WebAssembly.Table({ element: "anyfunc", initial: 1 });
  private readonly programs = new Map<number, Program>();
  private readonly uncompiled = new Map<number, Block[]>();
  private readonly environment: Environment;

  constructor(
    private readonly arena: Arena,
    hooks: JitHooks,
  ) {
    this.environment = createEnvironment(arena, hooks);
  }

  program(image: CodeImage, waveSize: 32 | 64): Program {
    const key = 2 * image.codeId + waveSize / 32;
    let program = this.programs.get(key);
    if (!program) {
      program = { id: this.programs.size + 1, entries: [new Map(), new Map()], stops: new Map() };
      this.programs.set(key, program);
    }
    return program;
  }

  /** The entry for a place, with its unit compiled. */
  entry(image: CodeImage, waveSize: 32 | 64, tracking: boolean, place: Place): number {
    const program = this.program(image, waveSize);
    const entries = program.entries[Number(tracking)];
    const variant = variantOf(this.arena, image, waveSize, tracking);
    if (!entries.has(place)) this.addRegion(program, variant, place);
    const entry = entries.get(place) as number;
    const unit = entry >>> BLOCK_BITS;
    const blocks = this.uncompiled.get(unit);
    if (blocks) {
      this.table.set(unit, buildUnit(blocks, unit, variant, this.environment).instantiate(this.arena.memory));
      this.uncompiled.delete(unit);
    }
    return entry;
  }

  private addRegion(program: Program, variant: Variant, start: Place): void {
    const entries = program.entries[Number(variant.tracking)];
    const region = discoverRegion(variant, start, (place) => entries.has(place));
    removeDeadWrites(region);
    for (const blocks of splitIntoUnits(region)) {
      const unit = this.table.grow(1);
      this.uncompiled.set(unit, blocks);
      blocks.forEach(({ place, exit, exitOffset }, index) => {
        entries.set(place, (unit << BLOCK_BITS) | index);
        if (exit?.kind === "trap" || exit?.kind === "unsupported") program.stops.set(exitOffset, exit);
      });
    }
  }
}
