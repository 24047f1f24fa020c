// The objects that a `Machine` gives out. Addresses are numbers, and sizes are in bytes.

import type { Access } from "../machine/memory/grants.ts";

export type { Access };

export interface Device {
  readonly index: number;
  /** Such as "AMD Instinct MI300X" and "gfx942". Without the option `gpu`, the first code to be loaded settles them. */
  readonly name: string;
  readonly target: string;
  readonly nullStream: Stream;
  /** A blocking stream waits for the null stream, and the null stream for it. */
  createStream(options?: { blocking?: boolean }): Stream;
  malloc(bytes: number, kind?: "device" | "pinned" | "managed"): number;
  /** Lets this device's kernels use the other's allocations. */
  enablePeerAccess(owner: Device): void;
  /** Memory with no address, for `Machine.map`. */
  createMemory(bytes: number): PhysicalMemory;
  createPool(): Pool;
  synchronize(): Promise<void>;
}

export interface PhysicalMemory {
  /** The memory stays for as long as it is mapped. */
  release(): void;
}

export interface Pool {
  setAccess(device: Device, access: Access): void;
  /** Gives back idle memory beyond this much. */
  trim(keptBytes: number): void;
}

/** A number or a bigint is an address or an integer. Pass floats and structs as their bytes: `Float32Array.of(0.5)`. */
export type KernelArgument = number | bigint | ArrayBufferView;

export interface LaunchOptions {
  /** In blocks, and in threads. */
  grid: number | readonly number[];
  block: number | readonly number[];
  sharedBytes?: number;
  args?: readonly KernelArgument[];
}

/** Work runs in the order queued, whenever the caller yields to the event loop. */
export interface Stream {
  readonly device: Device;
  launch(kernel: Kernel, options: LaunchOptions): void;
  /** The data is taken at once. */
  write(address: number, data: ArrayBufferView): void;
  /** Waits for the stream. */
  read(address: number, bytes: number): Promise<ArrayBuffer>;
  copy(to: number, from: number, bytes: number): void;
  fill(address: number, byte: number, bytes: number): void;
  /** From the device's default pool unless one is given. */
  malloc(bytes: number, pool?: Pool): number;
  free(address: number): void;
  record(): StreamEvent;
  wait(event: StreamEvent): void;
  synchronize(): Promise<void>;
}

export interface StreamEvent {
  synchronize(): Promise<void>;
}

export interface Kernel {
  /** Demangled. */
  readonly name: string;
}

export interface Code {
  /** By its mangled name, or by its plain name if no other kernel shares that. */
  kernel(name: string): Kernel;
  /** The address of a device's copy of a `__device__` variable, by its mangled name. */
  variable(name: string, device: Device): number;
  unload(): Promise<void>;
}
