// Which blocks of memory a launch can write to, where its code shows that every store's address is an argument plus an
// offset. Its reads of other blocks can race with nothing, and most kernels read far more than they write.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Arena } from "../../exec/arena.ts";
import type { Launch } from "../../exec/launch.ts";
import { mayBeGlobal } from "../../flow/signals.ts";
import { type KernelCode, kernelCodeOf } from "../kernel-code.ts";
import { findBases } from "../memory/pointer-flow.ts";
import { instructionKey } from "../order/pollers.ts";

/** Where a kernel descriptor has the size of the arguments. */
const ARGUMENT_BYTES_AT = 8;
const MOST_ARGUMENT_BYTES = 4096;

/** For each write, the offsets of the arguments that may be its base. Nothing if one has none, or the kernel calls. */
function basesOfWrites(code: KernelCode, pointers: readonly number[]): number[][] | undefined {
  if (code.listing.leaves) return undefined;
  const bases = findBases(code, pointers);
  const writes = code.listing.lines.filter(({ accesses }) =>
    accesses.some((step) => mayBeGlobal(step) && step.operation !== "load"),
  );
  const found = writes.map(({ offset }) => bases.get(offset) ?? []);
  return found.every((offsets) => offsets.length > 0) ? found : undefined;
}

export class WrittenBlocks {
  /** By kernel, and then by which arguments look like pointers. */
  private readonly known = new Map<string, number[][] | undefined>();

  constructor(private readonly arena: Arena) {}

  /** Nothing if that cannot be told. */
  of(state: LaunchState): Set<number> | undefined {
    const { launch } = state;
    const pointers = this.pointersOf(launch);
    const key = `${instructionKey(launch, launch.descriptor)} ${[...pointers.keys()]}`;
    if (!this.known.has(key))
      this.known.set(key, basesOfWrites(kernelCodeOf(this.arena, launch), [...pointers.keys()]));
    const writes = this.known.get(key);
    const blocks = writes?.map((bases) =>
      bases.flatMap((at) => state.regionAt(pointers.get(at) as number)?.block ?? []),
    );
    return blocks?.every((some) => some.length > 0) ? new Set(blocks.flat()) : undefined;
  }

  private pointersOf({ image, descriptor, kernargOffset }: Launch): Map<number, number> {
    const bytes = this.arena.bytes(image.arenaOffset + descriptor + ARGUMENT_BYTES_AT, 4);
    const values = Buffer.from(
      this.arena.bytes(kernargOffset, Math.min(Buffer.from(bytes).readUInt32LE(), MOST_ARGUMENT_BYTES)),
    );
    const pointers = new Map<number, number>();
    for (let at = 0; at + 8 <= values.length; at += 8) {
      const value = Number(values.readBigUInt64LE(at));
      if (value >= 2 ** 32 && value < 2 ** 47) pointers.set(at, value);
    }
    return pointers;
  }
}
