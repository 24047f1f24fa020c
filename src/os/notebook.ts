// Small results that later runs may need again. Too many for a file each, they share one entry of the cache on disk.
// The main thread saves them as the process exits. Of two runs that end together, one may lose what it has added.
import { isMainThread } from "node:worker_threads";
import { isBuilt, lookUp, store } from "./disk-cache.ts";

/** Each run reads all of it. The notes used longest ago make way. */
const MAX_BYTES = 2 ** 20;
const INDEX_AT = 4;

type Bytes = Uint8Array<ArrayBuffer>;

/** The length of the index, the index, which has each note's key and length, and then the notes. */
function encode(notes: Iterable<[string, Bytes]>): Uint8Array {
  const index: (string | number)[] = [];
  const contents: Bytes[] = [];
  let bytes = 0;
  for (const [key, note] of notes) {
    if (bytes + key.length + note.length > MAX_BYTES) continue;
    bytes += key.length + note.length;
    index.push(key, note.length);
    contents.push(note);
  }
  const text = Buffer.from(JSON.stringify(index));
  return Buffer.concat([new Uint8Array(Uint32Array.of(text.length).buffer), text, ...contents]);
}

/** A thread's view of an entry. Most notes are never asked for, so only their places are worked out. */
class Pages {
  private readonly numbers = new Map<string, number>();
  private readonly starts: number[] = [];

  constructor(private readonly entry: Buffer<ArrayBuffer> | undefined) {
    if (!entry) return;
    const { numbers, starts } = this;
    starts.push(INDEX_AT + entry.readUInt32LE(0));
    const index = JSON.parse(entry.toString("utf8", INDEX_AT, starts[0]));
    for (let at = 0; at < index.length; at += 2) {
      numbers.set(index[at], at / 2);
      starts.push(starts[at / 2] + index[at + 1]);
    }
  }

  get keys(): Iterable<string> {
    return this.numbers.keys();
  }

  get(key: string): Bytes | undefined {
    const number = this.numbers.get(key);
    return number === undefined ? undefined : this.entry?.subarray(this.starts[number], this.starts[number + 1]);
  }
}

export class Notebook {
  private pages: Pages | undefined;
  /** What this run has read or added. */
  private readonly used = new Map<string, Bytes>();
  private hasNews = false;

  constructor(private readonly title: string) {}

  get(key: string): Bytes | undefined {
    this.pages ??= this.open();
    const note = this.used.get(key) ?? this.pages.get(key);
    if (note) this.used.set(key, note);
    return note;
  }

  /** The note must depend on nothing but its key, the title and hipsan's build. */
  set(key: string, note: Bytes): void {
    if (!isMainThread || !isBuilt()) return;
    this.used.set(key, note);
    if (!this.hasNews) process.once("exit", () => this.save());
    this.hasNews = true;
  }

  /** Keeps what other runs have added meanwhile. */
  save(): void {
    const notes = new Map(this.used);
    const pages = this.open();
    for (const key of pages.keys) if (!notes.has(key)) notes.set(key, pages.get(key) as Bytes);
    store([this.title], encode(notes));
  }

  private open(): Pages {
    return new Pages(isBuilt() ? lookUp([this.title]) : undefined);
  }
}
