// Reads the notes that a process's static constructors took, when a handler first needs them.
import { wordAt } from "../hip/arguments.ts";
import type { FatBinary, ProgramMemory, RegisteredSymbol, Registry } from "../hip/program.ts";
import { readArray } from "../hip/struct.ts";
import { MAX_RECORDS, RECORD_BYTES, RECORD_KINDS } from "./protocol.ts";

class LazySymbol implements RegisteredSymbol {
  private text: string | undefined;

  constructor(
    readonly kind: RegisteredSymbol["kind"],
    readonly binary: FatBinary,
    readonly size: number,
    private readonly memory: ProgramMemory,
    private readonly nameAddress: number,
  ) {}

  get name(): string {
    this.text ??= this.memory.string(this.nameAddress);
    return this.text;
  }
}

const RECORD_WORDS = RECORD_BYTES / 4;
/** In words. */
const RECORD = { kind: 0, binary: 1, address: 2, name: 4, size: 6 } as const;
const BUCKET_BITS = 16;

const bucketOf = (lowWord: number): number => Math.imul(lowWord, 0x9e3779b1) >>> (32 - BUCKET_BITS);

/** A record's handle is its number, from 1 on. Libraries register 100,000 kernels, so each gets an object only once it is asked for. */
export class ProcessRegistry implements Registry {
  private readonly binaries = new Map<number, FatBinary>();
  private readonly symbols = new Map<number, RegisteredSymbol>();
  private records = new Uint32Array(0);
  /** Chains of the symbols' handles, by their addresses: each bucket's latest, and by handle the one before. */
  private readonly latest = new Int32Array(2 ** BUCKET_BITS);
  private readonly earlier: number[] = [0];
  private known = 0;

  constructor(
    private readonly memory: ProgramMemory,
    /** The address of the pointer to the records. */
    private readonly table: number,
    private readonly count: () => number,
  ) {}

  /** A kernel template's stub can be registered by several binaries. The first counts, until it is unloaded. */
  symbol(hostAddress: number): RegisteredSymbol | undefined {
    this.catchUp();
    const known = this.symbols.get(hostAddress);
    if (known && this.binaries.has(known.binary.handle)) return known;
    const { records } = this;
    let first: RegisteredSymbol | undefined;
    for (let handle = this.latest[bucketOf(hostAddress >>> 0)]; handle !== 0; handle = this.earlier[handle]) {
      const at = (handle - 1) * RECORD_WORDS;
      const binary = this.binaries.get(records[at + RECORD.binary]);
      if (!binary || wordAt(records, at + RECORD.address) !== hostAddress) continue;
      const kind = RECORD_KINDS[records[at + RECORD.kind]] as RegisteredSymbol["kind"];
      const [size, name] = [wordAt(records, at + RECORD.size), wordAt(records, at + RECORD.name)];
      first = new LazySymbol(kind, binary, size, this.memory, name);
    }
    if (first) this.symbols.set(hostAddress, first);
    return first;
  }

  binary(handle: number): FatBinary | undefined {
    this.catchUp();
    return this.binaries.get(handle);
  }

  allBinaries(): FatBinary[] {
    this.catchUp();
    return [...this.binaries.values()];
  }

  private catchUp(): void {
    const count = Math.min(this.count(), MAX_RECORDS);
    if (count <= this.known) return;
    this.readUpTo(count);
    const { records, latest, earlier } = this;
    for (let handle = this.known + 1; handle <= count; handle++) {
      const at = (handle - 1) * RECORD_WORDS;
      const kind = RECORD_KINDS[records[at + RECORD.kind]];
      const bucket = bucketOf(records[at + RECORD.address]);
      earlier.push(latest[bucket]);
      if (kind === "binary") {
        const [address, size] = [wordAt(records, at + RECORD.address), wordAt(records, at + RECORD.size)];
        this.binaries.set(handle, { handle, address, packedUnit: size ? size - 1 : undefined });
      } else if (kind === "unregistered") this.binaries.delete(records[at + RECORD.binary]);
      else if (kind) latest[bucket] = handle;
    }
    this.known = count;
  }

  private readUpTo(count: number): void {
    if (count * RECORD_WORDS > this.records.length) {
      const larger = new Uint32Array(Math.max(count * RECORD_WORDS, 2 * this.records.length));
      larger.set(this.records);
      this.records = larger;
    }
    const [start] = readArray(this.memory, this.table, "ptr", 1);
    const from = this.known * RECORD_BYTES;
    this.memory.readInto(start + from, new Uint8Array(this.records.buffer, from, count * RECORD_BYTES - from));
  }
}
