// GPU memory takes RAM where it is touched. When there is no more, Linux would kill some process without a word,
// perhaps hipsan itself, so the run is stopped just before.
import { type Room, roomsForMemory } from "../../os/ram.ts";

const MIB = 2 ** 20;
const LOOK_EVERY_MS = 25;
/** Growth is summed up to this much before the system is asked again. */
const STEP_BYTES = 16 * MIB;
/** Left for the report and for others. A small run spares less, since it is not what has filled the host. */
const MOST_SPARED = 256 * MIB;

const SHADOWED = 1.25;
/** A kernel whose lanes each touch a new page can take this much, so turns get shorter as RAM runs out. */
const BYTES_FOR_EACH_INSTRUCTION = 2 ** 17;
const LEAST_FUEL = 500;

const ramSize = (bytes: number): string =>
  bytes < 1024 * MIB ? `${Math.round(bytes / MIB)} MiB` : `${(bytes / 1024 / MIB).toFixed(1)} GiB`;

interface Memory {
  readonly allocatedBytes: number;
  readonly residentBytes: number;
  fuelLimit: number;
}

export class RamGuard {
  /** At the last look. */
  private allocated = 0;
  private resident = 0;
  /** Not all that is allocated could be touched. */
  private isOvercommitted = false;
  private readonly timer = setInterval(() => this.admits(0), LOOK_EVERY_MS).unref();

  constructor(
    private readonly arena: Memory,
    private readonly options: { readonly memoryLimit?: number; readonly threads: number },
    private readonly onExhausted: (message: string) => void,
  ) {}

  /** For between the turns of kernels. It costs nothing while there is RAM for all that is allocated. */
  pace(): void {
    if (this.isOvercommitted || this.arena.allocatedBytes >= this.allocated + STEP_BYTES) this.admits(0);
  }

  /** Whether `coming` bytes that have no RAM yet may be touched. If not, `onExhausted` has been called. */
  admits(coming: number): boolean {
    const { arena } = this;
    const { allocatedBytes: allocated, residentBytes: resident } = arena;
    const growth = resident - this.resident;
    const isGrowing = growth + coming >= STEP_BYTES;
    if (!isGrowing && growth > -STEP_BYTES && allocated < this.allocated + STEP_BYTES) return true;
    [this.allocated, this.resident] = [allocated, resident];
    const [{ owner, limit, left }] = this.rooms(resident, growth).sort((a, b) => a.left - b.left);
    this.isOvercommitted = SHADOWED * allocated - resident > left;
    const fuel = Math.max(LEAST_FUEL, left / this.options.threads / BYTES_FOR_EACH_INSTRUCTION);
    arena.fuelLimit = this.isOvercommitted ? fuel : Infinity;
    // Memory that others take is no reason to stop a run that has stopped growing.
    if (!isGrowing || left >= coming) return true;
    const more = coming > 0 ? ` and is about to touch ${ramSize(coming)} more` : "";
    this.onExhausted(
      `out of memory: the run has touched ${ramSize(resident)} of GPU and pinned memory${more}, ` +
        `and ${owner} allows ${ramSize(limit)} in all`,
    );
    return false;
  }

  close(): void {
    clearInterval(this.timer);
  }

  private rooms(resident: number, growth: number): Room[] {
    const userLimit = this.options.memoryLimit;
    const rooms = roomsForMemory().map((room) => ({
      ...room,
      left:
        room.left -
        Math.max(Math.min(MOST_SPARED, room.limit / 16, resident / 2), Math.min(2 * growth, room.limit / 8)),
    }));
    return userLimit ? [{ owner: "--memory-limit", limit: userLimit, left: userLimit - resident }, ...rooms] : rooms;
  }
}
