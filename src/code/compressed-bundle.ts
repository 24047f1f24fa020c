// Clang's "CCOB" wrapper: one plain bundle, compressed with zlib or zstd. It can inflate to gigabytes for a dozen
// targets, so it is streamed, and only the part that is asked for is kept.
import { createRequire } from "node:module";
import { createHash } from "../os/hash.ts";
import { type ByteSource, bufferSource, FormatError, MAX_BYTES, readExactly, readU64, slice } from "./source.ts";
import { decodeZstd, type Sink } from "./zstd.ts";

export const COMPRESSED_MAGIC = "CCOB";
const ZLIB = 0;
const ZSTD = 1;
/** The header ends with the start of the plain bundle's MD5 digest. */
const HASH_BYTES = 8;
const PIECE_BYTES = 1 << 18;

interface Header {
  method: number;
  size: number;
  /** With the header. Version 1 does not record it. */
  totalSize?: number;
  inflatedSize: number;
}

const headerBytes = (source: ByteSource, size: number): Buffer =>
  readExactly(source, 0, size, "the compressed bundle's header");

function readHeader(source: ByteSource): Header {
  const start = headerBytes(source, 20);
  const version = start.readUInt16LE(4);
  const method = start.readUInt16LE(6);
  if (version === 1) return { method, size: 20, inflatedSize: start.readUInt32LE(8) };
  if (version === 2)
    return { method, size: 24, totalSize: start.readUInt32LE(8), inflatedSize: start.readUInt32LE(12) };
  if (version === 3)
    return { method, size: 32, totalSize: readU64(start, 8), inflatedSize: readU64(headerBytes(source, 32), 16) };
  throw new FormatError(`the bundle is compressed in format version ${version}; hipsan reads versions 1 to 3`);
}

function decodeZlib(source: ByteSource, sink: Sink, inflatedSize: number): number {
  // Loaded here because few programs need it, and every start would pay for it.
  const zlib: typeof import("node:zlib") = createRequire(import.meta.url)("node:zlib");
  const bytes = source.read(0, Math.min(MAX_BYTES, Math.ceil(inflatedSize * 1.01) + 1024));
  const result: unknown = zlib.inflateSync(bytes, { maxOutputLength: inflatedSize, info: true });
  const { buffer, engine } = result as { buffer: Buffer; engine: { bytesWritten: number } };
  sink(buffer);
  return engine.bytesWritten;
}

export class CompressedBundle {
  readonly #header: Header;

  constructor(private readonly source: ByteSource) {
    this.#header = readHeader(source);
    const { totalSize } = this.#header;
    if (totalSize !== undefined) readExactly(source, Math.max(0, totalSize - 1), 1, "the compressed bundle's end");
  }

  /** The bytes that it takes in its source. */
  get size(): number {
    this.#header.totalSize ??= this.#header.size + this.#inflate(0, Buffer.alloc(0), true);
    return this.#header.totalSize;
  }

  /** The plain bundle, for its list of targets: a read inflates no further than it must, and so checks no hash. */
  get start(): ByteSource {
    return this.#plain((offset, length) => this.#extract(offset, length, false));
  }

  /** The plain bundle, for its code: a read checks the hash of the whole. */
  get verified(): ByteSource {
    return this.#plain((offset, length) => this.#extract(offset, length, true));
  }

  /** One that no longer needs the source. */
  copy(): CompressedBundle {
    return new CompressedBundle(bufferSource(Buffer.from(this.source.read(0, this.size))));
  }

  /** Its own bytes. Each piece lasts only until the next is asked for. */
  *pieces(): Generator<Uint8Array> {
    const spare = new Uint8Array(PIECE_BYTES);
    for (let at = 0; at < this.size; at += PIECE_BYTES) {
      yield this.source.read(at, Math.min(PIECE_BYTES, this.size - at), spare);
    }
  }

  #plain(read: ByteSource["read"]): ByteSource {
    const size = this.#header.inflatedSize;
    return { size, read: (offset, length) => read(offset, Math.max(0, Math.min(length, size - offset))) };
  }

  #extract(offset: number, length: number, verifies: boolean): Uint8Array {
    const part = new Uint8Array(length);
    this.#inflate(offset, part, verifies);
    return part;
  }

  /** Fills `part` with the plain bundle from `offset` on, and returns how many compressed bytes it took. */
  #inflate(offset: number, part: Uint8Array, verifies: boolean): number {
    const { method, size, totalSize = Number.POSITIVE_INFINITY, inflatedSize } = this.#header;
    const hash = verifies ? createHash("md5") : undefined;
    const end = verifies ? inflatedSize : offset + part.length;
    let at = 0;
    const sink: Sink = (piece) => {
      hash?.update(piece);
      const wanted = piece.subarray(Math.max(0, offset - at), Math.max(0, offset + part.length - at));
      if (wanted.length > 0) part.set(wanted, Math.max(0, at - offset));
      at += piece.length;
      return verifies ? at <= end : at < end;
    };
    const recordedHash = headerBytes(this.source, size).subarray(-HASH_BYTES);
    try {
      if (method !== ZSTD && method !== ZLIB) throw new Error(`method ${method} is neither zlib nor zstd`);
      const data = slice(this.source, size, totalSize - size);
      const used =
        method === ZSTD ? decodeZstd(data, sink, verifies ? undefined : end) : decodeZlib(data, sink, inflatedSize);
      if (at < end || at > inflatedSize) throw new Error(`it does not inflate to its recorded ${inflatedSize} bytes`);
      if (hash && !hash.digest().subarray(0, HASH_BYTES).equals(recordedHash))
        throw new Error("its hash does not match");
      return used;
    } catch (error) {
      throw new FormatError(`the compressed bundle is damaged: ${(error as Error).message}`);
    }
  }
}
