// Zstandard, by the reference decoder as the package zstddec builds it for WebAssembly. The package's own wrapper
// starts asynchronously, ignores errors and keeps its largest window for ever, so only its module is used.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { addressOf, discardPages, preferHugePages } from "../os/libc.ts";
import type { ByteSource } from "./source.ts";

const CHUNK_BYTES = 1 << 17;
const LARGEST_KEPT_HEAP = 16 << 20;
/** ZSTD_inBuffer and ZSTD_outBuffer: an address, a size and a position. */
const CURSOR_BYTES = 12;
const WINDOW_TOO_LARGE = -16;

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

function compileDecoder(): WebAssembly.Module {
  const script = readFileSync(createRequire(import.meta.url).resolve("zstddec/stream"), "latin1");
  return new WebAssembly.Module(Buffer.from(String(/AGFzbQ[\w+/=]+/.exec(script)), "base64"));
}

function takeDecoder(): Decoder {
  compiled ??= compileDecoder();
  const imports = { env: { emscripten_notify_memory_growth: (): void => preferHugePages(decoder.memory.buffer) } };
  const decoder: Decoder = idle ?? (new WebAssembly.Instance(compiled, imports).exports as unknown as Decoder);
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

/** Decodes the frame at the start of `source`, and returns how many of its bytes were used. */
export function decodeZstd(source: ByteSource, sink: Sink): number {
  const decoder = takeDecoder();
  const context = decoder.ZSTD_createDCtx();
  const input = decoder.malloc(2 * (CURSOR_BYTES + CHUNK_BYTES));
  const output = input + CURSOR_BYTES + CHUNK_BYTES;
  // The heap grows while decoding, so no view of it is kept.
  const cursor = (at: number): Uint32Array => new Uint32Array(decoder.memory.buffer, at, 3);
  const data = (at: number, size: number): Uint8Array => new Uint8Array(decoder.memory.buffer, at + CURSOR_BYTES, size);
  try {
    for (let used = 0; ; ) {
      const compressed = source.read(used, CHUNK_BYTES);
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
