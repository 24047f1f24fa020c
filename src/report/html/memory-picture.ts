// A bad access against the allocations around it. Distances differ by many orders of magnitude, so the address line is
// cut at every edge, and each piece gets a width that grows with the logarithm of its length.

import { plural } from "../../base/text.ts";
import type { MemoryMap } from "../finding.ts";
import { CHARACTER_WIDTH, clip, html, type Markup } from "./markup.ts";

const WIDTH = 920;
const MARGIN = 12;
const TOP = 44;
const BOX_HEIGHT = 46;
const ROW_HEIGHT = 72;
/** Shared among an allocation's pieces, so that even a tiny one has room for its label. */
const LABEL_WEIGHT = 50;

interface Span {
  start: bigint;
  end: bigint;
}

const spanOf = ({ address, bytes }: { address: string; bytes: number }): Span => ({
  start: BigInt(address),
  end: BigInt(address) + BigInt(bytes),
});

const ascending = (a: bigint, b: bigint): number => Number(a - b);

function scale(spans: Span[], allocations: Span[]): (address: bigint) => number {
  const edges = [...new Set(spans.flatMap(({ start, end }) => [start, end]))].sort(ascending);
  let total = 0;
  const positions = new Map([[edges[0], 0]]);
  edges.slice(1).forEach((end, index) => {
    const start = edges[index];
    const covering = allocations.filter((span) => span.start <= start && end <= span.end);
    const labelRoom = covering.map((span) => LABEL_WEIGHT / (edges.indexOf(span.end) - edges.indexOf(span.start)));
    const weight = 1 + Math.log2(Number(end - start));
    total += covering.length > 0 ? weight + Math.max(...labelRoom) : Math.min(weight + 6, 12);
    positions.set(end, total);
  });
  return (address) => Math.round(MARGIN + ((positions.get(address) ?? 0) / (total || 1)) * (WIDTH - 2 * MARGIN));
}

function relation(access: Span, blamed: Span): string {
  const bytes = (count: bigint): string => plural(Number(count), "byte");
  if (access.start === blamed.end) return "just past the end";
  if (access.start > blamed.end) return `${bytes(access.start - blamed.end)} past the end`;
  if (access.start < blamed.start) return `${bytes(blamed.start - access.start)} before the start`;
  const overrun = access.end > blamed.end ? `, running ${bytes(access.end - blamed.end)} past the end` : "";
  return `at offset ${access.start - blamed.start}${overrun}`;
}

/** Overlapping allocations, such as a mapping in its reservation, go on rows of their own. */
function assignRows(spans: Span[]): number[] {
  const rowEnds: bigint[] = [];
  return spans.map(({ start, end }) => {
    const free = rowEnds.findIndex((rowEnd) => rowEnd <= start);
    const row = free < 0 ? rowEnds.length : free;
    rowEnds[row] = end;
    return row;
  });
}

export function memoryPicture(map: MemoryMap): Markup {
  const allocations = map.allocations
    .map((allocation) => ({ ...allocation, ...spanOf(allocation) }))
    .sort((a, b) => ascending(a.start, b.start));
  const access = spanOf(map.access);
  const x = scale([access, ...allocations], allocations);
  const rows = assignRows(allocations);
  const height = TOP + (Math.max(0, ...rows) + 1) * ROW_HEIGHT;
  const boxes = allocations.map(({ start, end, label, bytes, state, blamed, address }, index) => {
    const [left, top, width] = [x(start), TOP + rows[index] * ROW_HEIGHT, Math.max(2, x(end) - x(start))];
    const size = plural(bytes, "byte") + (state === "live" ? "" : `, ${state}`);
    return html`<g class="box ${state}${blamed ? " blamed" : ""}"><title>${label}, ${size}, at ${address}</title>
<rect x="${left}" y="${top}" width="${width}" height="${BOX_HEIGHT}" rx="3"/>
<text x="${left + 8}" y="${top + 19}">${clip(label, width - 12)}</text>
<text x="${left + 8}" y="${top + 36}">${clip(size, width - 12)}</text>
<text class="faint" x="${left}" y="${top + BOX_HEIGHT + 15}">${clip(address, width)}</text></g>`;
  });
  const blamed = allocations.find((allocation) => allocation.blamed);
  const caption = `${map.access.label}, ${blamed ? relation(access, blamed) : `at ${map.access.address}`}`;
  const [left, width] = [x(access.start), Math.max(3, x(access.end) - x(access.start))];
  const middle = left + width / 2;
  const half = Math.min(caption.length * CHARACTER_WIDTH, WIDTH) / 2;
  return html`<figure class="memory"><svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${caption}">
<path class="axis" d="M0 ${TOP + BOX_HEIGHT / 2}H${WIDTH}"/>${boxes}
<g class="access"><rect x="${left}" y="${TOP - 8}" width="${width}" height="${height - TOP - 12}"/>
<path d="M${middle - 6} ${TOP - 19}h12l-6 9z"/>
<text x="${Math.min(Math.max(middle, half), WIDTH - half)}" y="${TOP - 26}">${clip(caption, WIDTH)}</text></g></svg>
<figcaption>The access at ${map.access.address} and the memory around it. Not to scale.</figcaption></figure>`;
}
