// hipsan's end of `struct updates`: has a thread of the program carry out atomics, and waits for it.
import type { Update } from "../exec/remote-updates.ts";
import { waitOnWord } from "../os/libc.ts";
import { linkInProc } from "../os/proc.ts";
import { system } from "../os/system.ts";
import { UPDATE_BYTES, UPDATE_KINDS, UPDATES, UpdatesState } from "./protocol.ts";

const Word = { state: 0, tid: 1, count: 2 } as const;
const LIST = 16;
const SPINS = 400;
const PATIENCE_MS = 20;

export class Updates {
  private readonly words: Int32Array;
  private readonly view: DataView;

  /** `pointer` is where the channel lies in this process. */
  constructor(
    private readonly pid: number,
    channel: Uint8Array,
    private readonly pointer: number,
  ) {
    this.words = new Int32Array(channel.buffer, channel.byteOffset + UPDATES, 3);
    this.view = new DataView(channel.buffer, channel.byteOffset + UPDATES + LIST);
  }

  /** 0 until the thread has started. */
  get tid(): number {
    return Atomics.load(this.words, Word.tid);
  }

  /** Returns what the last one found, or nothing if the program has ended. */
  carryOut(updates: readonly Update[]): bigint | undefined {
    const { view } = this;
    for (const [index, { address, how, bytes, first, second }] of updates.entries()) {
      const at = index * UPDATE_BYTES;
      view.setUint32(at, UPDATE_KINDS.indexOf(how), true);
      view.setUint32(at + 4, bytes, true);
      for (const [field, value] of [BigInt(address), first, second].entries()) {
        view.setBigUint64(at + 8 + 8 * field, value, true);
      }
    }
    return this.wake(updates.length) ? view.getBigUint64((updates.length - 1) * UPDATE_BYTES + 16, true) : undefined;
  }

  /** Has the thread apply its orders and so many updates. False if the program has ended. */
  wake(updates = 0): boolean {
    const { words } = this;
    const state = this.pointer + UPDATES;
    words[Word.count] = updates;
    const { posted, serverAsleep, awaitedAsleep } = UpdatesState;
    if (Atomics.exchange(words, Word.state, posted) === serverAsleep) system().wakeThread(state);
    for (let turn = 0; Atomics.load(words, Word.state) >= posted; turn++) {
      if (turn < SPINS) continue;
      if (turn > SPINS + 1 && linkInProc(`${this.pid}/task/${this.tid}/exe`) === "") return false;
      Atomics.compareExchange(words, Word.state, posted, awaitedAsleep);
      waitOnWord(state, awaitedAsleep, PATIENCE_MS);
    }
    return true;
  }
}
