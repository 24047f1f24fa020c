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
export function loadCompressed(bundle: CompressedBundle, offset: number, length: number, what: string): CodeObject {
  const inflate = ({ verified }: CompressedBundle): Uint8Array => readExactly(verified, offset, length, what);
  if (bundle.verified.size < SMALLEST_CACHED_BYTES) return new CodeObject(inflate(bundle));
  const id = `bundle ${checksumOf(bundle.pieces()).toString("hex")} ${offset} ${length}`;
  if (length < RATIO_WORTH_SHELVING * bundle.size) return new CodeObject(cached([id], () => inflate(bundle)));

  // A program may free an image once it has loaded it.
  const kept = bundle.copy();
  let inflated: WeakRef<Uint8Array> | undefined;
  const text = cached([id, "index"], () => {
    const bytes = inflate(kept);
    inflated = new WeakRef(bytes);
    return Buffer.from(JSON.stringify(new CodeObject(bytes).index));
  });
  const index: Index = JSON.parse(asBuffer(text).toString());
  return new CodeObject({ id, index, read: () => cached([id], () => inflated?.deref() ?? inflate(kept)) });
}
