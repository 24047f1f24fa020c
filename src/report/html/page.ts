// A whole report as one page that needs no script and no network.

import { plural } from "../../base/text.ts";
import type { Finding, Frame, Report, Site } from "../finding.ts";
import { mainFrame, shortName } from "../frames.ts";
import { KIND_DESCRIPTIONS } from "../kinds.ts";
import { location, repeats, summary, whose } from "../wording.ts";
import { type Content, html, Markup } from "./markup.ts";
import { memoryPicture } from "./memory-picture.ts";
import { STYLE } from "./style.ts";
import { timelinePicture } from "./timeline-picture.ts";

function sourceExcerpt({ excerpt }: Site, marked: number | undefined, withContext: boolean): Content {
  const rows = excerpt?.lines.map((text, index) => {
    const line = excerpt.firstLine + index;
    if (line === marked && withContext) return html`<mark><i>${line}</i>${text}</mark>`;
    return (line === marked || withContext) && html`<span><i>${line}</i>${text}</span>`;
  });
  return rows && html`<pre tabindex="0">${rows}</pre>`;
}

function frameText(frame: Frame, name: string | undefined): string {
  const offset = frame.offset && !frame.line ? `+${frame.offset}` : "";
  return [location(frame), name && name + offset].filter(Boolean).join(" in ");
}

function siteSection(site: Site, index: number): Markup {
  const { label, role, detail, frames } = site;
  const frame = mainFrame(site);
  const stack = frames.map((each) => html`<li><code>${frameText(each, each.function)}</code></li>`);
  return html`<section><h3>${label ?? role} <span class="faint">${detail}</span></h3>
${frame && html`<code>${frameText(frame, frame.function && shortName(frame.function))}</code>`}
${sourceExcerpt(site, frame?.line, index === 0 || role === "conflict")}
${frames.length > 1 && html`<details><summary>${plural(frames.length, "frame")}</summary><ol>${stack}</ol></details>`}
</section>`;
}

const title = ({ severity, kind, message }: Finding): Markup =>
  html`<span class="kind ${severity}" title="${KIND_DESCRIPTIONS[kind]}">${severity}[${kind}]</span> ${message}`;

function article(finding: Finding, index: number): Markup {
  const { process, memory, timeline, sites, notes = [], help } = finding;
  const facts = [process && `process ${whose(finding)}`, repeats(finding)].filter(Boolean);
  return html`<article id="finding-${index + 1}"><h2>${title(finding)}</h2>
<p class="faint">${facts.join("; ")}</p>
${memory && memoryPicture(memory)}${timeline && timelinePicture(timeline)}
${notes.map((note) => html`<p>${note}</p>`)}${help && html`<p class="help">${help}</p>`}
${sites.map(siteSection)}</article>
`;
}

export function renderHtml(report: Report): string {
  const { findings, notes = [] } = report;
  const links = findings.map(
    (finding, index) =>
      html`<li><a href="#finding-${index + 1}">${title(finding)}</a> <code>${location(mainFrame(finding.sites[0]) ?? {})}</code></li>`,
  );
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>hipsan: ${summary(report)}</title><style>${new Markup(STYLE)}</style></head>
<body><h1>hipsan: ${summary(report)}</h1>
${notes.map((note) => html`<p class="faint">${note}</p>`)}
${findings.length > 1 && html`<nav><ol>${links}</ol></nav>`}
<main>${findings.map(article)}</main></body></html>
`.text;
}
