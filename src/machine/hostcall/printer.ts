// Device printf. A message comes in pieces of up to seven words, each after a descriptor word that names it.
import { formatMessage } from "./format.ts";

export type OutputStream = "stdout" | "stderr";

const BEGIN = 1;
const END = 2;
const ID_SHIFT = 8n;

export class Printer {
  /** The latest message for standard error, which is where a failed assertion says why. */
  lastError?: string;
  readonly #unfinished = new Map<bigint, Buffer[]>();
  #finished: { stream: OutputStream; texts: Buffer[] }[] = [];
  #lastId = 0n;

  /** Leaves in the slot the descriptor for the next piece or, after the last, printf's result. */
  accept(slot: BigUint64Array): void {
    const flags = Number(slot[0] & 0xffn);
    const id = flags & BEGIN ? ++this.#lastId : slot[0] >> ID_SHIFT;
    const pieces = this.#unfinished.get(id) ?? [];
    pieces.push(Buffer.from(new Uint8Array(slot.buffer, slot.byteOffset + 8, 8 * (flags >> 5))));
    if (flags & END) {
      this.#unfinished.delete(id);
      // The first word chooses the stream.
      const message = Buffer.concat(pieces);
      slot[0] = BigInt(this.add(message[0] & 1 ? "stderr" : "stdout", message.subarray(8)));
    } else {
      this.#unfinished.set(id, pieces);
      slot[0] = id << ID_SHIFT;
    }
  }

  /** Prints the finished messages in order, joining neighbours for the same stream. */
  flush(print: (stream: OutputStream, bytes: Uint8Array) => void): void {
    for (const { stream, texts } of this.#finished) print(stream, Buffer.concat(texts));
    this.#finished = [];
  }

  /** Takes a format with its arguments, and returns the length of the text. */
  add(stream: OutputStream, message: Buffer): number {
    const text = formatMessage(message);
    if (stream === "stderr") this.lastError = text.toString().trim();
    const last = this.#finished.at(-1);
    if (last?.stream === stream) last.texts.push(text);
    else this.#finished.push({ stream, texts: [text] });
    return text.length;
  }
}
