// The cells of global memory. Each chunk of the arena has a plane of them for writes and one for reads, made when
// first needed. Cells from before a launch's start count as empty, so a plane never needs clearing.

import { getLong } from "../../exec/access/layout.ts";
import { type Arena, PAGE_BYTES } from "../../exec/arena.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import { discardPages } from "../../os/libc.ts";
import { CELL, THREAD_STATE } from "./layout.ts";

export const CELL_CHUNK_BYTES = 2 ** 23;
const PLANE_BYTES = (CELL_CHUNK_BYTES / 4) * CELL.bytes;
/** Beyond this many, the plane that was used longest ago is given to another chunk. */
const MAX_PLANES = 40;

interface Plane {
  address: number;
  lastUsed: number;
}

/** What to add to the offset of a dword's cell; 0 where the running launch has left no such cells. */
export interface Planes {
  writes: number;
  reads: number;
}

export class CellStore {
  /** When cells were last dropped that a running launch had made. */
  lostAt = 0;
  /** By twice the chunk's number, plus 1 for writes. */
  private readonly planes = new Map<number, Plane>();

  /** `onChange` says that what `planesFor` has returned so far no longer holds. */
  constructor(
    private readonly arena: Arena,
    private readonly onChange: () => void,
  ) {}

  /** The planes for an arena offset. The one for the given kind of access is there. */
  planesFor(offset: number, writes: boolean): Planes {
    const chunk = Math.floor(offset / CELL_CHUNK_BYTES);
    const now = getLong(this.arena.i32, THREAD_STATE.clock);
    const startTime = getLong(this.arena.i32, THREAD_STATE.startTime);
    const key = 2 * chunk + Number(writes);
    const own = this.planes.get(key) ?? this.add(key, now, startTime);
    if (own.lastUsed < startTime) this.onChange();
    own.lastUsed = now;
    const other = this.planes.get(key ^ 1);
    const ownBias = own.address - chunk * PLANE_BYTES;
    const otherBias = other && other.lastUsed >= startTime ? other.address - chunk * PLANE_BYTES : 0;
    return writes ? { writes: ownBias, reads: otherBias } : { writes: otherBias, reads: ownBias };
  }

  private add(key: number, now: number, startTime: number): Plane {
    const room = this.planes.size < MAX_PLANES ? this.arena.allocateLocal(PLANE_BYTES + PAGE_BYTES) : undefined;
    const address = room === undefined ? this.evict(now, startTime) : alignUp(room, PAGE_BYTES);
    discardPages(this.arena.address + address, PLANE_BYTES);
    const plane = { address, lastUsed: 0 };
    this.planes.set(key, plane);
    return plane;
  }

  private evict(now: number, startTime: number): number {
    const [oldest] = [...this.planes].sort(([, a], [, b]) => a.lastUsed - b.lastUsed);
    if (!oldest) throw new Error("the races check has no memory left for its cells");
    const [key, { address, lastUsed }] = oldest;
    this.planes.delete(key);
    if (lastUsed >= startTime) this.lostAt = now;
    return address;
  }
}
