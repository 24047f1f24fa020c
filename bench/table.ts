// Prints figures, and sums them up.
const figure = (value: number): string => value.toFixed(value < 100 ? 2 : 0);

const geometricMean = (values: number[]): number =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

export const line = (label: string, value: number, unit: string): void =>
  console.log(`${label.padEnd(50)}${figure(value).padStart(9)} ${unit}`);

const cells = (label: string, values: string[]): void =>
  console.log(`| ${label.padEnd(40)}|${values.map((value) => `${value.padStart(10)} |`).join("")}`);

/** Tables are in Markdown, for docs/performance.md. */
export function heading(label: string, names: string[]): void {
  cells(label, [...names, "geo. mean"]);
  console.log(`|${"-".repeat(41)}|${`${"-".repeat(10)}:|`.repeat(names.length + 1)}`);
}

export const row = (label: string, values: number[]): void =>
  cells(label, [...values, geometricMean(values)].map(figure));
