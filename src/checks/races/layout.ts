// What the check's generated code and its TypeScript share.
import { reserveFields } from "../../exec/access/layout.ts";

/** An actor is a group's serial number, which no other recent launch uses, and then this many bits for a wave. */
export const WAVE_BITS = 5;

export const THREAD_STATE = reserveFields("thread", {
  /** For the launch that has been entered: its first actor and how many it has, and how many groups ended in this turn. */
  firstActor: 4,
  actors: 4,
  groupsEnded: 4,
  /** `CellStore.generation` when this thread last closed its windows. */
  generation: 4,
});

/** The addresses of its window's planes; 0 where there is none. `info` is as in a cell, and `padding` as in `paddingOf`. */
export const SITE_STATE = reserveFields("site", { writeCells: 8, readCells: 8, info: 4, padding: 4 });

/** Counts the group's steps in global memory; that count at its latest barrier; whether it has had a conflict. */
export const GROUP_STATE = reserveFields("group", { time: 4, barrierTime: 4, hasConflict: 4 });

/** `lastWrite` is the time of its latest write to any memory but its own. */
export const WAVE_STATE = reserveFields("wave", { actor: 4, lastWrite: 4 });

/** A write, or a read or the plain write before an atomic, that later accesses may race with. */
export const CELL = { time: 0, actor: 4, info: 8, caller: 12, bytes: 16 } as const;
/** A cell's `info` has a bit for each byte that was touched, then these, and then the instruction's offset in dwords. */
export const CELL_INFO = { bytes: 0xf, atomic: 0x10, split: 0x20, offsetShift: 6 } as const;

/**
 * A plane has a cell for each dword of a chunk of the arena, and then one for each line. A line's cell stands for all its
 * dwords, unless it says that the launch has split the line.
 */
export const CHUNK_BYTES = 2 ** 23;
export const LINE_BYTES = 64;
export const LINE_CELLS = (CHUNK_BYTES / 4) * CELL.bytes;
export const PLANE_BYTES = LINE_CELLS + (CHUNK_BYTES / LINE_BYTES) * CELL.bytes;
