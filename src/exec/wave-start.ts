// Tells the runner and generated code how a launch's waves start.
import { MODE, TEMP_SGPR, WAVE_SYNC } from "../isa/registers.ts";
import { FIXED, ROW, ROWS_BYTES, sgprOffset, VGPR_BYTES } from "../jit/layout.ts";
import { getLong, setLong } from "./access/layout.ts";
import type { Arena } from "./arena.ts";
import { coordinatesIn } from "./grid.ts";
import type { KernelDescriptor } from "./kernel-descriptor.ts";
import type { Dim3, Launch } from "./launch.ts";
import { HIGH_REGISTERS, IMAGE, START } from "./runner.ts";

/** A buffer descriptor's second and fourth words for private memory: base 0, swizzled, with the lane id added. */
const SCRATCH_DESCRIPTOR = [0, 1 << 31, -1, (1 << 23) | (3 << 21) | (1 << 19)];
const TICKS_PER_SECOND = 1e8;
const MAX_CACHED_SHAPES = 256;

/** Whether x goes up, and y and z stay, along each row of a group's lanes. */
export const fitsRows = ([x, y, z]: Dim3): boolean => x % ROW === 0 || y * z === 1;

export class WaveStarter {
  private readonly images = new Map<number, { address: number; bytes: number }>();

  constructor(private readonly arena: Arena) {
    const words = arena.i32;
    for (let lane = 0; lane < 64; lane++) {
      words[FIXED.laneIds / 4 + lane] = lane;
      words[FIXED.laneMasks / 4 + lane] = -(((lane >> 2) >> (lane & 3)) & 1);
    }
  }

  setLaunch(launch: Launch, kernel: KernelDescriptor, groupCounts: Dim3, program: number): void {
    const words = this.arena.i32;
    words[FIXED.program / 4] = program;
    setLong(words, FIXED.codeBase, launch.image.address);
    setLong(words, FIXED.codeBytes, launch.image.size);
    setLong(words, FIXED.ldsBytes, launch.ldsBytes);
    setLong(words, FIXED.privateBytes, launch.privateBytes);
    words[START.position / 4] = kernel.entry;
    words[START.groupsAlongX / 4] = groupCounts[0];
    words[START.groupsAlongY / 4] = groupCounts[1];
    words[START.computeUnits / 4] = launch.computeUnits;
    for (let axis = 0; axis < 3; axis++)
      words[START.groupIdOffsets / 4 + axis] = sgprOffset(kernel.groupIdRegisters[axis] ?? TEMP_SGPR);
    words[START.highRegisters / 4 + MODE - HIGH_REGISTERS] = kernel.mode;
    setLong(words, START.highRegisters + 4 * (WAVE_SYNC - HIGH_REGISTERS), launch.waveSyncAddress);
    this.setUserRegisters(launch, kernel);
  }

  /** Kernels' clocks follow real time, so that one that waits a second takes a second. */
  catchUpClock(): void {
    const now = Math.floor(process.uptime() * TICKS_PER_SECOND);
    if (now > getLong(this.arena.i32, FIXED.clock)) setLong(this.arena.i32, FIXED.clock, now);
  }

  /** Under a seeded schedule, they follow the work done instead. */
  advanceClock(ticks: number): void {
    setLong(this.arena.i32, FIXED.clock, getLong(this.arena.i32, FIXED.clock) + ticks);
  }

  /** `keepsRows` says that the entry's code takes the thread ids as rows. */
  setEntry(entry: number, keepsRows: boolean): void {
    this.arena.i32[START.entry / 4] = entry;
    this.arena.i32[START.keepsRows / 4] = Number(keepsRows);
  }

  setGroupShape(shape: Dim3, kernel: KernelDescriptor): void {
    const { waveSize, threadIdRegisters, packedThreadIds } = kernel;
    const waveCount = Math.ceil((shape[0] * shape[1] * shape[2]) / waveSize);
    const imageBytes = IMAGE.lanes + threadIdRegisters * VGPR_BYTES;
    const key =
      ((shape[0] * 2048 + shape[1]) * 2048 + shape[2]) * 128 + waveSize + (packedThreadIds ? 0 : threadIdRegisters);
    let images = this.images.get(key);
    if (!images) {
      if (this.images.size === MAX_CACHED_SHAPES) this.forgetShapes();
      images = { address: this.arena.requireLocal(waveCount * imageBytes), bytes: waveCount * imageBytes };
      this.arena.u8.fill(0, images.address, images.address + images.bytes);
      this.drawImages(images.address, imageBytes, shape, kernel);
      this.images.set(key, images);
    }
    const words = this.arena.i32;
    words[START.waveImages / 4] = images.address;
    words[START.waveImageBytes / 4] = imageBytes;
    words[START.waveCount / 4] = waveCount;
  }

  private forgetShapes(): void {
    for (const { address, bytes } of this.images.values()) this.arena.freeLocal(address, bytes);
    this.images.clear();
  }

  private drawImages(address: number, imageBytes: number, shape: Dim3, kernel: KernelDescriptor): void {
    const words = this.arena.i32;
    for (let thread = 0; thread < shape[0] * shape[1] * shape[2]; thread++) {
      const image = address + Math.floor(thread / kernel.waveSize) * imageBytes;
      const lane = thread % kernel.waveSize;
      const [x, y, z] = coordinatesIn(shape, thread);
      const ids = kernel.packedThreadIds ? [x | (y << 10) | (z << 20)] : [x, y, z].slice(0, kernel.threadIdRegisters);
      words[image / 4 + (lane >> 5)] |= 1 << lane;
      ids.forEach((id, register) => {
        words[(image + IMAGE.lanes + register * VGPR_BYTES) / 4 + lane] = id;
        if (lane % ROW !== 0) return;
        for (let row = lane / ROW; row < 4; row += kernel.waveSize / ROW) {
          words[(image + IMAGE.rows + register * ROWS_BYTES) / 4 + row] = id;
        }
      });
    }
  }

  private setUserRegisters(launch: Launch, { userRegisters: user, preload }: KernelDescriptor): void {
    const words = this.arena.i32;
    const first = START.lowRegisters / 4;
    for (let register = 0; register < 32; register++) words[first + register] = 0;
    if (user.scratchDescriptor !== undefined) words.set(SCRATCH_DESCRIPTOR, first + user.scratchDescriptor);
    if (user.dispatchPacket !== undefined)
      setLong(words, 4 * (first + user.dispatchPacket), launch.dispatchPacketAddress);
    if (user.queue !== undefined) setLong(words, 4 * (first + user.queue), launch.queueAddress);
    if (user.kernarg !== undefined) setLong(words, 4 * (first + user.kernarg), launch.kernargAddress);
    if (user.dispatchId !== undefined) setLong(words, 4 * (first + user.dispatchId), launch.id);
    if (user.privateSize !== undefined) words[first + user.privateSize] = launch.privateBytes;
    for (let index = 0; index < preload.count; index++) {
      words[first + preload.register + index] = this.arena.view.getInt32(
        launch.kernargOffset + 4 * (preload.first + index),
        true,
      );
    }
  }
}
