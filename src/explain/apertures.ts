/** The 4 GiB windows through which flat instructions reach LDS and private memory, keyed by an address's top half. */
const APERTURES = new Map<bigint, "lds" | "private">([
  [0x00010000n, "lds"],
  [0x00020000n, "private"],
  // gfx7 and gfx8
  [0x20000000n, "lds"],
  [0x20000001n, "private"],
]);

export function apertureOf(address: bigint): { space: "lds" | "private"; offset: number } | undefined {
  const space = APERTURES.get(address >> 32n);
  return space && { space, offset: Number(address & 0xffffffffn) };
}
