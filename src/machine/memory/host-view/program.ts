// What the host's view needs of the program behind an address space. src/host provides it.
import type { Update } from "../../../exec/remote-updates.ts";
import type { Bytes } from "../../../os/libc.ts";
import type { Range } from "../range-index.ts";

/** Whole pages of a program's addresses, and where the first lies in the arena. */
export interface Pages extends Range {
  readonly offset: number;
}

/** A load or store by the program on a page that is watched. */
export interface HostAccess {
  readonly address: number;
  readonly write: boolean;
  /** As far as is known: 1 for most instructions. */
  readonly bytes: number;
  /** What the dword there held before. */
  readonly value: number;
  readonly instruction: number;
  /** It comes from the same place as its thread's last one, and has no stack of its own. */
  readonly isSamePlace: boolean;
  readonly watchesGivenUp: number;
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
   * isWrite)`. If that succeeds the access is tried again; if not, the program gets its SIGSEGV.
   */
  catchHostFaults(): void;

  /** Moves whole private pages into a new file. If that works, `open` is called with a path that is good meanwhile. */
  sharePages(address: number, bytes: number, open: (path: string) => void): Promise<void>;
  unsharePages(address: number, bytes: number): Promise<void>;

  /**
   * Has the program tell of its accesses to these pages, until `unwatch`. It gives the watch up by itself after `steps`
   * accesses, and before anything that the watch could disturb. Both take effect as `map` does.
   */
  watch(address: number, bytes: number, onlyWrites: boolean, steps: number): void;
  unwatch(): void;
  unwatchAtOnce(): void;
  readonly isWatching: boolean;
  readonly watchesGivenUp: number;
  /** Makes the next launch of every kernel wait for its answer. */
  revokeQueuing(): void;

  /** Starts the thread that `update` needs, before any call of the process next returns. */
  serveUpdates(): void;
  /** Carries out up to 64 atomics in the program. Returns what the last one found, or nothing if the program has ended. */
  update(updates: readonly Update[]): bigint | undefined;
}
