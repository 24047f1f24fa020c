import type { Hash } from "node:crypto";
import { createRequire } from "node:module";

/** Loaded at the first call, since most runs hash nothing and every start would pay for it. */
const crypto = (): typeof import("node:crypto") => createRequire(import.meta.url)("node:crypto");

export const createHash = (algorithm: "md5" | "sha256"): Hash => crypto().createHash(algorithm);

export const CHECKSUM_BYTES = 16;

/** GMAC under a fixed key. It is several times as fast as SHA-256, and tells apart all but bytes that were made to collide. */
export function checksumOf(pieces: Iterable<Uint8Array>): Buffer {
  const cipher = crypto().createCipheriv("aes-128-gcm", Buffer.alloc(16), Buffer.alloc(12));
  for (const piece of pieces) cipher.setAAD(piece);
  cipher.final();
  return cipher.getAuthTag();
}
