import type { Site } from "../../report/finding.ts";
import { type Call, callSite } from "../call.ts";
import type { Device } from "../device.ts";
import type { Context } from "../process.ts";
import type { Grants } from "./grants.ts";
import { type Span, spanSites } from "./span.ts";

/** Physical memory. Aliases, peers and other processes all see the same block. */
export interface Block {
  /** `Region.block`. */
  readonly id: number;
  /** In the arena. For registered memory, see `AddressSpace.extentAt`. */
  readonly offset: number;
  readonly size: number;
  /** None for host memory. */
  readonly home: Device | undefined;
  /** Lets go of the bytes, after the last holder has. */
  readonly giveBack: () => void;
  hasShadow: boolean;
  /** Views, handles and descriptors. */
  holders: number;
  /** The live allocations that show it, in all processes. */
  readonly views: Allocation[];
  /** The first of them, live or not, which names the block in findings. */
  origin: Allocation | undefined;
}

/** A span of a running process. */
export interface Allocation extends Span<Call> {
  /** The device that it was made for, or that was current. */
  readonly context: Context;
  /** Reservations have none. */
  readonly block: Block | undefined;
  /** Where `low` lies in the block. */
  readonly offset: number;
  readonly grants: Grants;
  /** As given to the allocating call. */
  readonly flags: number;
  /** A copy between devices has made real hardware open it to all of them. */
  openedByCopy: boolean;
  /** The program may dereference it. */
  shownToHost: boolean;
  /** The program has asked for the GPUs' address of this registered memory. */
  wasTranslated?: boolean;
  /** Set on pool memory, which changes hands in stream order: later than the host's calls say. */
  tenancy: Tenancy | undefined;
}

export interface BackedAllocation extends Allocation {
  readonly block: Block;
}

/** Whose turn it is at a pool's address, as far as the streams have got. */
export interface Tenancy {
  tenant: Allocation;
  /** The tenant's free, once that has been carried out. */
  vacatedBy: Call | undefined;
  /** Set for a graph's memory, which has the same tenant at every launch. */
  graphMemory?: {
    readonly isAllocated: boolean;
    readonly isClaimed: boolean;
    setClaimed(isClaimed: boolean): void;
    setAllocated(isAllocated: boolean): void;
  };
}

export const isBacked = (allocation: Allocation): allocation is BackedAllocation => allocation.block !== undefined;

/** The host reaches it without a copy, and is meant to. */
export const isHostMemory = ({ kind }: Allocation): boolean =>
  kind === "pinned" || kind === "managed" || kind === "registered";

/** Registered memory at the GPUs' own address for it. It comes and goes with the view at the program's. */
export const isDeviceAlias = (view: Allocation): boolean => view.kind === "registered" && view.block?.origin !== view;

/** The program asked for it, and is to release it. Managed variables have names. */
export function isOwnedByProgram(allocation: Allocation): boolean {
  const { kind, name } = allocation;
  return kind !== "runtime" && kind !== "variable" && name === undefined && !isDeviceAlias(allocation);
}

/** Where it was made and, if it has been, ended. Symbolises. */
export const allocationSites = (allocation: Allocation): Site[] => spanSites(allocation, callSite);

/** A handler's call holds much more than the story needs. */
export const keepCall = ({ name, thread, stack, remark }: Call): Call => ({ name, thread, stack, remark });
