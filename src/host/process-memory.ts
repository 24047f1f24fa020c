import { closeSync, openSync, readSync, writeSync } from "node:fs";
import { constants } from "node:os";
import { UserError } from "../base/user-error.ts";
import { PAGE_BYTES } from "../exec/arena.ts";
import { BadAddress, type ProgramMemory } from "../hip/program.ts";
import { type Bytes, pointerTo, viewBytes } from "../os/libc.ts";
import { threadsOf } from "../os/proc.ts";
import { system } from "../os/system.ts";

const GONE = -constants.errno.ESRCH;
const HIGHEST_ADDRESS = 2 ** 47;
/** A length beyond this is tried at its far end before any memory is set aside for it. */
const TRUSTED_BYTES = 2 ** 16;

/** Another process's memory, reached with process_vm_readv and process_vm_writev. */
export class ProcessMemory implements ProgramMemory {
  /** From then on its id may be another's. */
  ended = false;
  /** Told when something is wanted of a process that has ended. */
  onMissed: (() => void) | undefined;
  /** It may be why pages cannot be reached. */
  watch: { readonly isWatching: boolean; unwatchAtOnce(): void } | undefined;
  /** Any live thread will do, and the first may have left by pthread_exit. */
  private thread: number;

  constructor(private readonly pid: number) {
    this.thread = pid;
  }

  read(address: number, length: number): Uint8Array {
    if (length < 0 || (length > TRUSTED_BYTES && !this.isReadable(address, length))) {
      throw new BadAddress(address, "read");
    }
    const bytes = new Uint8Array(length);
    this.readInto(address, bytes);
    return bytes;
  }

  readInto(address: number, target: Bytes): void {
    const copied = this.copy(address, target, false);
    if (copied < target.length) throw new BadAddress(address + copied, "read");
  }

  write(address: number, source: Bytes): void {
    const copied = this.copy(address, source, true);
    if (copied < source.length) throw new BadAddress(address + copied, "write");
  }

  string(address: number): string {
    const pieces: Uint8Array[] = [];
    for (let next = address; ; ) {
      const piece = this.read(next, PAGE_BYTES - (next % PAGE_BYTES));
      const end = piece.indexOf(0);
      pieces.push(end < 0 ? piece : piece.subarray(0, end));
      if (end >= 0) return Buffer.concat(pieces).toString();
      next += piece.length;
    }
  }

  /** Even if nobody has been told of its end yet. */
  get isGone(): boolean {
    return this.copyThroughAnyThread(0, new Uint8Array(1), false) === GONE;
  }

  isReadable(address: number, length: number): boolean {
    const byte = new Uint8Array(1);
    return length === 0 || this.copy(address, byte, false) + this.copy(address + length - 1, byte, false) === 2;
  }

  private copy(address: number, bytes: Bytes, writes: boolean): number {
    if (bytes.length === 0 || !(address >= 0 && address < HIGHEST_ADDRESS)) return 0;
    let copied = this.ended ? GONE : this.copyThroughAnyThread(address, bytes, writes);
    if (copied < bytes.length && !this.ended && this.watch?.isWatching) {
      if (this.copyPastProtection(address, bytes, writes)) return bytes.length;
      this.watch.unwatchAtOnce();
      copied = this.copyThroughAnyThread(address, bytes, writes);
    }
    if (copied === GONE) this.onMissed?.();
    if (copied === -constants.errno.EPERM || copied === -constants.errno.ENOSYS) {
      throw new UserError(
        `cannot read the memory of process ${this.pid}: process_vm_readv is not allowed. The program must not be ` +
          "set-user-ID, kernel.yama.ptrace_scope must be 0 or 1, and a container's seccomp profile must allow the call",
      );
    }
    return Math.max(copied, 0);
  }

  /** As a debugger does. It cannot write to shared pages. */
  private copyPastProtection(address: number, bytes: Bytes, writes: boolean): boolean {
    const view = "pointer" in bytes ? viewBytes(bytes.pointer, bytes.length) : bytes;
    let fd: number | undefined;
    try {
      fd = openSync(`/proc/${this.thread}/mem`, "r+");
      return (
        (writes ? writeSync(fd, view, 0, view.length, address) : readSync(fd, view, 0, view.length, address)) ===
        view.length
      );
    } catch {
      return false;
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  private copyThroughAnyThread(address: number, bytes: Bytes, writes: boolean): number {
    const copy = (): number =>
      system().copyWithProcess(this.thread, address, pointerTo(bytes), bytes.length, Number(writes));
    let copied = copy();
    for (const thread of copied === GONE ? threadsOf(this.pid) : []) {
      this.thread = thread;
      copied = copy();
      if (copied !== GONE) break;
    }
    return copied;
  }
}
