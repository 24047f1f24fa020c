import type { ByteSet } from "../../base/byte-set.ts";
import type { Call } from "../../machine/call.ts";
import type { BackedAllocation } from "../../machine/memory/allocation.ts";
import type { HostAccess } from "../../machine/memory/host-view/program.ts";
import type { Source } from "../streams/events.ts";

/** Bytes of a block that an operation touches. */
export interface Use {
  readonly block: number;
  readonly bytes: ByteSet;
  readonly write: boolean;
  readonly sources?: readonly Source[];
}

/** A load or store by the host. */
export interface Access extends Omit<HostAccess, "bytes" | "place" | "isNewPlace" | "sequel"> {
  readonly call: Call;
  readonly allocation: BackedAllocation;
  readonly block: number;
  readonly bytes: ByteSet;
  /** The id of the last operation that had been queued. */
  readonly newestOperation: number;
  /** It stands for whatever the host may have done on pages that were left open. */
  readonly isUnseen?: boolean;
  /** It is known only by the bytes that it changed, and `call` is the copy's. */
  readonly hasNoPlace?: boolean;
  /** The load before it of the same call of a string routine. */
  scannedBefore?: Access;
  isExcused?: boolean;
  /** A rehearsal could not tell whether it is the first turn of a polling loop. */
  mayPoll?: boolean;
  /** It read what may be a flag that a copy set, or relied on one. */
  usesCopiedFlag?: boolean;
  /** For a load: it found another value than the work left there, and the host did not come back for that. */
  isStale?: boolean;
  isFinal?: boolean;
}
