// MD5 is slower than inflating, so a long stream is hashed on a thread of its own while this one makes it.
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { orElse } from "../base/or-else.ts";
import { createHash } from "./hash.ts";

/** Fewer bytes are hashed in the time that a thread takes to start. */
const FEWEST_BYTES = 48 << 20;
const SLOTS = 32;
const SLOT_BYTES = 1 << 17;
const DIGEST_BYTES = 16;
/** The words that both threads share: how many slots each has done, and then each slot's length. */
const WORD = { filled: 0, hashed: 1, lengths: 2 } as const;
/** A thread that could not start says so only through the event loop. */
const PATIENCE_MS = 5000;
const IDLE_MS = 3000;

/** An empty slot ends a stream, and gets its digest. Waking the other thread is slow, so it waits for half the ring. */
const SCRIPT = `
  const { createHash } = require("node:crypto");
  const { words, ring } = require("node:worker_threads").workerData;
  for (let count = 0, hash = createHash("md5"); ; ) {
    while (Atomics.load(words, ${WORD.filled}) === count) Atomics.wait(words, ${WORD.filled}, count);
    const at = (count % ${SLOTS}) * ${SLOT_BYTES};
    const length = words[${WORD.lengths} + (count % ${SLOTS})];
    if (length > 0) hash.update(ring.subarray(at, at + length));
    else {
      ring.set(hash.digest(), at);
      hash = createHash("md5");
    }
    Atomics.store(words, ${WORD.hashed}, ++count);
    if (length === 0 || count % ${SLOTS / 2} === 0) Atomics.notify(words, ${WORD.hashed});
  }`;

/** Hands over the bytes in pieces, which need last only during the call. It may be called again. */
type Stream = (add: (piece: Uint8Array) => void) => void;

class Helper {
  private readonly words = new Int32Array(new SharedArrayBuffer(4 * (WORD.lengths + SLOTS)));
  private readonly ring = new Uint8Array(new SharedArrayBuffer(SLOTS * SLOT_BYTES));
  private readonly worker: Worker;
  private readonly retirement: NodeJS.Timeout;
  private filled = 0;
  private hasStalled = false;

  constructor() {
    const workerData = { words: this.words, ring: this.ring };
    // Its streams are not piped, since that would make this process's own non-blocking.
    this.worker = new Worker(SCRIPT, { eval: true, workerData, execArgv: [], stdout: true, stderr: true });
    this.worker.on("error", () => {}).unref();
    this.retirement = setTimeout(() => this.retire(), IDLE_MS).unref();
  }

  /** Nothing if the thread does not answer. */
  digestOf(stream: Stream): Buffer | undefined {
    let end: number;
    try {
      stream((piece) => {
        for (let at = 0; at < piece.length; at += SLOT_BYTES) this.send(piece.subarray(at, at + SLOT_BYTES));
      });
    } finally {
      end = this.send(new Uint8Array());
      this.retirement.refresh();
    }
    return this.awaitHashed(this.filled) ? Buffer.from(this.ring.subarray(end, end + DIGEST_BYTES)) : undefined;
  }

  /** Returns where in the ring it has gone. */
  private send(piece: Uint8Array): number {
    const slot = this.filled % SLOTS;
    if (!this.awaitHashed(this.filled - SLOTS + 1)) return 0;
    this.ring.set(piece, slot * SLOT_BYTES);
    this.words[WORD.lengths + slot] = piece.length;
    Atomics.store(this.words, WORD.filled, ++this.filled);
    Atomics.notify(this.words, WORD.filled);
    return slot * SLOT_BYTES;
  }

  private awaitHashed(count: number): boolean {
    while (!this.hasStalled) {
      const hashed = Atomics.load(this.words, WORD.hashed);
      if (hashed >= count) return true;
      this.hasStalled = Atomics.wait(this.words, WORD.hashed, hashed, PATIENCE_MS) === "timed-out";
    }
    return false;
  }

  private retire(): void {
    helper = undefined;
    this.worker.terminate();
  }
}

let helper: Helper | undefined;

/** `bytes` is the stream's likely length. */
export function md5Of(bytes: number, stream: Stream): Buffer {
  if (bytes >= FEWEST_BYTES && availableParallelism() > 1) helper ??= orElse(undefined, () => new Helper());
  const digest = helper?.digestOf(stream);
  if (digest) return digest;
  const hash = createHash("md5");
  stream((piece) => hash.update(piece));
  return hash.digest();
}
