// Clang's "CCOB" wrapper: one plain bundle, compressed with zlib or zstd.
import { createRequire } from "node:module";
import { decompress } from "fzstd";
import { type ByteSource, bufferSource, FormatError, MAX_BYTES, readExactly, readU64 } from "./source.ts";

export const COMPRESSED_MAGIC = "CCOB";
const ZLIB = 0;
const ZSTD = 1;
const ZSTD_MAGIC = 0xfd2fb528;
const ZSTD_BLOCK_BYTES = 128 * 1024;

interface Header {
  method: number;
  size: number;
  /** With the header. Version 1 does not record it. */
  totalSize?: number;
  inflatedSize: number;
}

function readHeader(source: ByteSource): Header {
  const read = (size: number): Buffer => readExactly(source, 0, size, "the compressed bundle's header");
  const start = read(20);
  const version = start.readUInt16LE(4);
  const method = start.readUInt16LE(6);
  if (version === 1) return { method, size: 20, inflatedSize: start.readUInt32LE(8) };
  if (version === 2)
    return { method, size: 24, totalSize: start.readUInt32LE(8), inflatedSize: start.readUInt32LE(12) };
  if (version === 3) return { method, size: 32, totalSize: readU64(start, 8), inflatedSize: readU64(read(32), 16) };
  throw new FormatError(`the bundle is compressed in format version ${version}; hipsan reads versions 1 to 3`);
}

/** Finds the frame's end, and checks that it claims no more memory than the bundle's header did. */
function zstdFrame(bytes: Uint8Array, inflatedSize: number): Uint8Array {
  const read = (offset: number, size: number): Buffer =>
    readExactly(bufferSource(bytes), offset, size, "the end of the compressed bundle");
  const start = read(0, 5);
  if (start.readUInt32LE(0) !== ZSTD_MAGIC) throw new Error("it is not zstd data");
  const descriptor = start[4];
  const singleSegment = (descriptor >> 5) & 1;
  const sizeAt = 6 - singleSegment + [0, 1, 2, 4][descriptor & 3];
  const sizeBytes = [singleSegment, 2, 4, 8][descriptor >> 6];
  const sizeField = Buffer.concat([read(sizeAt, sizeBytes)], 8);
  const contentSize = readU64(sizeField, 0) + (sizeBytes === 2 ? 256 : 0);
  if (sizeBytes > 0 && contentSize !== inflatedSize) throw new Error("its two records of the inflated size differ");
  let end = sizeAt + sizeBytes;
  let capacity = 0;
  for (let last = false; !last; capacity += ZSTD_BLOCK_BYTES) {
    const block = read(end, 3).readUIntLE(0, 3);
    const repeatsOneByte = ((block >> 1) & 3) === 1;
    end += 3 + (repeatsOneByte ? 1 : block >> 3);
    last = (block & 1) === 1;
  }
  if (inflatedSize > capacity) throw new Error("it is too short for its inflated size");
  return read(0, end + (descriptor & 4));
}

function inflate({ method, inflatedSize }: Header, bytes: Uint8Array): { plain: Uint8Array; used: number } {
  if (method === ZSTD) {
    const frame = zstdFrame(bytes, inflatedSize);
    return { plain: decompress(frame, new Uint8Array(inflatedSize)), used: frame.length };
  }
  if (method !== ZLIB) throw new Error(`method ${method} is neither zlib nor zstd`);
  // Loaded here because few programs need it, and every start would pay for it.
  const zlib: typeof import("node:zlib") = createRequire(import.meta.url)("node:zlib");
  const result: unknown = zlib.inflateSync(bytes, { maxOutputLength: inflatedSize, info: true });
  const { buffer, engine } = result as { buffer: Buffer; engine: { bytesWritten: number } };
  return { plain: buffer, used: engine.bytesWritten };
}

/** Gives the plain bundle, and how many bytes the compressed one takes in `source`. */
export function inflateBundle(source: ByteSource): { plain: ByteSource; size: number } {
  const header = readHeader(source);
  if (header.inflatedSize > MAX_BYTES) {
    throw new FormatError(`the bundle inflates to ${header.inflatedSize} bytes; the limit is 2 GiB`);
  }
  const bytes =
    header.totalSize === undefined
      ? source.read(header.size, Math.min(MAX_BYTES, Math.ceil(header.inflatedSize * 1.01) + 1024))
      : readExactly(source, header.size, Math.max(0, header.totalSize - header.size), "the compressed bundle's end");
  try {
    const { plain, used } = inflate(header, bytes);
    return { plain: bufferSource(plain), size: header.totalSize ?? header.size + used };
  } catch (error) {
    if (error instanceof FormatError) throw error;
    throw new FormatError(`the compressed bundle is damaged: ${(error as Error).message}`);
  }
}
