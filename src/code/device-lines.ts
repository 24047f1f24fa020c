// The lines of one code object. A fault in an unrolled loop is at thousands of places, which come one by one, and a run
// of the tool costs as much as a page of addresses.
import type { Frame } from "../report/finding.ts";

const EXACT_RUNS = 2;
const PAGE_BYTES = 8192;

function pageOf(address: number): number[] {
  const start = address - (address % PAGE_BYTES);
  return Array.from({ length: PAGE_BYTES / 4 }, (_, index) => start + 4 * index);
}

export class DeviceLines {
  readonly #known = new Map<number, Frame[]>();
  #runs = 0;

  constructor(private readonly runTool: (addresses: number[]) => Frame[][]) {}

  at(addresses: number[]): Frame[][] {
    const isNew = (address: number): boolean => !this.#known.has(address);
    const missing = addresses.filter(isNew);
    if (missing.length > 0) {
      const ahead = ++this.#runs > EXACT_RUNS ? pageOf(missing[0]).filter(isNew) : [];
      const asked = [...new Set([...missing, ...ahead])];
      const answers = this.runTool(asked);
      for (const [index, address] of asked.entries()) this.#known.set(address, answers[index]);
    }
    return addresses.map((address) => this.#known.get(address) ?? []);
  }
}
