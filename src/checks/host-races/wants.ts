// Which of a program's memory an operation may touch, as far as can be told before it runs.
import { LaunchTask } from "../../machine/launch-task.ts";
import { type BackedAllocation, isBacked } from "../../machine/memory/allocation.ts";
import { MOST_WATCHED_RANGES } from "../../machine/memory/host-view/program.ts";
import type { HostView } from "../../machine/memory/host-view/view.ts";
import type { Range } from "../../machine/memory/range-index.ts";
import type { Operation } from "../../machine/operation.ts";

export interface Wanted extends Range {
  readonly view: BackedAllocation;
  readonly onlyWrites: boolean;
  /** All of it is touched. */
  readonly isExact: boolean;
  /** A copy or fill writes there. */
  readonly isTarget: boolean;
}

/** A kernel's is taken to be what its arguments point into, and managed memory. */
export function wantsOf({ task, stream: { process } }: Operation, { managed }: HostView): Wanted[] {
  const { space, machine } = process;
  if (task instanceof LaunchTask) {
    const words = Buffer.from(task.argumentBytes.buffer, task.argumentBytes.byteOffset, task.argumentBytes.length);
    const views = new Set<BackedAllocation>();
    for (let at = 0; at + 8 <= words.length; at += 8) {
      const view = words[at + 7] === 0 && space.map.at(words.readUIntLE(at, 6));
      if (view && isBacked(view)) views.add(view);
    }
    // One more than fit is enough to have that said.
    for (const view of managed) if (views.add(view).size > MOST_WATCHED_RANGES) break;
    return [...views].map((view) => ({
      low: view.low,
      high: view.high,
      view,
      onlyWrites: false,
      isExact: false,
      isTarget: false,
    }));
  }
  return (task.willTouch?.() ?? []).flatMap(({ block, offset, bytes, rows = 1, pitch = 0, write }) => {
    const views = machine.memory.block(block)?.views.filter(isBacked) ?? [];
    const view = views.find(
      (it) => it.context.process === process && it.offset <= offset && offset < it.offset + it.high - it.low,
    );
    if (!view) return [];
    const low = view.low + offset - view.offset;
    return {
      low,
      high: low + (rows - 1) * pitch + bytes,
      view,
      onlyWrites: !write,
      isExact: rows === 1,
      isTarget: write,
    };
  });
}
