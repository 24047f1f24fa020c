// Copies and fills, as tasks for streams.

import { byteCount, hex } from "../../base/text.ts";
import { PAGE_BYTES } from "../../exec/arena.ts";
import { type Bytes, moveBytes } from "../../os/libc.ts";
import type { Call } from "../call.ts";
import type { Operation, Task, Touch } from "../operation.ts";
import { Refusal } from "../refusal.ts";
import type { BackedAllocation } from "./allocation.ts";
import { type Box, checkGranted, extentOf, type Located, locate, type Shape } from "./box.ts";
import { reportMisuse } from "./misuse.ts";

/** Between two looks at how much RAM is left. */
const CHUNK_BYTES = 2 ** 26;
const BOUNCE_BYTES = 2 ** 24;
/** From this size on, zeros are cheaper as holes than as pages. */
const HOLE_BYTES = 2 ** 25;
/** The same for a block's first fill, which mostly finds holes already. RCCL clears gigabytes so, and uses little. */
const FIRST_HOLE_BYTES = 2 ** 18;
const filledBlocks = new WeakSet<object>();
/** Clearing this much of a block, or all of one a quarter as large, would take more RAM for the shadow than it is worth. */
const UNTRACKED_BYTES = 2 ** 32;
const PARTLY_CLEARED =
  "the init check stopped following an allocation of which one call cleared 4 GiB or more, and took the rest as written";

/** A run of bytes in one place: the arena, an array of the caller's, or else the program. */
export interface Run {
  address: number;
  bytes: number;
  allocation?: BackedAllocation;
  arenaOffset?: number;
  data?: Uint8Array;
}

function isCheaperAsHole({ bytes, allocation }: Run): boolean {
  if (bytes < FIRST_HOLE_BYTES || !allocation || filledBlocks.has(allocation.block)) return bytes >= HOLE_BYTES;
  filledBlocks.add(allocation.block);
  return true;
}

function runAt({ box, allocations }: Located, address: number, wanted: number): Run {
  const most = Math.min(wanted, CHUNK_BYTES);
  if (box.data) return { address, bytes: most, data: box.data.subarray(address, address + most) };
  const allocation = allocations.find(({ high }) => address < high);
  if (!allocation) return { address, bytes: most };
  const { high, shift } = allocation.context.process.space.extentAt(allocation, address);
  const bytes = Math.min(most, high - address);
  if (shift !== undefined) return { address: address + shift, bytes, allocation };
  const arenaOffset = allocation.block.offset + allocation.offset + address - allocation.low;
  return { address, bytes, allocation, arenaOffset };
}

const rowStart = (box: Box, row: number, slice: number): number =>
  box.address + row * (box.pitch ?? 0) + slice * (box.slicePitch ?? 0);

/** Rows that follow each other without a gap on all sides are one row. */
function merged(shape: Shape, boxes: Box[]): Shape {
  const { width, height, depth } = shape;
  if (height > 1 && boxes.some(({ pitch }) => pitch !== width)) return shape;
  if (depth > 1 && boxes.some(({ slicePitch }) => slicePitch !== width * height)) return shape;
  return { width: width * height * depth, height: 1, depth: 1 };
}

function touchesOf(side: Located, shape: Shape, write: boolean): Touch[] {
  const { box, allocations } = side;
  const touches: Touch[] = [];
  const rows = allocations.length === 1 ? shape.height : 1;
  for (let slice = 0; allocations.length > 0 && slice < shape.depth; slice++) {
    for (let row = 0; row < shape.height; row += rows) {
      const start = rowStart(box, row, slice);
      for (const { block, offset, low, high } of allocations) {
        const [from, to] = [Math.max(start, low), Math.min(start + shape.width, high)];
        if (from >= to) continue;
        const touch = { block: block.id, offset: offset + from - low, bytes: to - from, write };
        touches.push(rows > 1 ? { ...touch, rows, pitch: box.pitch } : touch);
      }
    }
  }
  return touches;
}

