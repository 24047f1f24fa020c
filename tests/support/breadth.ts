/** The settings that `npm test` runs, and those that `npm run test:wide` adds, each of which costs another build. */
export const widened = <T>(quick: T[], more: T[]): T[] =>
  import.meta.env.MODE === "wide" ? [...quick, ...more] : quick;
