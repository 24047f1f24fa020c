// Tells what a load is for. In LDS, and on some targets everywhere, an atomic load is a plain load instruction, and a flag
// may be set before its first read. So the question is which values would keep the wave reading the same word.
import type { Guess, Rehearsals, Stage } from "./rehearsal.ts";

const FAR = 2 ** 20;
const READS_THAT_MAKE_A_POLL = 64;

const changedBy =
  (change: number): Guess =>
  (value) =>
    value + change;

export const UNCHANGED = changedBy(0);

/** What a flag may have held before. Far guesses come first: they show a loop that follows links. */
const EARLIER_VALUES: Guess[] = [...[FAR, 2 * FAR, -FAR, -1, 1, 0].map(changedBy), () => 0, () => -1];

export function polls(rehearsals: Rehearsals, stage: Stage): boolean {
  let lastAddress = Number.NaN;
  for (const guess of EARLIER_VALUES) {
    const { keepsReading, nextAddress } = rehearsals.run(stage, guess, READS_THAT_MAKE_A_POLL);
    if (keepsReading) return true;
    // A near guess can turn a list into a cycle.
    if (guess === EARLIER_VALUES[1] && Math.abs(nextAddress - lastAddress) >= FAR) break;
    lastAddress = nextAddress;
  }
  return false;
}

/** For a poll that is about to end: whether any other value would keep it going. A mask or a bound lets one of these pass. */
export function needsExactValue(rehearsals: Rehearsals, stage: Stage): boolean {
  const changes = [1, -1, 2, -2, 64, ...(stage.site.step.bytes >= 4 ? [FAR, -FAR] : [])];
  return changes.every((change) => rehearsals.run(stage, changedBy(change), READS_THAT_MAKE_A_POLL).keepsReading);
}
