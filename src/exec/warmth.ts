// What a region's cold code has been seen to do, and after how much work each part of it repays being compiled for speed.
// Only blocks that have run are compiled, since most of a library's kernel is for cases that its caller never has.
import { type Block, instructionsIn, positionOf } from "../jit/region.ts";
import type { Arena } from "./arena.ts";
import { THRESHOLDS } from "./thresholds.ts";

/** The whole region has to be fused first, which costs this much of compiling it. */
const SHARE_OF_FUSING = 1 / 8;
/** A kernel that runs up to this many instructions gets its row variant instead of hot units. A larger one gets it much later. */
const FEW_INSTRUCTIONS = 2100;
const DELAY_OF_A_LARGE_KERNEL = 64;
/** In wave instructions, and longer than a turn: a kernel gets its row variant only between two. */
const TIME_FOR_ROWS = 200_000;

/** What one thread has seen of a kernel, by positions in its code object. */
export interface Sightings {
  blocks: number[];
  /** The vector instructions that have mostly had all lanes on. */
  mostlyFull: number[];
}

interface Visit {
  /** Of a byte that is set once the block has run. */
  address: number;
  position: number;
  instructions: number;
}

export class Warmth {
  readonly instructions: number;
  /** As in `Warming`, if the region starts a kernel. */
  fullness: Map<number, number> | undefined;
  /** How often one of its cold units has run for as long as it was told to. */
  alarms = 0;
  private readonly units: Visit[][];

  constructor(
    private readonly arena: Arena,
    units: Block[][],
  ) {
    const count = units.reduce((sum, blocks) => sum + blocks.length, 0);
    let address = arena.requireLocal(count);
    // Code that is hot from the start has no cold run to go by.
    arena.u8.fill(Number(THRESHOLDS.hotRuns === 0), address, address + count);
    this.units = units.map((blocks) =>
      blocks.map(({ place, instructions }) => ({ address: address++, position: positionOf(place), instructions })),
    );
    this.instructions = instructionsIn(units.flat());
  }

  /** As in `Warming`. Units are counted from the region's first. */
  visitsOf(unit: number): number {
    return this.units[unit][0].address;
  }

  hasRun(unit: number, block: number): boolean {
    return this.arena.u8[this.units[unit][block].address] !== 0;
  }

  /** In wave instructions of the unit's own. This and `rowsAt` grow as more blocks run. */
  hotAt(unit: number): number {
    const all = this.instructionsRun(this.units);
    if (this.fullness && all <= FEW_INSTRUCTIONS) return this.priceOf(all) + TIME_FOR_ROWS;
    return this.priceOf(this.instructionsRun([this.units[unit]]));
  }

  /** In wave instructions of the kernel's. */
  rowsAt(): number {
    const all = this.instructionsRun(this.units);
    return this.priceOf(all) * (all <= FEW_INSTRUCTIONS ? 1 : DELAY_OF_A_LARGE_KERNEL);
  }

  sightings(): Sightings {
    const { u8, i32 } = this.arena;
    return {
      blocks: this.units.flat().flatMap(({ address, position }) => (u8[address] ? position : [])),
      mostlyFull: [...(this.fullness ?? [])].flatMap(([offset, counter]) => (i32[counter / 4] > 0 ? offset : [])),
    };
  }

  private priceOf(instructions: number): number {
    return THRESHOLDS.hotRuns * (SHARE_OF_FUSING * this.instructions + (1 - SHARE_OF_FUSING) * instructions);
  }

  private instructionsRun(units: Visit[][]): number {
    let sum = 0;
    for (const visits of units)
      for (const { address, instructions } of visits) sum += this.arena.u8[address] * instructions;
    return sum;
  }
}
