// The phases that have begun to write to a block and whose turn has not come. A flag that is read meanwhile may be theirs.
import type { FirstWrite, Phase } from "./events.ts";
import { type Step, type Use, writes } from "./steps.ts";

interface OpenWrite {
  step: Step;
  phase: number;
}

export class OpenWrites {
  private readonly byBlock = new Map<number, OpenWrite[]>();
  /** The uses of those that have ended. */
  private readonly ended = new Map<number, readonly Use[]>();

  add(step: Step, { phase, block }: FirstWrite): void {
    const open = this.byBlock.get(block);
    if (!open) this.byBlock.set(block, [{ step, phase }]);
    else if (open.at(-1)?.phase !== phase) open.push({ step, phase });
  }

  arrived({ writing }: Phase, uses: readonly Use[]): void {
    if (writing) this.ended.set(writing.id, uses);
  }

  remove({ writing }: Phase): void {
    if (!writing) return;
    this.ended.delete(writing.id);
    for (const block of writing.blocks) {
      const rest = this.byBlock.get(block)?.filter(({ phase }) => phase !== writing.id) ?? [];
      if (rest.length > 0) this.byBlock.set(block, rest);
      else this.byBlock.delete(block);
    }
  }

  /** Whether another launch has yet to tell what it has written in the flag's block. */
  awaits(flag: Use): boolean {
    return this.others(flag).some(({ phase }) => !this.ended.has(phase));
  }

  /** What other launches have written there. */
  beside(flag: Use): Use[] {
    const uses = this.others(flag).flatMap(({ phase }) => this.ended.get(phase) ?? []);
    return uses.filter((use) => use.blockId === flag.blockId && writes(use));
  }

  private others({ blockId, step }: Use): OpenWrite[] {
    return this.byBlock.get(blockId)?.filter((open) => open.step !== step) ?? [];
  }
}
