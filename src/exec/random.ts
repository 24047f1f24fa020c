/** Mixes 32-bit integers into one, so that a seeded choice can depend on what is chosen for and not on when. */
export function mix(...numbers: number[]): number {
  let hash = 0x9e3779b9;
  for (const number of numbers) {
    hash = Math.imul(hash ^ number, 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35);
    hash ^= hash >>> 13;
  }
  return hash >>> 0;
}

/** From 0 up to 1. */
export const chance = (...numbers: number[]): number => mix(...numbers, 1) / 2 ** 32;
