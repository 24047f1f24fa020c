// The buffer through which waves call the host. A wave pops a packet from the free stack, fills it, pushes it on the
// ready stack, rings the doorbell and spins until the packet's ready bit is cleared. All offsets count 64-bit words.

const HEADERS_POINTER = 0;
const PAYLOADS_POINTER = 1;
const DOORBELL_POINTER = 2;
const FREE_STACK = 3;
const READY_STACK = 4;
const INDEX_MASK = 5;
/** The doorbell is an HSA signal, which interrupts the host only if it has a mailbox. */
const SIGNAL = 8;
const SIGNAL_MAILBOX_POINTER = SIGNAL + 2;
const MAILBOX = 16;
const HEADERS = 32;
/** The next packet; the mask of active lanes; the service, and above it the ready bit. */
const HEADER_WORDS = 3;
const LANES = 64;
const SLOT_WORDS = 8;
const PAYLOAD_WORDS = LANES * SLOT_WORDS;

/** Reads one lane's eight words, and writes its answer over the first two. */
export type Service = (service: number, slot: BigUint64Array) => void;

export class PacketBuffer {
  /** A power of two. A wave holds at most one packet. */
  readonly packets: number;
  readonly address: number;
  readonly #words: BigUint64Array;
  readonly #payloads: number;

  static bytesFor(packets: number): number {
    return 8 * (HEADERS + packets * (HEADER_WORDS + PAYLOAD_WORDS));
  }

  constructor(bytes: Uint8Array, address: number, packets: number) {
    this.packets = packets;
    this.address = address;
    this.#words = new BigUint64Array(bytes.buffer, bytes.byteOffset, bytes.length / 8);
    this.#payloads = HEADERS + packets * HEADER_WORDS;
    this.reset();
  }

  /** Puts every packet on the free stack. No wave may be using the buffer. */
  reset(): void {
    const words = this.#words;
    const pointerTo = (word: number): bigint => BigInt(this.address + 8 * word);
    words[HEADERS_POINTER] = pointerTo(HEADERS);
    words[PAYLOADS_POINTER] = pointerTo(this.#payloads);
    words[DOORBELL_POINTER] = pointerTo(SIGNAL);
    words[SIGNAL] = 1n;
    words[SIGNAL_MAILBOX_POINTER] = pointerTo(MAILBOX);
    words[INDEX_MASK] = BigInt(this.packets - 1);
    words[READY_STACK] = 0n;
    // A link is an index under a tag. Zero ends a stack, so the tags start at one.
    const link = (index: number): bigint => BigInt(index < this.packets ? this.packets + index : 0);
    words[FREE_STACK] = link(0);
    for (let index = 0; index < this.packets; index++) words[HEADERS + index * HEADER_WORDS] = link(index + 1);
  }

  /** Answers the packets that are ready, oldest first. */
  serve(service: Service): void {
    const words = this.#words;
    for (const index of this.#takeReady()) {
      const header = HEADERS + index * HEADER_WORDS;
      const [active, id] = [words[header + 1], Number(words[header + 2] & 0xffff_ffffn)];
      for (let lane = 0; lane < LANES; lane++) {
        const slot = this.#payloads + index * PAYLOAD_WORDS + lane * SLOT_WORDS;
        if ((active >> BigInt(lane)) & 1n) service(id, words.subarray(slot, slot + SLOT_WORDS));
      }
      Atomics.store(words, header + 2, BigInt(id));
    }
  }

  #takeReady(): number[] {
    const indices: number[] = [];
    // A stray store can make the list a cycle, hence the bound.
    for (let link = Atomics.exchange(this.#words, READY_STACK, 0n); link !== 0n && indices.length < this.packets; ) {
      const index = Number(link & BigInt(this.packets - 1));
      indices.push(index);
      link = this.#words[HEADERS + index * HEADER_WORDS];
    }
    return indices.reverse();
  }
}
