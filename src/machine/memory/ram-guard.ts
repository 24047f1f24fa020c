// GPU memory takes RAM where it is touched. When there is no more, Linux would kill some process without a word,
// perhaps hipsan itself, so the run is stopped just before.
import { type Room, roomsForMemory } from "../../os/ram.ts";

const MIB = 2 ** 20;
const LOOK_EVERY_MS = 25;
/** Growth is summed up to this much before the system is asked again. */
const STEP_BYTES = 16 * MIB;
/** The part of a limit that is left for the report and for others. */
const SPARED_SHARE = 1 / 32;

export const ramSize = (bytes: number): string =>
  bytes < 1024 * MIB ? `${Math.round(bytes / MIB)} MiB` : `${(bytes / 1024 / MIB).toFixed(1)} GiB`;

export class RamGuard {
  private lastLook = 0;
  private readonly timer = setInterval(() => this.admits(0), LOOK_EVERY_MS).unref();

  constructor(
    private readonly arena: { readonly residentBytes: number },
    private readonly userLimit: number | undefined,
    private readonly onExhausted: (message: string) => void,
  ) {}

  /** Whether `coming` bytes that have no RAM yet may be touched. If not, `onExhausted` has been called. */
  admits(coming: number): boolean {
    const resident = this.arena.residentBytes;
    const growth = resident - this.lastLook;
    if (growth < 0) this.lastLook = resident;
    // Memory that others take is no reason to stop a run that has stopped growing.
    if (growth + coming < STEP_BYTES) return true;
    this.lastLook = resident;
    const full = this.rooms(resident, growth).find(({ left }) => left < coming);
    if (!full) return true;
    const more = coming > 0 ? ` and is about to touch ${ramSize(coming)} more` : "";
    this.onExhausted(
      `out of memory: the run has touched ${ramSize(resident)} of GPU and pinned memory${more}, ` +
        `and ${full.owner} allows ${ramSize(full.limit)} in all`,
    );
    return false;
  }

  close(): void {
    clearInterval(this.timer);
  }

  private rooms(resident: number, growth: number): Room[] {
    const { userLimit } = this;
    const rooms = roomsForMemory().map((room) => ({
      ...room,
      left: room.left - Math.max(room.limit * SPARED_SHARE, Math.min(2 * growth, room.limit / 8)),
    }));
    return userLimit ? [{ owner: "--memory-limit", limit: userLimit, left: userLimit - resident }, ...rooms] : rooms;
  }
}
