// The uses of memory that something may yet race with. It stays as large as the bytes touched, however many launches
// touch them: a use goes once the host has seen it complete, or a later one of its stream covers it.
import { firstOverlap, union } from "../../base/byte-set.ts";
import type { Block } from "../../machine/memory/allocation.ts";
import type { Lane, Use } from "./order.ts";

/** How far back a new use looks for ones that it covers. */
const LOOK_BACK = 12;
/** Past this many uses of one block by one stream, the older half is merged. */
const MAX_USES = 256;

/** One lane's uses of one block, oldest first. */
interface Track {
  readonly lane: Lane;
  readonly owner: BlockHistory;
  uses: Use[];
}

export interface BlockHistory {
  readonly id: number;
  /** Kept here because the block may be gone by the time that a race shows. */
  readonly block: Block | undefined;
  readonly tracks: Map<Lane, Track>;
}

function covers(later: Use, earlier: Use): boolean {
  const [big, small] = [later.bytes, earlier.bytes];
  if (later.kind !== earlier.kind || small.low < big.low || small.high > big.high) return false;
  return ("runs" in big && big.runs.length === 2) || !firstOverlap(small, small, [big]);
}

/** Each merged use counts as its oldest part, which can hide a race but never invent one. */
function mergeByPlace(uses: Use[]): Use[] {
  const merged = new Map<string, Use>();
  for (const use of uses) {
    const place = `${use.step.call.stack.id} ${use.kind} ${use.sources?.[0].instruction}`;
    const oldest = merged.get(place);
    merged.set(place, oldest ? { ...oldest, bytes: union(oldest.bytes, use.bytes) } : use);
  }
  return [...merged.values()];
}

export class History {
  private readonly blocks = new Map<number, BlockHistory>();
  /** Tracks with uses that the host has not seen complete, and tracks with uses that it has. */
  private readonly unseen = new Map<Lane, Set<Track>>();
  private readonly seen = new Set<Track>();

  of(block: number): BlockHistory | undefined {
    return this.blocks.get(block);
  }

  hasUsesBeside(lane: Lane): boolean {
    for (const other of this.unseen.keys()) if (other !== lane) return true;
    for (const track of this.seen) if (track.lane !== lane) return true;
    return false;
  }

  add(use: Use, block: Block | undefined): void {
    const track = this.trackFor(use, block);
    const { uses } = track;
    for (let at = uses.length - 1; at >= 0 && at >= uses.length - LOOK_BACK; at--) {
      if (uses[at].step !== use.step && covers(use, uses[at])) uses.splice(at, 1);
    }
    uses.push(use);
    if (uses.length % MAX_USES === 0) uses.unshift(...mergeByPlace(uses.splice(0, uses.length - MAX_USES / 2)));
    if (use.seenAt < Infinity) this.seen.add(track);
    else this.unseenOf(track.lane).add(track);
  }

  /** The host has seen a lane's steps up to `id` complete; `at` is the latest id submitted by then. */
  markSeen(lane: Lane, id: number, at: number): void {
    if (id <= lane.seenId) return;
    lane.seenId = id;
    lane.seenAt = at;
    const tracks = this.unseen.get(lane);
    if (!tracks) return;
    for (const track of tracks) {
      for (const use of track.uses) if (use.step.id <= id) use.seenAt = Math.min(use.seenAt, at);
      if (track.uses.some(({ seenAt }) => seenAt < Infinity)) this.seen.add(track);
      if (track.uses.every(({ seenAt }) => seenAt < Infinity)) tracks.delete(track);
    }
    if (tracks.size === 0) this.unseen.delete(lane);
  }

  /** Drops what every step from id `horizon` on follows. */
  forgetBefore(horizon: number): void {
    for (const track of this.seen) this.keepOnly(track, ({ seenAt }) => seenAt >= horizon);
  }

  /** Freed bytes start afresh: whoever gets them next is ordered by the allocator. */
  forgetFreed({ block, bytes }: Use): void {
    for (const track of this.blocks.get(block)?.tracks.values() ?? []) {
      this.keepOnly(track, (use) => use.bytes.high <= bytes.low || use.bytes.low >= bytes.high);
    }
  }

  private keepOnly(track: Track, keep: (use: Use) => boolean): void {
    track.uses = track.uses.filter(keep);
    if (track.uses.every(({ seenAt }) => seenAt === Infinity)) this.seen.delete(track);
    if (track.uses.length > 0) return;
    const { lane, owner } = track;
    if (this.unseen.get(lane)?.delete(track) && this.unseen.get(lane)?.size === 0) this.unseen.delete(lane);
    owner.tracks.delete(lane);
    if (owner.tracks.size === 0) this.blocks.delete(owner.id);
  }

  private trackFor({ block: id, step: { lane } }: Use, block: Block | undefined): Track {
    let owner = this.blocks.get(id);
    if (!owner) {
      owner = { id, block, tracks: new Map() };
      this.blocks.set(id, owner);
    }
    let track = owner.tracks.get(lane);
    if (!track) {
      track = { lane, owner, uses: [] };
      owner.tracks.set(lane, track);
    }
    return track;
  }

  private unseenOf(lane: Lane): Set<Track> {
    let tracks = this.unseen.get(lane);
    if (!tracks) {
      tracks = new Set();
      this.unseen.set(lane, tracks);
    }
    return tracks;
  }
}
