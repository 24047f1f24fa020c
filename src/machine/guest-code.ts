// A kernel may call a function of another module through a pointer, as rocFFT's kernels call a program's callbacks.
// The engine runs one image, so such a kernel gets one in which copies of the other modules follow its own.
import { type Arena, PAGE_BYTES } from "../exec/arena.ts";
import type { CodeImage } from "../exec/launch.ts";
import { alignUp } from "../exec/range-allocator.ts";
import type { CodeIds } from "./code-ids.ts";
import type { Block } from "./memory/allocation.ts";
import type { PhysicalMemory } from "./memory/physical.ts";

interface Loaded {
  readonly image: CodeImage;
}

/** Guests are only ever added, so a position means the same in every image that has it. */
export class GuestCode<Code extends Loaded> {
  image: CodeImage;
  private readonly guests: { code: Code; position: number }[] = [];
  private readonly blocks: Block[] = [];

  constructor(
    private readonly own: CodeImage,
    private readonly machine: { arena: Arena; memory: PhysicalMemory; codeIds: CodeIds },
  ) {
    this.image = own;
  }

  add(code: Code): void {
    if (this.guests.some((guest) => guest.code === code)) return;
    const { arena, memory, codeIds } = this.machine;
    const position = alignUp(this.image.size, PAGE_BYTES);
    const size = position + code.image.size;
    const block = memory.create(size, undefined, false);
    memory.hold(block);
    this.blocks.push(block);
    this.guests.push({ code, position });
    const copy = ({ arenaOffset, size }: CodeImage, to: number) =>
      arena.bytes(block.offset + to, size).set(arena.bytes(arenaOffset, size));
    copy(this.image, 0);
    copy(code.image, position);
    const guest = { position, size: code.image.size, distance: code.image.address - this.own.address };
    const guests = [...(this.image.guests ?? []), guest];
    this.image = { ...this.own, codeId: codeIds.fresh(), arenaOffset: block.offset, size, guests };
  }

  /** The guest that holds a position, and the virtual address there. */
  at(position: number): [code: Code, address: number] | undefined {
    const guest = this.guests.findLast((each) => each.position <= position);
    return guest && [guest.code, position - guest.position];
  }

  release(): void {
    for (const block of this.blocks.splice(0)) this.machine.memory.drop(block);
  }
}
