// The MessagePack maps in kpack's references, manifests and tables of contents, none of which is trusted.
import { decodeMulti } from "@msgpack/msgpack";
import { FormatError } from "../source.ts";

export class Fields {
  readonly #map: Record<string, unknown>;

  /** `what` names the map in errors, such as "its table of contents". */
  constructor(
    value: unknown,
    private readonly what: string,
  ) {
    if (!value || Object.getPrototypeOf(value) !== Object.prototype) throw this.#damaged("a map is missing");
    this.#map = value as Record<string, unknown>;
  }

  /** The map at the start of `bytes`. */
  static decode(bytes: Uint8Array, what: string): Fields {
    let value: unknown;
    try {
      [value] = decodeMulti(bytes, { maxArrayLength: bytes.length, maxMapLength: bytes.length });
    } catch (error) {
      throw new FormatError(`${what} is damaged: ${(error as Error).message}`);
    }
    return new Fields(value, what);
  }

  get keys(): string[] {
    return Object.keys(this.#map);
  }

  has(key: string): boolean {
    return Object.hasOwn(this.#map, key);
  }

  map(key: string): Fields {
    return new Fields(this.#map[key], this.what);
  }

  text(key: string): string {
    const value = this.#map[key];
    if (typeof value !== "string" || value.includes("\0")) throw this.#damaged(`${key} is not text`);
    return value;
  }

  count(key: string): number {
    const value = this.#map[key];
    if (!Number.isSafeInteger(value) || Number(value) < 0) throw this.#damaged(`${key} is not a count`);
    return Number(value);
  }

  /** A list, as a map from its indexes. */
  list(key: string): Fields {
    const value = this.#map[key];
    if (!Array.isArray(value)) throw this.#damaged(`${key} is not a list`);
    return new Fields({ ...value }, this.what);
  }

  #damaged(why: string): FormatError {
    return new FormatError(`${this.what} is damaged: ${why}`);
  }
}
