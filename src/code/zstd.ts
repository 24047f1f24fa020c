// Zstandard, by the reference decoder as the package zstddec builds it for WebAssembly. The package's own wrapper
// starts asynchronously, ignores errors and keeps its largest window for ever, so only its module is used.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { addressOf, discardPages } from "../os/libc.ts";
import { asBuffer, type ByteSource } from "./source.ts";

const CHUNK_BYTES = 1 << 17;
/** It starts with just over 16 MiB. Making a decoder costs more than listing a bundle. */
const LARGEST_KEPT_HEAP = 32 << 20;
/** ZSTD_inBuffer and ZSTD_outBuffer: an address, a size and a position. */
const CURSOR_BYTES = 12;
const WINDOW_TOO_LARGE = -16;
const LARGEST_WINDOW_LOG = 27;
const FRAME_MAGIC = 0xfd2fb528;
/** The byte that says what else a frame's header has. A dictionary and a reserved bit are unusual. */
const DESCRIPTOR = { at: 4, oneSegment: 0x20, checksum: 0x04, unusual: 0x0b } as const;

interface Decoder {
  memory: WebAssembly.Memory;
  malloc(bytes: number): number;
  free(address: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  /** 0 at the end of a frame, and negative for an error. */
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

let compiled: WebAssembly.Module | undefined;
let idle: Decoder | undefined;
let spare: Uint8Array | undefined;

function compileDecoder(): WebAssembly.Module {
  const script = readFileSync(createRequire(import.meta.url).resolve("zstddec/stream"), "latin1");
  return new WebAssembly.Module(Buffer.from(String(/AGFzbQ[\w+/=]+/.exec(script)), "base64"));
}

function takeDecoder(): Decoder {
  compiled ??= compileDecoder();
  const imports = { env: { emscripten_notify_memory_growth: (): void => {} } };
  const decoder = idle ?? (new WebAssembly.Instance(compiled, imports).exports as unknown as Decoder);
  idle = undefined;
  return decoder;
}

function giveBack(decoder: Decoder): void {
  const { buffer } = decoder.memory;
  if (buffer.byteLength <= LARGEST_KEPT_HEAP) idle = decoder;
  else discardPages(addressOf(buffer), buffer.byteLength);
}

/** Takes each piece of the output, which is valid only during the call. Returns whether more is wanted. */
export type Sink = (piece: Uint8Array) => boolean;

/**
 * A frame's first bytes refer to none but each other. So for them its header is given a window that just holds them, where
 * its own is as large as the whole. Returns that header and the length of the one that it replaces.
 */
function headerForStart(source: ByteSource, wanted: number): { header: Uint8Array; replaces: number } | undefined {
  const start = asBuffer(source.read(0, DESCRIPTOR.at + 1));
  if (start.length <= DESCRIPTOR.at || start.readUInt32LE(0) !== FRAME_MAGIC) return undefined;
  const descriptor = start[DESCRIPTOR.at];
  const windowLog = Math.ceil(Math.log2(wanted + 2 * CHUNK_BYTES));
  if (descriptor & DESCRIPTOR.unusual || windowLog > LARGEST_WINDOW_LOG) return undefined;
  const isOneSegment = (descriptor & DESCRIPTOR.oneSegment) !== 0;
  const sizeBytes = [Number(isOneSegment), 2, 4, 8][descriptor >> 6];
  return {
    header: Uint8Array.of(...start.subarray(0, DESCRIPTOR.at), descriptor & DESCRIPTOR.checksum, (windowLog - 10) << 3),
    replaces: DESCRIPTOR.at + 1 + Number(!isOneSegment) + sizeBytes,
  };
}

/** Decodes the frame at the start of `source`, and returns how many of its bytes were used. `sink` wants at most `wanted`. */
export function decodeZstd(source: ByteSource, sink: Sink, wanted = Number.POSITIVE_INFINITY): number {
  let start = headerForStart(source, wanted);
  spare ??= new Uint8Array(CHUNK_BYTES);
  const decoder = takeDecoder();
  const context = decoder.ZSTD_createDCtx();
  const input = decoder.malloc(2 * (CURSOR_BYTES + CHUNK_BYTES));
  const output = input + CURSOR_BYTES + CHUNK_BYTES;
  // The heap grows while decoding, so no view of it is kept.
  const cursor = (at: number): Uint32Array => new Uint32Array(decoder.memory.buffer, at, 3);
  const data = (at: number, size: number): Uint8Array => new Uint8Array(decoder.memory.buffer, at + CURSOR_BYTES, size);
  try {
    for (let used = start ? start.replaces - start.header.length : 0; ; start = undefined) {
      const compressed = start?.header ?? source.read(used, CHUNK_BYTES, spare);
      if (compressed.length === 0) throw new Error("it ends in the middle of its zstd frame");
      data(input, compressed.length).set(compressed);
      cursor(input).set([input + CURSOR_BYTES, compressed.length, 0]);
      while (cursor(input)[2] < compressed.length) {
        cursor(output).set([output + CURSOR_BYTES, CHUNK_BYTES, 0]);
        const status = decoder.ZSTD_decompressStream(context, output, input);
        if (status === WINDOW_TOO_LARGE) throw new Error("its zstd window is past the limit of 128 MiB");
        if (status < 0) throw new Error(`zstd refuses it with error ${-status}`);
        if (!sink(data(output, cursor(output)[2])) || status === 0) return used + cursor(input)[2];
      }
      used += compressed.length;
    }
  } finally {
    decoder.free(input);
    decoder.ZSTD_freeDCtx(context);
    giveBack(decoder);
  }
}
