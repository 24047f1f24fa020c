// What the check's generated code and its TypeScript share.
import { reserveFields } from "../../exec/access/layout.ts";

/** For the launch that has been entered: how far the shadow lies after LDS and private memory, and its size. */
export const SHADOW_AT = reserveFields("thread", { lds: 8, ldsBytes: 8, private: 8, privateBytes: 8 });

/** For mover-code.ts: the fields of a `MoverRange`, and the table of details for LDS. */
export const MOVER = reserveFields("thread", { low: 8, high: 8, localDetails: 8, origin: 4 });

export const SITE_STATE = reserveFields("site", {
  /** This much of its window needs no look at the shadow. */
  written: 8,
  /** How many more steps test the shadow before it is worth looking whether more is written. */
  patience: 4,
});

/** This much of a group's LDS is known to be written. */
export const { writtenLds: WRITTEN_LDS } = reserveFields("group", { writtenLds: 8 });
