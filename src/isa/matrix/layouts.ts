// Where each element of a matrix lies in a wave's registers. A lane's elements are numbered from the low bits of its
// first register.
import type { LiftContext } from "../step.ts";
import type { Layout, Shape } from "./product.ts";

/** Deals runs of `run` elements along k, in turn, to groups of lanes. */
function dealt({ m, blocks }: Shape, run: number, groups: number[]): Layout {
  return (block, line, k) => {
    const turn = Math.floor(k / run);
    const lane = line + m * (block + blocks * groups[turn % groups.length]);
    return [lane, Math.floor(turn / groups.length) * run + (k % run)];
  };
}

const inOrder = (count: number): number[] => Array.from({ length: count }, (_, group) => group);

export function mfmaInput(shape: Shape, bits: number): Layout {
  const groups = 64 / (shape.m * shape.blocks);
  const perLane = shape.k / groups;
  // An operand of eight registers is two of four, one for each half of k.
  return dealt(shape, perLane * bits === 256 ? perLane / 2 : perLane, inOrder(groups));
}

export function mfmaOutput({ m }: Shape, bits: number): Layout {
  const height = bits === 64 ? 1 : 4;
  const blocksAcross = Math.ceil((64 * height) / (m * m));
  const rowsAcross = 64 / blocksAcross / m;
  const rowGroups = m / (height * rowsAcross);
  // The four small f64 blocks interleave their rows.
  if (bits === 64 && m === 4) return (block, row, column) => [16 * row + 4 * block + column, 0];
  return (block, row, column) => [
    column + m * ((Math.floor(row / height) % rowsAcross) + rowsAcross * (block % blocksAcross)),
    (row % height) + height * (Math.floor(row / (height * rowsAcross)) + rowGroups * Math.floor(block / blocksAcross)),
  ];
}

export function wmmaInput(shape: Shape, bits: number, { target, waveSize }: LiftContext): Layout {
  // On gfx11 every group of 16 lanes holds the whole matrix.
  if (target.generation === 11) return dealt(shape, shape.k, [0]);
  if (bits === 16) return dealt(shape, shape.k / 4, inOrder(waveSize / 16));
  const fillsWave64 = waveSize === 64 && shape.k * bits >= 128;
  return fillsWave64 ? dealt(shape, shape.k / 4, [0, 2, 1, 3]) : dealt(shape, shape.k / 2, [0, 1]);
}

/** On gfx11 a 16-bit result takes one `half` of each register. */
export function wmmaOutput(bits: number, half: number, { target, waveSize }: LiftContext): Layout {
  if (target.generation === 11) {
    const groups = waveSize / 16;
    const perRegister = 32 / bits;
    return (_, row, column) => [
      16 * (row % groups) + column,
      Math.floor(row / groups) * perRegister + (half % perRegister),
    ];
  }
  if (waveSize === 32) return (_, row, column) => [16 * (row >> 3) + column, row % 8];
  return (_, row, column) => [32 * ((row >> 2) & 1) + 16 * (row >> 3) + column, row % 4];
}
