// Which element of a matrix each item of each lane holds, after AMD's manuals for CDNA 2 to 4 and RDNA 3 and 4.
// The product works the other way round, from element to lane.
import type { Gpu } from "./snippets.ts";

export interface Shape {
  m: number;
  /** Of the stored elements: half of a sparse A's. */
  k: number;
  blocks: number;
}

/** Block, row of A or column of B, and k; for a result, block, row and column. */
export type Element = [number, number, number];
export interface Layout {
  items: number;
  /** Undefined where the lane holds nothing. */
  at(lane: number, item: number): Element | undefined;
}

const div = (a: number, b: number) => Math.floor(a / b);

export function inputLayout({ generation, waveSize }: Gpu, { m, k, blocks }: Shape, bits: number): Layout {
  if (generation === 11) return { items: k, at: (lane, item) => [0, lane % 16, item] };
  if (generation === 9) {
    const items = (m * k * blocks) / 64;
    // Registers 4 to 7 hold the second half of k.
    const run = items * bits === 256 ? items / 2 : items;
    return {
      items,
      at: (lane, item) => [
        div(lane, m) % blocks,
        lane % m,
        (div(item, run) * k) / 2 + div(lane, m * blocks) * run + (item % run),
      ],
    };
  }
  // A wave64's upper lanes take the second half of what the lower ones hold in wave32, unless that is one register.
  const whole = k / 2;
  const items = waveSize === 64 && whole * bits > 32 ? whole / 2 : whole;
  const run = bits === 16 ? whole / 2 : whole;
  return {
    items,
    at(lane, item) {
      const place = div(lane, 32) * items + item;
      return place < whole
        ? [0, lane % 16, (2 * div(place, run) + (div(lane, 16) % 2)) * run + (place % run)]
        : undefined;
    },
  };
}

export function outputLayout({ generation, waveSize }: Gpu, { m, blocks }: Shape, bits: number): Layout {
  const items = (m * m * blocks) / waveSize;
  const at = (lane: number, item: number): Element => {
    const [group, column] = [div(lane, m), lane % m];
    if (generation === 11) return [0, (item * waveSize) / 16 + group, column];
    if (generation === 12) return [0, 8 * (group % 2) + 4 * div(group, 2) + item, column];
    if (bits === 64) return m === 4 ? [group % 4, div(group, 4), column] : [0, 4 * item + group, column];
    if (m === 4) return [group, item, column];
    if (m === 16) return [div(item, 4), 4 * group + (item % 4), column];
    return [div(item, 16), 8 * (div(item, 4) % 4) + 4 * group + (item % 4), column];
  };
  return { items, at };
}
