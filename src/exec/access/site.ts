import { isAtomic, type MemoryStep, registerRun } from "../../isa/step.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { ROW, rowsOffset, sgprOffset, vgprOffset } from "../../jit/layout.ts";
import type { Arena } from "../arena.ts";
import type { AccessKind, Launch, Region } from "../launch.ts";
import { alignUp } from "../range-allocator.ts";
import { SITE } from "./layout.ts";

/** A memory step in compiled code. Generated code names it by `id`. */
export interface Site {
  readonly id: number;
  /** The address of its `SITE` fields. */
  readonly entry: number;
  readonly step: MemoryStep;
  /** The instruction's offset in its code object, and the position of the step that follows. */
  readonly offset: number;
  readonly after: number;
  /** Set if its address is kept as rows. */
  readonly stride: number | undefined;
  /** What its window lies in, while that is open. */
  region: Region | undefined;
}

export const accessKindOf = ({ operation }: MemoryStep): AccessKind =>
  operation === "load" ? "read" : operation === "store" ? "write" : "atomic";

/** Steps that are too rare to earn a routine. */
export const isRare = (step: MemoryStep): boolean =>
  step.bytesIn !== undefined ||
  step.descriptor?.recordIndex !== undefined ||
  (step.space === "scalar" && (step.operation !== "load" || step.bytes < 4));

/** Plain accesses, whose neighbouring lanes can be served together. */
export const takesRows = (step: MemoryStep): boolean =>
  (step.space === "lds" || step.space === "global") && !step.coherent && !isAtomic(step) && !isRare(step);

/** Puts an address that is kept as rows in some of its lanes. */
export function spreadAddress(words: Int32Array, site: Site, wave: number, lanesLow: number, lanesHigh: number): void {
  const { stride, step } = site;
  if (stride === undefined) return;
  const { index, wide } = step.vectorAddress as NonNullable<MemoryStep["vectorAddress"]>;
  for (let lane = 0; lane < 64; lane++) {
    if (!(((lane < 32 ? lanesLow : lanesHigh) >>> lane) & 1)) continue;
    const first = (word: number): number => words[(wave + rowsOffset(index + word)) / 4 + Math.floor(lane / ROW)];
    words[(wave + vgprOffset(index)) / 4 + lane] = first(0) + stride * (lane % ROW);
    if (wide) words[(wave + vgprOffset(index + 1)) / 4 + lane] = first(1);
  }
}

/** How many registers hold each lane's data. */
export const wordsOf = ({ bytes }: Pick<MemoryStep, "bytes">): number => Math.ceil(bytes / 4);

/** The offsets in a wave of the registers that decide a step's address. */
export function addressRegisters(step: MemoryStep): [scalars: number[], vectors: number[]] {
  const { scalarBase, scalarOffset, descriptor, vectorAddress } = step;
  const scalars = [registerRun(scalarBase, 2), registerRun(scalarOffset, 1), registerRun(descriptor?.index, 4)];
  const vectors = [
    registerRun(vectorAddress?.index, vectorAddress?.wide ? 2 : 1),
    registerRun(descriptor?.recordIndex, 1),
  ];
  return [scalars.flat().map(sgprOffset), vectors.flat().map(vgprOffset)];
}

/** A wave's private memory is rows that hold one dword of each lane. */
export const privateRowsBytes = ({ privateBytes }: Launch, waveSize: number): number =>
  alignUp(privateBytes, 4) * waveSize;

const ENTRIES_IN_A_CHUNK = 512;

export class Sites {
  readonly all: Site[] = [];
  private chunk = 0;

  constructor(private readonly arena: Arena) {}

  add(step: MemoryStep, { offset, after, rows }: HookSite): Site {
    const id = this.all.length;
    if (id % ENTRIES_IN_A_CHUNK === 0) this.chunk = this.arena.requireLocal(ENTRIES_IN_A_CHUNK * SITE.bytes);
    const entry = this.chunk + SITE.bytes * (id % ENTRIES_IN_A_CHUNK);
    const words = this.arena.i32.fill(0, entry / 4, (entry + SITE.bytes) / 4);
    const offsetOf = step.space === "scalar" ? sgprOffset : vgprOffset;
    words[(entry + SITE.id) / 4] = id;
    words[(entry + SITE.addresses) / 4] = vgprOffset(step.vectorAddress?.index ?? 0);
    words[(entry + SITE.descriptor) / 4] = sgprOffset(step.descriptor?.index ?? 0);
    words[(entry + SITE.offset) / 4] = step.offset;
    for (const field of ["data", "compare", "result"] as const) {
      words[(entry + SITE[field]) / 4] = offsetOf(step[field] ?? 0);
    }
    words[(entry + SITE.addressRows) / 4] = rowsOffset(step.vectorAddress?.index ?? 0);
    words[(entry + SITE.resultRows) / 4] = rowsOffset(step.result ?? 0);
    words[(entry + SITE.stride) / 4] = rows?.stride ?? 0;
    const site = { id, entry, step, offset, after, stride: rows?.stride, region: undefined };
    this.all.push(site);
    return site;
  }
}
