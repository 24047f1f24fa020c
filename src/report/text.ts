// A finding as the terminal shows it.
import { basename } from "node:path";
import { plural, printable } from "../base/text.ts";
import type { Finding, Frame, Site } from "./finding.ts";
import { abridge, instanceName, mainFrame, ownFrames, shortName } from "./frames.ts";
import { location, repeats, whose } from "./wording.ts";

const MAX_CALLERS_IN_LINE = 1;
const MAX_ALIGNED_WIDTH = 32;
const MAX_INSTANCE_LENGTH = 200;
const STYLES = { error: "1;31", warning: "1;33", strong: "1", margin: "1;34", help: "1;36", faint: "2" };

type Paint = (style: keyof typeof STYLES, text: string) => string;

/** Follows no-color.org and force-color.org. */
export function wantsColor(stream: { isTTY?: boolean }, environment: NodeJS.ProcessEnv = process.env): boolean {
  if (environment.NO_COLOR) return false;
  if (environment.FORCE_COLOR) return environment.FORCE_COLOR !== "0";
  return stream.isTTY === true && environment.TERM !== "dumb";
}

/** Generated kernels have names of hundreds of characters. Saved reports keep them whole. */
const brief = (text: string): string =>
  printable(text).replace(/\w{100,}/g, (name) => `${name.slice(0, 60)}...${name.slice(-12)}`);

function functionName(frame: Frame): string {
  if (!frame.function) return "";
  return shortName(frame.function) + (frame.offset && !frame.line ? `+${frame.offset}` : "");
}

function sourceLine(site: Site, paint: Paint): string[] {
  const line = mainFrame(site)?.line;
  const text = line && site.excerpt?.lines[line - site.excerpt.firstLine];
  return text ? [`${paint("margin", `${String(line).padStart(5)} |`)} ${printable(text.trimEnd())}`] : [];
}

function headline(finding: Finding, site: Site, paint: Paint): string[] {
  const frame = mainFrame(site) ?? {};
  const name = functionName(frame);
  const facts = [site.label, name && `in ${name}`, site.detail].filter(Boolean).join(", ");
  const text = [location(frame), [facts, repeats(finding)].filter(Boolean).join("; ")].filter(Boolean).join("  ");
  return text ? [`  ${paint("margin", "-->")} ${brief(text)}`, ...sourceLine(site, paint)] : [];
}

/** The place and the function of each line that a stack takes: one line if it is short, or else one for each frame. */
function stackCells(frames: Frame[]): [place: string, name: string][] {
  const [frame = {}, ...outer] = frames;
  if (outer.length > MAX_CALLERS_IN_LINE) {
    return abridge(frames).map((each) =>
      typeof each === "number" ? ["...", plural(each, "frame")] : [location(each, basename), functionName(each)],
    );
  }
  const callers = outer.map((caller) => (!caller.file && functionName(caller)) || location(caller, basename));
  return [[location(frame, basename), [functionName(frame), ...callers].filter(Boolean).join("  <  ")]];
}

function storyRows(sites: Site[], hasSource: boolean, paint: Paint): string[] {
  const stories = sites.map((site) => ({
    site,
    rows: stackCells(ownFrames(site)).map((cells, index) =>
      [index === 0 ? (site.label ?? site.role) : "", ...cells].map(brief),
    ),
  }));
  const width = (column: number): number =>
    stories
      .flatMap(({ rows }) => rows)
      .reduce((widest, cells) => Math.max(widest, Math.min(cells[column].length, MAX_ALIGNED_WIDTH)), 0);
  const [labelWidth, placeWidth] = [width(0), width(1)];
  return stories.flatMap(({ site, rows }) => {
    const lines = rows.map(([label, place, name], index) => {
      const where = `${place.padEnd(placeWidth)}  ${name}`.trimEnd();
      const detail = index === 0 ? brief(site.detail ?? "") : "";
      const rest = where && detail ? `${where}  ${paint("faint", `(${detail})`)}` : where || detail;
      return `  ${label.padEnd(labelWidth)}  ${rest}`.trimEnd();
    });
    // The other side of a race is as much the bug as the first, and a launch stands for a kernel that has no source.
    const isShown = site.role === "conflict" || (site.role === "launch" && !hasSource);
    return isShown ? [...lines, ...sourceLine(site, paint)] : lines;
  });
}

/** A library's generic kernel does what its template arguments say, and without lines nothing else shows them. */
function instanceNote({ kernel, sites }: Finding): string[] {
  const name = kernel && !mainFrame(sites[0])?.line && instanceName(kernel);
  if (!name) return [];
  return [`the kernel is ${name.length > MAX_INSTANCE_LENGTH ? `${name.slice(0, MAX_INSTANCE_LENGTH)}...` : name}`];
}

/** `showProcess` is for runs of several programs. The text ends with a line break. */
export function renderFinding(finding: Finding, { color = false, showProcess = false } = {}): string {
  const paint: Paint = (style, text) => (color ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text);
  const { severity, kind, message, sites, notes = [], help, process } = finding;
  const [first, ...story] = sites;
  const outer = first ? ownFrames(first).slice(1) : [];
  if (outer.length > 0) story.unshift({ role: "called from", frames: outer });
  if (showProcess && process) story.push({ role: "in process", detail: whose(finding), frames: [] });
  const lines = [
    paint(severity, `${severity}[${kind}]`) + paint("strong", `: ${brief(message)}`),
    ...(first ? headline(finding, first, paint) : []),
    ...storyRows(story, first?.excerpt !== undefined, paint),
    ...[...instanceNote(finding), ...notes].map((note) => `  ${paint("strong", "note:")} ${printable(note)}`),
    ...(help ? [`  ${paint("help", "help:")} ${brief(help)}`] : []),
  ];
  return `${lines.join("\n")}\n`;
}
