// Memory that lives in the program's own address space: pageable memory, and what cannot be shared of registered memory.
import { closeSync, openSync, readSync, writeSync } from "node:fs";
import { PAGE_BYTES } from "../arena.ts";
import type { Update } from "../remote-updates.ts";

const WINDOW_BYTES = PAGE_BYTES / 4;

/** Neighbouring lanes share system calls, so each instruction must end with `settle`. */
export class RemoteMemory {
  private pid = 0;
  private fd: number | undefined;
  private readonly window = new Uint8Array(WINDOW_BYTES);
  private windowAddress = -1;
  private readonly pending = new Uint8Array(WINDOW_BYTES);
  private pendingAddress = 0;
  private pendingBytes = 0;
  private updates: Update[] = [];

  constructor(private readonly update: (updates: readonly Update[]) => bigint | undefined) {}

  /** This and `write` return false if the program has nothing mapped there. */
  read(pid: number, address: number, into: Uint8Array): boolean {
    this.select(pid);
    const start = address - (address % WINDOW_BYTES);
    if (address + into.length > start + WINDOW_BYTES) return this.transfer(readSync, into, into.length, address);
    if (!this.fetch(start)) return false;
    for (let i = 0; i < into.length; i++) into[i] = this.window[address - start + i];
    return true;
  }

  write(pid: number, address: number, bytes: Uint8Array): boolean {
    this.select(pid);
    if (!this.fetch(address - (address % WINDOW_BYTES))) return false;
    if (address !== this.pendingAddress + this.pendingBytes || this.pendingBytes + bytes.length > WINDOW_BYTES) {
      this.flush();
      this.pendingAddress = address;
    }
    this.pending.set(bytes, this.pendingBytes);
    this.pendingBytes += bytes.length;
    return true;
  }

  /** At most one for each lane. */
  post(update: Update): void {
    this.updates.push(update);
  }

  /** Returns what the last posted update found. */
  carryOut(): bigint | undefined {
    const { updates } = this;
    this.updates = [];
    return this.update(updates);
  }

  settle(): void {
    if (this.updates.length > 0) this.carryOut();
    this.flush();
    this.windowAddress = -1;
  }

  /** The file is tied to one program image, so it is not kept beyond a turn. */
  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }

  private fetch(start: number): boolean {
    if (start !== this.windowAddress) {
      this.windowAddress = this.transfer(readSync, this.window, WINDOW_BYTES, start) ? start : -1;
    }
    return this.windowAddress >= 0;
  }

  private flush(): void {
    if (this.pendingBytes > 0) this.transfer(writeSync, this.pending, this.pendingBytes, this.pendingAddress);
    this.pendingBytes = 0;
  }

  private select(pid: number): void {
    if (pid === this.pid) return;
    this.settle();
    this.close();
    this.pid = pid;
  }

  private transfer(
    call: (fd: number, buffer: Uint8Array, offset: number, length: number, position: number) => number,
    buffer: Uint8Array,
    length: number,
    address: number,
  ): boolean {
    try {
      this.fd ??= openSync(`/proc/${this.pid}/mem`, "r+");
      return call(this.fd, buffer, 0, length, address) === length;
    } catch {
      // The page is not mapped, or the process has gone.
      return false;
    }
  }
}
