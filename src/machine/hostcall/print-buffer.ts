// The buffer of kernels built with -mprintf-kind=buffered, which is printed when the launch ends. It starts with the
// bytes used and the bytes available. A record is a control word, the format or its hash, and the arguments.
import { asBuffer } from "../../code/source.ts";
import type { OutputStream } from "./printer.ts";

const HEADER_BYTES = 8;
const CONTROL_BYTES = 4;
const HASH_BYTES = 8;
const TO_STANDARD_ERROR = 1;
const HAS_HASH = 2;
const SIZE_SHIFT = 2;

/** With its terminator, in whole 64-bit words. */
const padded = (format: Buffer): Buffer => Buffer.concat([format], (format.length + 8) & ~7);

export class PrintBuffer {
  static readonly BYTES = 4 * 2 ** 20;
  readonly address: number;
  readonly #bytes: Buffer;

  constructor(bytes: Uint8Array, address: number) {
    this.address = address;
    this.#bytes = asBuffer(bytes);
    this.#empty();
  }

  /** Gives `print` each format with its arguments, and leaves the buffer empty. */
  drain(
    formats: Map<bigint, Buffer>,
    print: (stream: OutputStream, message: Buffer) => void,
  ): "read" | "full" | "unreadable" {
    let rest = this.#bytes.subarray(HEADER_BYTES, HEADER_BYTES + this.#bytes.readUInt32LE(0));
    const room = this.#bytes.length - 2 * HEADER_BYTES - rest.length;
    this.#empty();
    let largest = 0;
    while (rest.length >= CONTROL_BYTES) {
      const control = rest.readUInt32LE(0);
      const size = control >>> SIZE_SHIFT;
      if (size < CONTROL_BYTES + HASH_BYTES || size > rest.length) return "unreadable";
      let message = rest.subarray(CONTROL_BYTES, size);
      if (control & HAS_HASH) {
        const format = formats.get(message.readBigUInt64LE(0));
        if (!format) return "unreadable";
        message = Buffer.concat([padded(format), message.subarray(HASH_BYTES)]);
      }
      print(control & TO_STANDARD_ERROR ? "stderr" : "stdout", message);
      largest = Math.max(largest, size);
      rest = rest.subarray(size);
    }
    return room < largest ? "full" : "read";
  }

  #empty(): void {
    this.#bytes.writeUInt32LE(0, 0);
    this.#bytes.writeUInt32LE(this.#bytes.length - HEADER_BYTES, 4);
  }
}
