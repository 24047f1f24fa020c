// Which instructions two waves of a block can be at between the same two barriers. Waves need not meet at the same barrier
// instruction, so stretches that can end together also begin their next stretches together.
import type { Line, Listing } from "./listing.ts";

/** Gives the lines in classes, such that lines of different classes never run between the same two barriers. */
export function concurrentLines({ lines, leaves }: Listing, wanted: readonly Line[]): Line[][] {
  if (leaves) return [[...wanted]];
  const parents = new Map<Line, Line>();
  const root = (line: Line): Line => {
    let top = line;
    for (let parent = parents.get(top); parent; parent = parents.get(top)) top = parent;
    if (top !== line) parents.set(line, top);
    return top;
  };
  const unite = (a: Line, b: Line): boolean => {
    const [first, second] = [root(a), root(b)];
    if (first !== second) parents.set(second, first);
    return first !== second;
  };
  const barriers: Line[] = [];
  for (const line of lines) {
    if (line.has("barrier")) barriers.push(line);
    else for (const next of line.successors) if (next.successors.length > 0) unite(line, next);
  }
  for (let changed = true; changed; ) {
    changed = false;
    const following = new Map<Line, Line>();
    for (const barrier of barriers) {
      const [before, after] = [root(barrier), barrier.successors[0]];
      if (!after) continue;
      if (unite(following.get(before) ?? after, after)) changed = true;
      following.set(before, after);
    }
  }
  const classes = new Map<Line, Line[]>();
  for (const line of wanted) {
    const members = classes.get(root(line));
    if (members) members.push(line);
    else classes.set(root(line), [line]);
  }
  return [...classes.values()];
}
