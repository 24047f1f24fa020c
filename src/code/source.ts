import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { UserError } from "../base/user-error.ts";

/** Input that is not what it claims to be, or that passes a stated limit. The message is fit for users. */
export class FormatError extends UserError {}

/** No single read or code object may be larger. */
export const MAX_BYTES = 2 ** 31 - 1;

/** Random-access bytes: a file, a buffer or a program's memory. */
export interface ByteSource {
  /** `Infinity` where the end is not known, as in a program's memory. */
  size: number;
  /** Returns fewer bytes than asked for where the source ends. It may put them in `spare`, which has room for all. */
  read(offset: number, length: number, spare?: Uint8Array): Uint8Array;
}

export interface FileSource extends ByteSource {
  close(): void;
}

export function bufferSource(bytes: Uint8Array): ByteSource {
  return { size: bytes.length, read: (offset, length) => bytes.subarray(offset, offset + length) };
}

export function openFile(path: string): FileSource {
  const fd = openSync(path, "r");
  const { size } = fstatSync(fd);
  return {
    size,
    read(offset, length) {
      const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(length, size - offset)));
      let done = 0;
      while (done < bytes.length) {
        const count = readSync(fd, bytes, done, bytes.length - done, offset + done);
        if (count === 0) break;
        done += count;
      }
      return bytes.subarray(0, done);
    },
    close: () => closeSync(fd),
  };
}

export function withFile<T>(path: string, use: (source: ByteSource) => T): T {
  const file = openFile(path);
  try {
    return use(file);
  } finally {
    file.close();
  }
}

export function slice(source: ByteSource, start: number, length = Number.POSITIVE_INFINITY): ByteSource {
  const size = Math.max(0, Math.min(length, source.size - start));
  return {
    size,
    read: (offset, count, spare) =>
      offset < size ? source.read(start + offset, Math.min(count, size - offset), spare) : new Uint8Array(),
  };
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** `what` names the bytes in the error, such as "the bundle's header". */
export function readExactly(source: ByteSource, offset: number, length: number, what: string): Buffer {
  const truncated = (): FormatError =>
    new FormatError(`the data is truncated: it ends before ${what} (${length} bytes at offset ${offset})`);
  if (offset + length > Math.min(source.size, Number.MAX_SAFE_INTEGER)) throw truncated();
  if (length > MAX_BYTES) throw new FormatError(`${what} takes ${length} bytes; the limit is 2 GiB`);
  const bytes = source.read(offset, length);
  if (bytes.length < length) throw truncated();
  return asBuffer(bytes);
}

/** Loses precision past 2^53, where every bounds check refuses it anyway. */
export function readU64(bytes: Buffer, offset: number): number {
  return bytes.readUInt32LE(offset) + bytes.readUInt32LE(offset + 4) * 2 ** 32;
}

export function startsWith(source: ByteSource, magic: string): boolean {
  return asBuffer(source.read(0, magic.length)).toString("latin1") === magic;
}