/** The pages of registered memory are another file's. */
const isInArenaFile = ({ allocation }: Run): boolean => allocation?.kind !== "registered";

const isZero = (pattern: Uint8Array): boolean => pattern.every((byte) => byte === 0);

function repeat(pointer: number, bytes: number, pattern: Uint8Array): void {
  const tile = Buffer.alloc(Math.min(bytes, pattern.length * 2 ** 14), pattern);
  for (let done = 0; done < bytes; done += tile.length) {
    moveBytes({ pointer: pointer + done, length: Math.min(tile.length, bytes - done) }, tile);
  }
}

/** Moves the bytes of one operation. */
class Mover {
  private readonly process;

  constructor(private readonly call: Call) {
    this.process = call.thread.process;
  }

  copy(to: Run, from: Run, bytes: number): void {
    const [target, source] = [this.bytesOf(to, bytes), this.bytesOf(from, bytes)];
    this.expectTouch(to, bytes);
    if (target && source) moveBytes(target, source);
    else if (target) this.read(from.address, target);
    else if (source) this.write(to.address, source);
    else {
      const bounce = new Uint8Array(Math.min(bytes, BOUNCE_BYTES));
      for (let done = 0; done < bytes; done += bounce.length) {
        const part = bounce.subarray(0, bytes - done);
        this.read(from.address + done, part);
        this.write(to.address + done, part);
      }
    }
    this.process.machine.events.emit("copied", this.call, to, from, bytes);
  }

  /** `pattern` starts with the byte that belongs at the run's start. */
  fill(to: Run, pattern: Uint8Array): void {
    const { bytes, arenaOffset } = to;
    const { arena } = this.process.machine;
    if (arenaOffset === undefined) this.write(to.address, Buffer.alloc(bytes, pattern));
    else if (isZero(pattern) && isInArenaFile(to) && isCheaperAsHole(to)) arena.zero(arenaOffset, bytes);
    else {
      this.expectTouch(to, bytes);
      if (pattern.every((byte) => byte === pattern[0])) arena.fill(arenaOffset, bytes, pattern[0]);
      else repeat(arena.pointerTo(arenaOffset), bytes, pattern);
    }
    this.process.machine.events.emit("filled", to);
  }

  private expectTouch(run: Run, bytes: number): void {
    const { arenaOffset } = run;
    if (arenaOffset === undefined || !isInArenaFile(run) || bytes < HOLE_BYTES) return;
    const { arena, ram } = this.process.machine;
    const isFresh = arena.nextTouched(arenaOffset) >= arenaOffset + bytes / 2;
    if (!ram.admits(isFresh ? bytes : 0)) throw new Refusal("OutOfMemory", "the host has no more memory");
  }

  private bytesOf({ arenaOffset, data }: Run, bytes: number): Bytes | undefined {
    if (arenaOffset === undefined) return data?.subarray(0, bytes);
    return { pointer: this.process.machine.arena.pointerTo(arenaOffset), length: bytes };
  }

  private read(address: number, target: Bytes): void {
    this.inProgram("read", address, () => this.process.space.host?.memory.readInto(address, target));
  }

  private write(address: number, source: Bytes): void {
    this.inProgram("write", address, () => this.process.space.host?.memory.write(address, source));
  }

  private inProgram(verb: string, address: number, access: () => void): void {
    try {
      access();
    } catch {
      const message = `${this.call.name} could not ${verb} host memory in the range that starts at ${hex(address)}`;
      // A process that has gone has no memory, which is no fault of this call's.
      if (this.process.space.hostIsAlive) {
        const help = "the host buffer is too short, is read-only, or was given back before the copy ran.";
        reportMisuse(this.call, { kind: "invalid-address", message, help, spans: [] });
      }
      throw new Refusal("InvalidValue", message);
    }
  }
}

