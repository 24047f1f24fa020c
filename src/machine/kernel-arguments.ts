// What a kernel finds in memory when it starts: its dispatch packet, its queue, and its arguments, hidden ones included.
import type { KernelArgument } from "../code/metadata.ts";
import { groupCount } from "../exec/grid.ts";
import type { Launch } from "../exec/launch.ts";
import { LDS_APERTURE, PRIVATE_APERTURE } from "../isa/registers.ts";

/** Where each lies in a launch's memory. */
export const PACKET_AT = 0;
export const QUEUE_AT = 64;
export const GRID_INFO_AT = 384;
export const WAVE_SYNC_AT = 512;
export const ARGUMENTS_AT = 768;

/** A kernel dispatch packet with a barrier and system-wide fences, in three dimensions. */
const PACKET_HEADER = 0x0003_1502;
const HIGH_HALF = 2 ** 32;

export function setU64(view: DataView, at: number, value: number): void {
  view.setUint32(at, value >>> 0, true);
  view.setUint32(at + 4, value / HIGH_HALF, true);
}

export function writePacketAndQueue(view: DataView, launch: Launch): void {
  view.setUint32(PACKET_AT, PACKET_HEADER, true);
  for (let axis = 0; axis < 3; axis++) {
    view.setUint16(PACKET_AT + 4 + 2 * axis, launch.group[axis], true);
    view.setUint32(PACKET_AT + 12 + 4 * axis, launch.grid[axis], true);
  }
  view.setUint32(PACKET_AT + 24, launch.privateBytes, true);
  view.setUint32(PACKET_AT + 28, launch.ldsBytes, true);
  setU64(view, PACKET_AT + 32, launch.image.address + launch.descriptor);
  setU64(view, PACKET_AT + 40, launch.kernargAddress);
  view.setUint32(QUEUE_AT + 64, LDS_APERTURE / HIGH_HALF, true);
  view.setUint32(QUEUE_AT + 68, PRIVATE_APERTURE / HIGH_HALF, true);
}

/** A cooperative launch's place among those that synchronise with it. A launch on one device is the only one. */
export interface GridInfo {
  index: number;
  count: number;
  /** The work-items of the grids before this one, and of all. */
  itemsBefore: number;
  itemsInAll: number;
  /** The device address of eight zeroed bytes that all the grids share. */
  sharedBarrier: number;
}

export function writeGridInfo(view: DataView, launch: Launch, info: GridInfo): void {
  setU64(view, GRID_INFO_AT, info.sharedBarrier);
  view.setUint32(GRID_INFO_AT + 8, info.index, true);
  view.setUint32(GRID_INFO_AT + 12, info.count, true);
  setU64(view, GRID_INFO_AT + 16, info.itemsBefore);
  setU64(view, GRID_INFO_AT + 24, info.itemsInAll);
  // The eight bytes between are this grid's own barrier.
  view.setUint32(GRID_INFO_AT + 40, groupCount(launch), true);
}

/** The value of a hidden argument that follows from the launch alone. */
export type GeometryArgument = (launch: Launch, dynamicLds: number) => number;

const byAxis = (name: string, value: (launch: Launch, axis: number) => number): [string, GeometryArgument][] =>
  ["x", "y", "z"].map((letter, axis) => [`${name}_${letter}`, (launch) => value(launch, axis)]);

export const GEOMETRY_ARGUMENTS: ReadonlyMap<string, GeometryArgument> = new Map<string, GeometryArgument>([
  ...byAxis("hidden_block_count", ({ grid, group }, axis) => Math.floor(grid[axis] / group[axis])),
  ...byAxis("hidden_group_size", ({ group }, axis) => group[axis]),
  ...byAxis("hidden_remainder", ({ grid, group }, axis) => grid[axis] % group[axis]),
  ["hidden_grid_dims", () => 3],
  ["hidden_dynamic_lds_size", (_launch, dynamicLds) => dynamicLds],
  ["hidden_shared_base", () => LDS_APERTURE / HIGH_HALF],
  ["hidden_private_base", () => PRIVATE_APERTURE / HIGH_HALF],
  ["hidden_queue_ptr", (launch) => launch.queueAddress],
]);

export function writeArgument(view: DataView, { offset, size }: KernelArgument, value: number): void {
  if (size === 8) setU64(view, ARGUMENTS_AT + offset, value);
  else if (size === 4) view.setUint32(ARGUMENTS_AT + offset, value, true);
  else if (size === 2) view.setUint16(ARGUMENTS_AT + offset, value, true);
}
