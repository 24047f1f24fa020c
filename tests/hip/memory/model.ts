// The rules of memory, as plainly as they can be written: lists that are searched from end to end. It shares no code
// with the runtime. Each method gives the kind of finding that the step must raise, if any.
export const PAGE = 4096;

export type Access = "none" | "read" | "read-write";
export type Verdict = string | undefined;
/** The bytes that are known, by offset. */
export type Bytes = Map<number, number>;

export interface Range {
  low: number;
  size: number;
  live: boolean;
}

export interface Memory extends Range {
  kind: "device" | "pinned" | "managed" | "pool" | "mapping";
  gpu: number;
  bytes: Bytes;
  access: Access[];
}

export interface Handle {
  size: number;
  bytes: Bytes;
  held: boolean;
}

const holds = ({ low, size }: Range, address: number) => address >= low && address < low + size;
const overlaps = (range: Range, low: number, size: number) => range.low < low + size && low < range.low + range.size;

export class Model {
  memories: Memory[] = [];
  readonly reservations: Range[] = [];
  readonly peers = new Set<string>();

  at(address: number): Memory | undefined {
    return this.memories.find((memory) => memory.live && holds(memory, address));
  }

  add(kind: Memory["kind"], gpu: number, low: number, size: number, bytes: Bytes = new Map()): void {
    this.memories = this.memories.filter((old) => !overlaps(old, low, size));
    this.memories.push({ kind, gpu, low, size, live: true, bytes, access: ["none", "none"] });
  }

  free(address: number): Verdict {
    const memory = this.at(address);
    if (memory?.low !== address || memory.kind === "mapping") return "invalid-free";
    memory.live = false;
    return undefined;
  }

  map(low: number, size: number, handle: Handle): Verdict {
    if (size > handle.size) return "invalid-mapping";
    if (this.mappingsIn(low, size).length > 0) return "double-map";
    if (!this.reservations.some((it) => it.live && holds(it, low) && holds(it, low + size - 1)))
      return "invalid-mapping";
    this.add("mapping", 0, low, size, handle.bytes);
    return undefined;
  }

  /** Unmapping and granting both take whole mappings with no gaps. */
  changeMappings(low: number, size: number, change: (mapping: Memory) => void): Verdict {
    const mappings = this.mappingsIn(low, size);
    const inside = mappings.every((it) => it.low >= low && it.low + it.size <= low + size);
    if (!inside || mappings.reduce((sum, it) => sum + it.size, 0) !== size) return "invalid-mapping";
    mappings.forEach(change);
    return undefined;
  }

  unreserve(reservation: Range): Verdict {
    if (!reservation.live || this.mappingsIn(reservation.low, reservation.size).length > 0) return "invalid-mapping";
    reservation.live = false;
    return undefined;
  }

  /** For one byte that lies in, or close to, something that was handed out. Without a GPU, by a copy. */
  touch(address: number, write: boolean, gpu?: number): Verdict {
    const memory = this.at(address);
    if (!memory) return this.miss(address);
    if (memory.kind === "mapping") {
      const grants = gpu === undefined ? memory.access : [memory.access[gpu]];
      return grants.some((it) => it === "read-write" || (it === "read" && !write)) ? undefined : "no-access";
    }
    const isOpen = memory.kind === "pinned" || memory.kind === "managed" || gpu === undefined || gpu === memory.gpu;
    return isOpen || this.peers.has(`${gpu} ${memory.gpu}`) ? undefined : "wrong-device";
  }

  private miss(address: number): Verdict {
    if (this.memories.some((it) => holds(it, address))) return "use-after-free";
    const reservation = this.reservations.find((it) => holds(it, address));
    if (reservation) return reservation.live ? "invalid-address" : "use-after-free";
    const neighbour = this.memories.find((it) => Math.abs(it.low - address) < 2 ** 20);
    return neighbour?.live ? "out-of-bounds" : "use-after-free";
  }

  private mappingsIn(low: number, size: number): Memory[] {
    return this.memories.filter((it) => it.live && it.kind === "mapping" && overlaps(it, low, size));
  }
}
