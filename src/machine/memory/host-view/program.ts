// What the host's view needs of the program behind an address space. src/host provides it.
import type { Update } from "../../../exec/remote-updates.ts";
import type { Bytes } from "../../../os/libc.ts";
import type { Stream } from "../../owners.ts";
import type { Range } from "../range-index.ts";

/** Whole pages of a program's addresses, and where the first lies in the arena. */
export interface Pages extends Range {
  readonly offset: number;
}

/**
 * What comes of an access: it is let through; its pages are left open to more of its kind; the watch ends for its cost.
 * The next two follow a rehearsal of an access that has been told already, and end the watch too. The last is no access:
 * the thread has ended the watch because it is about to wake another, and waits for one that suits that.
 */
export const SEQUELS = ["step", "open", "end", "poll", "undecided", "wake"] as const;

/** A load or store by the program on a page that is watched. */
export interface HostAccess {
  readonly address: number;
  readonly write: boolean;
  /** As far as is known: 1 for most instructions. */
  readonly bytes: number;
  /** What the dword there held before. */
  readonly value: number;
  readonly instruction: number;
  /** One of a few numbers that its thread gives to places in its code. Only an access from a new one has a stack. */
  readonly place: number;
  readonly isNewPlace: boolean;
  readonly watchLapses: number;
  /** Not 0 for a load by a routine that may read past its string, and then the same for all loads of one call. */
  readonly scan: number;
  readonly sequel: (typeof SEQUELS)[number];
  /** For a load among `targets`: has the program find out whether it would poll, if its aligned word held these bytes until a copy in the stream. */
  readonly rehearse: ((word: Uint8Array, stream: Stream) => void) | undefined;
}

/** Whole pages of the program's. */
export interface WatchedRange extends Range {
  readonly onlyWrites: boolean;
  /** Copies write among these bytes. */
  readonly targets?: Range;
}

export const MOST_WATCHED_RANGES = 256;

/** Pages of which the arena has a changed copy, and how far after that lies what they held before. */
export interface Change extends Pages {
  readonly distance: number;
}

/** Both take effect, in order, before any call of the process next returns. */
export interface Pagetable {
  map(address: number, bytes: number, arenaOffset: number): void;
  unmap(address: number, bytes: number): void;
}

export interface HostSide extends Pagetable {
  /** Accesses to addresses that the program has not mapped throw. */
  readonly memory: {
    readInto(address: number, target: Bytes): void;
    write(address: number, source: Bytes): void;
    isReadable(address: number, length: number): boolean;
  };
  /**
   * From now on, a host access that faults in the device window becomes the call `hipsanHostFault(ptr address, bool
   * isWrite)`. Then the program gets its SIGSEGV.
   */
  catchHostFaults(): void;

  /** Moves whole private pages into a new file. If that works, `open` is called with a path that is good meanwhile. */
  sharePages(address: number, bytes: number, open: (path: string) => void): Promise<void>;
  unsharePages(address: number, bytes: number): Promise<void>;

  /**
   * Has the program tell of its accesses to the ranges that follow, until `unwatch`. It gives the watch up by itself before
   * anything that the watch could disturb. All three take effect as `map` does.
   */
  startWatch(isAlone: boolean): void;
  /** A slot's range can only grow. */
  watch(slot: number, range: WatchedRange): void;
  unwatch(): void;
  unwatchAtOnce(): void;
  /** Takes pages of the arena out of the program's page tables until it next touches them. They keep their bytes. */
  dropPagesAtOnce(pages: Range): void;
  readonly isWatching: boolean;
  /** Counts up whenever the program gives the watch up, or leaves a page open. */
  readonly watchLapses: number;
  /** False once it has proved to have a sanitizer, or too old a Linux. */
  readonly canWatch: boolean;
  /** It has gone without a watch because it blocked the signals that one needs. */
  readonly hasBlockedWatch: boolean;
  /** Makes the next launch of every kernel wait for its answer. */
  revokeQueuing(): void;

  /** Stores the bytes that have changed, and no others, before it returns. */
  merge(changes: readonly Change[]): void;
  /** Starts the thread that `update` and `merge` need, before any call of the process next returns. */
  serveUpdates(): void;
  /** Carries out up to 64 atomics in the program. Returns what the last one found, or nothing if the program has ended. */
  update(updates: readonly Update[]): bigint | undefined;
}
