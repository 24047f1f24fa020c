import { pipeline, Readable } from "node:stream";
import { constants, createGunzip } from "node:zlib";
import { decoderFor } from "../os/text-file.ts";

/** The runtime cuts its own messages at 4 KiB. Longer lines are read in pieces of this size. */
const LONGEST_LINE = 1 << 16;
/** A log with no line feed this far in ends its lines with carriage returns. */
const HEAD_BYTES = 1 << 20;
const SNIFFED_BYTES = 4096;
const TEXT_CONTROLS = "\0\x07\b\t\n\f\r\x1b";
const OTHER_ARCHIVES: [magic: string, format: string][] = [
  ["28b52ffd", "zstd"],
  ["fd377a585a00", "xz"],
  ["425a68", "bzip2"],
  ["504b0304", "zip"],
];

type Chunks = AsyncIterable<Buffer>;

export interface TextShape {
  lines: number;
  binary: boolean;
  /** A compression format that hipsan does not unpack. */
  archive?: string;
  /** Why the gzip stream could not be read to its end. */
  damage?: string;
}

/** Hands over each line of a log, plain or gzipped, in UTF-8 or UTF-16, and holds one chunk at a time. */
export async function readLines(bytes: Chunks, onLine: (text: string, line: number) => void): Promise<TextShape> {
  const shape: TextShape = { lines: 0, binary: false };
  let { head, all } = await peek(bytes);
  if (head[0] === 0x1f && head[1] === 0x8b) ({ head, all } = await peek(gunzip(all, shape)));
  const magic = head.toString("hex", 0, 6);
  shape.archive = OTHER_ARCHIVES.find(([start]) => magic.startsWith(start))?.[1];
  const sample = decoderFor(head).decode(head);
  shape.binary = isBinary(sample.slice(0, SNIFFED_BYTES));
  if (shape.binary || shape.archive) {
    await all.close();
    return shape;
  }
  const decoder = decoderFor(head);
  // Elsewhere a lone carriage return is a progress bar's, and editors do not count it as a line.
  const newline = /\n./s.test(sample) || !/\r[^\n]/.test(sample) ? "\n" : "\r";

  let rest = "";
  for await (const chunk of all) {
    const text = rest + decoder.decode(chunk, { stream: true });
    let start = 0;
    for (let end = text.indexOf(newline); end >= 0; end = text.indexOf(newline, start)) {
      onLine(text.slice(start, end), ++shape.lines);
      start = end + 1;
    }
    rest = text.slice(start);
    if (rest.length > LONGEST_LINE) {
      const cut = Math.max(rest.lastIndexOf("\r"), rest.length - SNIFFED_BYTES);
      onLine(rest.slice(0, cut), shape.lines + 1);
      rest = rest.slice(cut);
    }
  }
  if (rest !== "") onLine(rest, ++shape.lines);
  return shape;
}

async function peek(chunks: Chunks): Promise<{ head: Buffer; all: Chunks & { close(): unknown } }> {
  const iterator = chunks[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  let next = await iterator.next();
  while (!next.done && head.length < HEAD_BYTES) {
    head = Buffer.concat([head, next.value]);
    next = await iterator.next();
  }
  async function* all(): Chunks {
    yield head;
    for (; !next.done; next = await iterator.next()) yield next.value;
  }
  return { head: head.subarray(0, HEAD_BYTES), all: Object.assign(all(), { close: () => iterator.return?.() }) };
}

/** A crash often cuts the stream short, so whatever inflates is kept. */
async function* gunzip(chunks: Chunks, shape: TextShape): Chunks {
  const inflater = createGunzip({ finishFlush: constants.Z_SYNC_FLUSH, chunkSize: 1 << 16 });
  try {
    yield* pipeline(Readable.from(chunks, { objectMode: false }), inflater, () => {});
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code?.startsWith("Z_")) throw error;
    shape.damage = message;
  }
}

/** Zeros alone do not count: a log that was rotated or cut short by a crash has runs of them. */
function isBinary(start: string): boolean {
  const controls = [...start].filter((character) => character < " " && !TEXT_CONTROLS.includes(character)).length;
  return start.startsWith("\x7fELF") || controls > start.length / 50;
}
