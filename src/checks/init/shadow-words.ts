// Which bits of memory have been written. Each dword has a shadow byte, whose low four bits say which of its bytes
// hold any written bit. Where that is not the whole story, a table has the exact bits and their origin. The table is
// direct-mapped: a dword that loses its entry falls back on the shadow byte, which errs towards "written". If
// that could hide a use, the run says so.

import { locked } from "../../exec/access/lock.ts";
import type { Arena } from "../../exec/arena.ts";
import { COMPUTED } from "../../jit/layout.ts";
import { SHARED_WORD } from "../tables.ts";

export const WRITTEN = 0x0f;
export const HAS_DETAIL = 0x10;
export const IS_COMPUTED = 0x20;
/** One of its bytes has both written and unwritten bits. */
export const IS_MIXED = 0x40;
/** An entry's i32 fields. The key is the low half of its dword's index, plus the high half times `KEY_MIXER`. */
export const DETAIL = { key: 0, bits: 4, origin: 8, bytes: 12 } as const;
export const KEY_MIXER = 0x3c6e_f35f;
/** For a thread's LDS and private memory. */
export const LOCAL_DETAIL_ENTRIES = 2 ** 20;

const keyOf = (index: number): number => (index + Math.imul(index / 2 ** 32, KEY_MIXER)) | 0;

/** All the bits of the bytes that a four-bit mask names. */
const bitsOfBytes = (bytes: number): number => Math.imul(Math.imul(bytes, 0x204081) & 0x1010101, 0xff);

function summarize(unwritten: number): number {
  const written = ~unwritten;
  return (
    (written & 0xff ? 1 : 0) | (written & 0xff00 ? 2 : 0) | (written & 0xff0000 ? 4 : 0) | (written >>> 24 ? 8 : 0)
  );
}

export class ShadowWords {
  /** The origin of the bits that `read` last returned; 0 if they were not brought here by a kernel. */
  origin = 0;
  private readonly words: Int32Array;

  constructor(
    private readonly arena: Arena,
    /** A dword is known by how far its shadow byte lies after this offset. */
    private readonly start: number,
    private readonly details: number,
    private readonly detailEntries: number,
    private readonly shared: boolean,
  ) {
    this.words = arena.i32;
  }

  state(index: number): number {
    return this.arena.bulk.load(this.start + index);
  }

  /** The dword's unwritten bits. */
  read(index: number): number {
    const state = this.state(index);
    this.origin = 0;
    if (state === WRITTEN) return 0;
    if (state & HAS_DETAIL) {
      const entry = this.entryOf(index);
      if (this.words[entry] === keyOf(index)) {
        this.origin = this.words[entry + DETAIL.origin / 4];
        return this.words[entry + DETAIL.bits / 4];
      }
      if (state & IS_COMPUTED) this.origin = COMPUTED;
      if (state & IS_MIXED) this.words[SHARED_WORD.lostBits / 4] = 1;
    }
    return ~bitsOfBytes(state & WRITTEN);
  }

  /** Of the bits in `mask`, those in `unwritten` become unwritten and the others written. */
  write(index: number, mask: number, unwritten: number, origin: number): void {
    const bits = unwritten & mask;
    if (bits === 0 && this.state(index) === WRITTEN) return;
    if (bits !== 0 && this.shared) {
      Atomics.add(this.words, SHARED_WORD.unwrittenEpoch / 4, 1);
      if (origin & COMPUTED) this.words[SHARED_WORD.anyComputed / 4] = 1;
    }
    if (mask === -1) this.arena.bulk.store(this.start + index, this.describe(index, bits, origin));
    else if (this.shared) locked(this.words, SHARED_WORD.partialWordLock, () => this.merge(index, mask, bits, origin));
    else this.merge(index, mask, bits, origin);
  }

  /** Generated code on other threads may be marking the dword's other bytes meanwhile. */
  private merge(index: number, mask: number, bits: number, origin: number): void {
    for (;;) {
      const before = this.state(index);
      const kept = this.read(index) & ~mask;
      const merged = Math.max(kept ? this.origin >>> 0 : 0, bits ? origin >>> 0 : 0) | 0;
      const after = this.describe(index, kept | bits, merged);
      if (this.arena.bulk.replace(this.start + index, before, after) === before) return;
    }
  }

  /** Files the detail if one is needed, and returns the shadow byte. */
  private describe(index: number, unwritten: number, origin: number): number {
    if (unwritten === 0) return WRITTEN;
    const summary = summarize(unwritten);
    const isMixed = unwritten !== ~bitsOfBytes(summary);
    if (origin === 0 && !isMixed) return summary;
    const entry = this.entryOf(index);
    this.words[entry] = keyOf(index);
    this.words[entry + DETAIL.bits / 4] = unwritten;
    this.words[entry + DETAIL.origin / 4] = origin;
    return summary | HAS_DETAIL | (origin & COMPUTED ? IS_COMPUTED : 0) | (isMixed ? IS_MIXED : 0);
  }

  private entryOf(index: number): number {
    return (this.details + DETAIL.bytes * (keyOf(index) & (this.detailEntries - 1))) / 4;
  }
}
