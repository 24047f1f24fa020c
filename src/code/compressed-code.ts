// Takes one target's code from a compressed bundle, by way of the cache on disk. rocBLAS can load 700 MB from 30 MB of
// bundles, and runs little of it. Such code stays compressed, beside an index, until it is needed.
import { cached } from "../os/disk-cache.ts";
import { checksumOf } from "../os/hash.ts";
import { CodeObject, type Index } from "./code-object.ts";
import type { CompressedBundle } from "./compressed-bundle.ts";
import { asBuffer, readExactly } from "./source.ts";

/** A smaller bundle is inflated about as fast as its code is read from the cache. */
const SMALLEST_CACHED_BYTES = 1 << 20;
/** Of the code's size to its whole bundle's. */
const RATIO_WORTH_SHELVING = 4;

/** `what` names the code in an error. */
export function loadCompressed(given: CompressedBundle, offset: number, length: number, what: string): CodeObject {
  const isCached = given.verified.size >= SMALLEST_CACHED_BYTES;
  const isShelved = isCached && length >= RATIO_WORTH_SHELVING * given.size;
  // A program may free an image once it has loaded it.
  const bundle = isShelved ? given.copy() : given;
  const inflate = (): Uint8Array => readExactly(bundle.verified, offset, length, what);
  if (!isCached) return new CodeObject(inflate());
  const id = `bundle ${checksumOf(bundle.pieces()).toString("hex")} ${offset} ${length}`;
  if (!isShelved) return new CodeObject(cached([id], inflate));

  let inflated: WeakRef<Uint8Array> | undefined;
  const text = cached([id, "index"], () => {
    const bytes = inflate();
    inflated = new WeakRef(bytes);
    return Buffer.from(JSON.stringify(new CodeObject(bytes).index));
  });
  const index: Index = JSON.parse(asBuffer(text).toString());
  return new CodeObject({ id, index, read: () => cached([id], () => inflated?.deref() ?? inflate()) });
}
