import { pipeline, Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { constants, createGunzip } from "node:zlib";

/** The runtime cuts its own messages at 4 KiB. Longer lines are read in pieces of this size. */
const LONGEST_LINE = 1 << 16;
const SNIFFED_BYTES = 4096;
const TEXT_CONTROLS = Buffer.from("\x07\b\t\n\f\r\x1b");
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
  const wide = utf16Of(head);
  shape.binary = !wide && isBinary(head);
  if (shape.binary || shape.archive) {
    await all.close();
    return shape;
  }
  const decode = decoderFor(wide);
  const sample = decoderFor(wide)(head);
  // Elsewhere a lone carriage return is a progress bar's, and editors do not count it as a line.
  const newline = !sample.includes("\n") && sample.includes("\r") && head.length < SNIFFED_BYTES ? "\r" : "\n";

  let rest = "";
  for await (const chunk of all) {
    const text = rest + decode(chunk);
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
  while (!next.done && head.length < SNIFFED_BYTES) {
    head = Buffer.concat([head, next.value]);
    next = await iterator.next();
  }
  async function* all(): Chunks {
    yield head;
    for (; !next.done; next = await iterator.next()) yield next.value;
  }
  return { head: head.subarray(0, SNIFFED_BYTES), all: Object.assign(all(), { close: () => iterator.return?.() }) };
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
function isBinary(head: Buffer): boolean {
  const controls = head.filter((byte) => byte > 0 && byte < 0x20 && !TEXT_CONTROLS.includes(byte)).length;
  return head.toString("latin1", 0, 4) === "\x7fELF" || controls > head.length / 50;
}

function utf16Of(head: Buffer): "utf-16le" | "utf-16be" | undefined {
  if (head[0] === 0xff && head[1] === 0xfe) return "utf-16le";
  if (head[0] === 0xfe && head[1] === 0xff) return "utf-16be";
  const zeros = [0, 0];
  for (let i = 0; i < head.length; i++) if (head[i] === 0) zeros[i & 1]++;
  const [even, odd] = zeros;
  if (odd > head.length / 4 && even < odd / 8) return "utf-16le";
  if (even > head.length / 4 && odd < even / 8) return "utf-16be";
  return undefined;
}

function decoderFor(wide: string | undefined): (chunk: Buffer) => string {
  if (wide) {
    const decoder = new TextDecoder(wide);
    return (chunk) => decoder.decode(chunk, { stream: true });
  }
  const decoder = new StringDecoder("utf8");
  return (chunk) => decoder.write(chunk);
}