export interface Transfer extends Task {
  /** The memory on each side when the task was made: none for pageable memory and arrays. */
  readonly target: BackedAllocation | undefined;
  readonly source: BackedAllocation | undefined;
  /** Where the sides start that are pageable memory. */
  readonly pageable: number[];
  parameters?: object;
  /** Why its last run was cut short. The misuse has been reported. */
  failure: Refusal | undefined;
}

function transfer(
  kind: "copy" | "fill",
  shape: Shape,
  target: Located,
  source: Located | undefined,
  run: (operation: Operation) => void,
): Transfer {
  const task: Transfer = {
    kind,
    target: target.allocations[0],
    source: source?.allocations[0],
    pageable: [target, source].flatMap((side) =>
      side?.allocations.length === 0 && !side.box.data ? side.box.address : [],
    ),
    failure: undefined,
    willTouch: () => [...(source ? touchesOf(source, shape, false) : []), ...touchesOf(target, shape, true)],
    describe: () => `${kind} of ${byteCount(shape.width * shape.height * shape.depth)}`,
    start(operation) {
      try {
        run(operation);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        task.failure = error;
      }
      return undefined;
    },
  };
  return task;
}

/** Checks both sides now, and again each time that it runs. The shape must not be empty. */
export function copyTask(call: Call, to: Box, from: Box, wholeShape: Shape): Transfer {
  const shape = merged(wholeShape, [to, from]);
  const sides = (moment: "call" | "run"): [Located, Located] => [
    locate(call, "would write", to, extentOf(to, shape), moment),
    locate(call, "would read", from, extentOf(from, shape), moment),
  ];
  return transfer("copy", shape, ...sides("call"), (operation) => {
    const [target, source] = sides("run");
    checkGranted(call, target, true);
    checkGranted(call, source, false);
    operation.touches = [...touchesOf(source, shape, false), ...touchesOf(target, shape, true)];
    const mover = new Mover(call);
    for (let slice = 0; slice < shape.depth; slice++) {
      for (let row = 0; row < shape.height; row++) {
        for (let done = 0; done < shape.width; ) {
          const into = runAt(target, rowStart(to, row, slice) + done, shape.width - done);
          const outOf = runAt(source, rowStart(from, row, slice) + done, into.bytes);
          mover.copy(into, outOf, outOf.bytes);
          done += outOf.bytes;
        }
      }
    }
  });
}

/** Repeats `pattern` along each row. The width is in bytes, and the shape must not be empty. */
export function fillTask(call: Call, to: Box, pattern: Uint8Array, wholeShape: Shape): Transfer {
  const shape = merged(wholeShape, [to]);
  const side = (moment: "call" | "run"): Located => locate(call, "would fill", to, extentOf(to, shape), moment, false);
  return transfer("fill", shape, side("call"), undefined, (operation) => {
    const target = side("run");
    checkGranted(call, target, true);
    operation.touches = touchesOf(target, shape, true);
    for (const { block } of shape.width >= UNTRACKED_BYTES / 4 && isZero(pattern) ? target.allocations : []) {
      const { space, machine } = call.thread.process;
      const isWhole = shape.width >= block.size - PAGE_BYTES;
      if (!block.hasShadow || !(isWhole || shape.width >= UNTRACKED_BYTES)) continue;
      space.takeAsWritten(block);
      if (machine.options.checks.has("init") && !isWhole) machine.options.onNote?.(PARTLY_CLEARED);
    }
    const mover = new Mover(call);
    for (let slice = 0; slice < shape.depth; slice++) {
      for (let row = 0; row < shape.height; row++) {
        for (let done = 0; done < shape.width; ) {
          const into = runAt(target, rowStart(to, row, slice) + done, shape.width - done);
          const phase = done % pattern.length;
          mover.fill(into, phase === 0 ? pattern : pattern.map((_, at) => pattern[(at + phase) % pattern.length]));
          done += into.bytes;
        }
      }
    }
  });
}
