// The last writes to words that may be flags. Coherent stores and atomics are known with their values. Of other writes
// only the operation is known, and for kernels only while the streams check records footprints.
import { contains } from "../../base/byte-set.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation, Touch } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import { readWord } from "../../machine/value-tasks.ts";
import type { Footprint } from "../streams/events.ts";
import { instructionsAt } from "../streams/footprints.ts";
import type { FlagWrite } from "./flag-writes.ts";
import { physicalPlace } from "./stall.ts";

const WRITES_FOR_EACH_WORD = 4;
const WORDS = 4096;
const RECENT_OPERATIONS = 256;

export interface Write {
  /** Grows with time. */
  moment: number;
  operation: Operation;
  launch?: RunningLaunch;
  flag?: FlagWrite;
  /** For a kernel's plain store. */
  instruction?: number;
}

interface PlainWrites extends Write {
  touches: readonly Touch[];
  footprints: readonly Footprint[];
}

function covers({ offset, bytes, rows = 1, pitch = bytes }: Touch, at: number): boolean {
  return at >= offset && at < offset + rows * pitch && (at - offset) % pitch < bytes;
}

export class Writers {
  private readonly flags = new Map<string, Write[]>();
  private readonly recent: PlainWrites[] = [];
  private operations = 0;
  private moments = 0;

  constructor(
    machine: Machine,
    private readonly onNewValue: () => void,
  ) {
    machine.events.on("kernelEvent", (event, launch) => {
      if (event.type === "flag-write") this.addFlag(event, launch);
      // Bitmaps can be large.
      if (event.type === "footprints")
        this.addPlain(launch.operation, launch, [], event.footprints.filter(isSmallWrite));
    });
    machine.events.on("finished", (operation) => {
      if (operation.touches && operation.task.kind !== "free")
        this.addPlain(operation, undefined, operation.touches, []);
    });
  }

  /** Oldest first. */
  of(process: Process, address: number): Write[] {
    const flagged = this.flags.get(physicalPlace(process, address)) ?? [];
    const allocation = process.space.current(address);
    if (!allocation) return flagged;
    const [id, at] = [allocation.block.id, allocation.offset + address - allocation.low];
    const plain = this.recent.flatMap((write) => {
      if (write.launch && flagged.some(({ launch }) => launch === write.launch)) return [];
      const footprint = write.footprints.find(({ block, bytes }) => block === id && contains(bytes, at));
      const touched = write.touches.some((touch) => touch.write && touch.block === id && covers(touch, at));
      return footprint || touched
        ? [{ ...write, instruction: footprint && instructionsAt(footprint.sources, at).at(0) }]
        : [];
    });
    const since = flagged.length === WRITES_FOR_EACH_WORD ? flagged[0].moment : 0;
    const all = [...flagged, ...plain.filter(({ moment }) => moment > since)];
    return all.sort((a, b) => a.moment - b.moment).slice(-WRITES_FOR_EACH_WORD);
  }

  private addPlain(
    operation: Operation,
    launch: RunningLaunch | undefined,
    touches: readonly Touch[],
    footprints: Footprint[],
  ): void {
    if (touches.length + footprints.length === 0) return;
    this.recent[this.operations++ % RECENT_OPERATIONS] = {
      moment: ++this.moments,
      operation,
      launch,
      touches,
      footprints,
    };
  }

  private addFlag(flag: FlagWrite, launch: RunningLaunch): void {
    const { operation } = launch;
    const { process } = operation.stream;
    if (flag.expected !== undefined && readWord(process, flag.address, flag.bytes) !== flag.expected) return;
    // Adding zero is a way to read.
    if (flag.value === 0n && (flag.operation === "add" || flag.operation === "or")) return;
    const place = physicalPlace(process, flag.address);
    const writes = this.flags.get(place) ?? [];
    const last = writes.at(-1);
    const repeats =
      last?.launch === launch && last.flag?.value === flag.value && last.flag.operation === flag.operation;
    if (repeats && flag.operation !== "add") return;
    if (!repeats) this.onNewValue();
    if (writes.push({ moment: ++this.moments, operation, launch, flag }) > WRITES_FOR_EACH_WORD) writes.shift();
    this.flags.delete(place);
    this.flags.set(place, writes);
    if (this.flags.size > WORDS) for (const old of [...this.flags.keys()].slice(0, WORDS / 2)) this.flags.delete(old);
  }
}

const isSmallWrite = ({ kind, bytes }: Footprint): boolean =>
  kind === "write" && "runs" in bytes && bytes.runs.length <= 64;
