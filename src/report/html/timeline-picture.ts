// Streams as rows and operations as boxes in the order submitted, with the waits that exist, are missing or are stuck.
import type { Timeline } from "../finding.ts";
import { CHARACTER_WIDTH, clip, html, type Markup } from "./markup.ts";

const MIN_WIDTH = 920;
const MAX_LABEL_WIDTH = 230;
const ROW_HEIGHT = 78;
const BOX_HEIGHT = 42;
const GAP = 26;
const EDGE_LABELS = { wait: "", missing: "missing wait", stuck: "waits in vain" };

interface Box {
  left: number;
  top: number;
  width: number;
}

const widthOf = (text: string): number => Math.min(MAX_LABEL_WIDTH, Math.ceil(text.length * CHARACTER_WIDTH) + 18);

function arrow({ kind, label = EDGE_LABELS[kind] }: Timeline["edges"][number], from: Box, to: Box): Markup {
  // Opposite edges between the same two boxes, as in a cycle, must not lie on each other.
  const forwards = from.left < to.left;
  const shift = forwards ? 0 : -28;
  const [x1, x2] = [from.left + from.width / 2 + shift, to.left + to.width / 2 + shift];
  const y1 = from.top + (to.top >= from.top ? BOX_HEIGHT : 0);
  const arrivesFromAbove = to.top > from.top;
  const y2 = to.top + (arrivesFromAbove ? 0 : BOX_HEIGHT);
  const bend = to.top === from.top ? y1 + (forwards ? 22 : 34) : (y1 + y2) / 2;
  const tail = y2 + (arrivesFromAbove ? -8 : 8);
  const [labelX, anchor] = forwards ? [x2 + 12, "start"] : [x2 - 12, "end"];
  const labelY = y2 + (arrivesFromAbove ? -7 : 16);
  return html`<g class="edge ${kind}"><path d="M${x1} ${y1}C${x1} ${bend} ${x2} ${bend} ${x2} ${tail}"/>
<path class="head" d="M${x2 - 5} ${tail}h10L${x2} ${y2}z"/>
<text x="${labelX}" y="${labelY}" text-anchor="${anchor}">${clip(label, 2 * MAX_LABEL_WIDTH)}</text></g>`;
}

export function timelinePicture({ operations, edges }: Timeline): Markup {
  const lanes = [...new Set(operations.map(({ lane }) => lane))];
  const start = Math.max(0, ...lanes.map(widthOf)) + 6;
  const laneEnds = lanes.map(() => start);
  let earliest = start;
  const boxes = operations.map(({ lane, label, state }): Box => {
    const row = lanes.indexOf(lane);
    const left = Math.max(earliest, laneEnds[row]);
    const width = Math.max(widthOf(label), widthOf(state));
    earliest = left + width * 0.6;
    laneEnds[row] = left + width + GAP;
    return { left: Math.round(left), top: row * ROW_HEIGHT + 8, width };
  });
  const width = Math.max(MIN_WIDTH, ...laneEnds.map((end) => end + 2 * GAP));
  const rows = lanes.map((lane, row) => {
    const y = row * ROW_HEIGHT + 8 + BOX_HEIGHT / 2;
    return html`<text x="0" y="${y + 4}">${clip(lane, start - 12)}</text><path class="axis" d="M${start - 8} ${y}H${width}"/>`;
  });
  const shapes = operations.map(({ label, state, blamed }, index) => {
    const { left, top, width } = boxes[index];
    return html`<g class="box ${state}${blamed ? " blamed" : ""}"><title>${label}</title>
<rect x="${left}" y="${top}" width="${width}" height="${BOX_HEIGHT}" rx="3"/>
<text x="${left + 8}" y="${top + 18}">${clip(label, width - 12)}</text>
<text class="faint" x="${left + 8}" y="${top + 34}">${state}</text></g>`;
  });
  const arrows = edges.map(
    (edge) => boxes[edge.from] && boxes[edge.to] && arrow(edge, boxes[edge.from], boxes[edge.to]),
  );
  return html`<figure class="timeline"><svg viewBox="0 0 ${width} ${lanes.length * ROW_HEIGHT + 18}"
style="min-width:${Math.round(width * 0.8)}px" role="img" aria-label="Timeline of streams">${rows}${shapes}${arrows}</svg>
<figcaption>Operations in the order submitted. An arrow leads to the one that waits, or should.</figcaption></figure>`;
}
