import { EXEC } from "../isa/registers.ts";
import type { MemoryStep } from "../isa/step.ts";
import type { Item } from "./region.ts";
import { Run } from "./run.ts";

/** Follows a block, to find the memory steps whose lanes and vector addresses are those of an earlier one. */
export class AddressReuse {
  private firstUsers: MemoryStep[] = [];

  /** Returns that earlier step, if there is one. */
  pass(item: Item): MemoryStep | undefined {
    if (item instanceof Run) {
      const vectorWrites = [...item.vectorWrites.values(), ...item.laneWrites];
      const isIndexed = [...item.scalarWrites.values(), ...vectorWrites].some(({ offset }) => offset);
      if (isIndexed || item.currentExec !== item.initialExec) this.firstUsers = [];
      for (const { index } of vectorWrites) this.overwrite(index, 1);
      return undefined;
    }
    const { step } = item;
    if (step.kind === "whole-wave") this.firstUsers = [];
    if (step.kind !== "memory") return undefined;
    if (step.space === "scalar") {
      if ((step.result ?? 0) + step.bytes / 4 > EXEC) this.firstUsers = [];
      return undefined;
    }
    const { vectorAddress: address, space } = step;
    const first = this.firstUsers.find(
      ({ vectorAddress, space: its }) =>
        its === space && vectorAddress?.index === address?.index && vectorAddress?.wide === address?.wide,
    );
    if (!first && address) this.firstUsers.push(step);
    if (step.result !== undefined) this.overwrite(step.result, Math.ceil(step.bytes / 4));
    return first;
  }

  private overwrite(first: number, count: number): void {
    this.firstUsers = this.firstUsers.filter(({ vectorAddress }) => {
      const { index, wide } = vectorAddress as NonNullable<MemoryStep["vectorAddress"]>;
      return index + Number(wide) < first || index >= first + count;
    });
  }
}
