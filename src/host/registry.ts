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

export class ProcessRegistry implements Registry {
  private readonly binaries = new Map<number, FatBinary>();
  private readonly symbols = new Map<number, RegisteredSymbol>();
  /** A kernel template's stub can be registered by several binaries. The first counts, until it is unloaded. */
  private readonly shadowed = new Map<number, RegisteredSymbol[]>();
  private known = 0;

  constructor(
    private readonly memory: ProgramMemory,
    /** The address of the pointer to the records. */
    private readonly table: number,
    private readonly count: () => number,
  ) {}

  symbol(hostAddress: number): RegisteredSymbol | undefined {
    this.catchUp();
    const first = this.symbols.get(hostAddress);
    if (!first || this.isLive(first)) return first;
    return this.shadowed.get(hostAddress)?.find((symbol) => this.isLive(symbol));
  }

  binary(handle: number): FatBinary | undefined {
    this.catchUp();
    return this.binaries.get(handle);
  }

  allBinaries(): FatBinary[] {
    this.catchUp();
    return [...this.binaries.values()];
  }

  private isLive(symbol: RegisteredSymbol): boolean {
    return this.binaries.has(symbol.binary.handle);
  }

  private catchUp(): void {
    const count = Math.min(this.count(), MAX_RECORDS);
    if (count <= this.known) return;
    const [records] = readArray(this.memory, this.table, "ptr", 1);
    const bytes = this.memory.read(records + this.known * RECORD_BYTES, (count - this.known) * RECORD_BYTES);
    const halves = new Uint32Array(bytes.buffer);
    for (let at = 0; at < halves.length; at += RECORD_BYTES / 4) {
      const handle = ++this.known;
      const kind = RECORD_KINDS[halves[at]];
      const binary = this.binaries.get(halves[at + 1]);
      const address = wordAt(halves, at + 2);
      const size = wordAt(halves, at + 6);
      if (kind === "binary") this.binaries.set(handle, { handle, address, packedUnit: size ? size - 1 : undefined });
      else if (kind === "unregistered") this.binaries.delete(halves[at + 1]);
      else if (kind && binary) {
        this.add(address, new LazySymbol(kind, binary, size, this.memory, wordAt(halves, at + 4)));
      }
    }
  }

  private add(hostAddress: number, symbol: RegisteredSymbol): void {
    const first = this.symbols.get(hostAddress);
    if (first && this.isLive(first))
      this.shadowed.set(hostAddress, [...(this.shadowed.get(hostAddress) ?? []), symbol]);
    else this.symbols.set(hostAddress, symbol);
  }
}
