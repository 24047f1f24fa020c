// SARIF 2.1.0, shaped for code-scanning services: paths are relative to the checkout, so results land on diff lines.
import { existsSync, realpathSync } from "node:fs";
import { dirname, join, normalize, relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { printable } from "../base/text.ts";
import type { Finding, FindingKind, Frame, Report, Site } from "./finding.ts";
import { endings, ownFrames } from "./frames.ts";
import { KIND_DESCRIPTIONS } from "./kinds.ts";
import { location, repeats, whose } from "./wording.ts";

const SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT_ID = "SRCROOT";
const WHOLE_CHECKOUT = { physicalLocation: { artifactLocation: { uri: ".", uriBaseId: ROOT_ID } } };

/** The top of the checkout, since tests usually run in a build folder below it. */
function sourceRoot(): string {
  for (let folder = process.cwd(); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) return folder;
  }
  return process.cwd();
}

/** In a SARIF message, brackets make links and braces make placeholders. */
function message(text: string): { text: string } {
  return { text: text.replace(/[\\[\]]/g, "\\$&").replace(/[{}]/g, "$&$&") };
}

function pathInRoot(file: string, root: string): string | undefined {
  const exists = existsSync(file);
  const under = (path: string): string[] => (/^\.\.(\/|$)/.test(relative(root, path)) ? [] : [relative(root, path)]);
  if (exists) return [...under(resolve(file)), ...under(realpathSync(file))][0];
  // The program was built in another copy of the checkout: in a container, or by another job.
  const moved = endings(normalize(file)).find((end) => !/^\.{0,2}(\/|$)/.test(end) && existsSync(join(root, end)));
  return moved ?? under(resolve(file))[0];
}

function artifact(file: string, root: string): object {
  const wellFormed = Buffer.from(file).toString();
  const path = pathInRoot(wellFormed, root);
  const uri = (path ?? resolve(wellFormed)).split("/").map(encodeURIComponent).join("/");
  return path === undefined ? { uri: `file://${uri}` } : { uri, uriBaseId: ROOT_ID };
}

function frameLocation(frame: Frame, root: string): object {
  const file = frame.file ?? frame.module;
  const region =
    frame.file && frame.line ? { startLine: frame.line, startColumn: frame.column || undefined } : undefined;
  return {
    physicalLocation: file ? { artifactLocation: artifact(file, root), region } : undefined,
    logicalLocations: frame.function ? [{ fullyQualifiedName: frame.function, kind: "function" }] : undefined,
  };
}

const frameInRoot = (site: Site, root: string): Frame | undefined =>
  ownFrames(site).find(({ file }) => file && pathInRoot(file, root) !== undefined);

const caption = ({ label, role, detail }: Site): string => printable(`${label ?? role}${detail ? ` (${detail})` : ""}`);

function story(finding: Finding): string {
  const sites = finding.sites.map((site) => `${caption(site)} ${printable(location(ownFrames(site)[0] ?? {}))}`.trim());
  const { process, notes = [], help } = finding;
  const rest = [repeats(finding), process && `in process ${whose(finding)}`, ...notes, help && `help: ${help}`];
  return [printable(finding.message), ...sites, ...rest.flatMap((line) => (line ? printable(line) : []))].join("\n");
}

function result(finding: Finding, root: string): object {
  const sites = finding.sites.filter(({ frames }) => frames.length > 0);
  // A fault inside a library is pinned to the nearest line of the user's own, which a pull request can show.
  const frame = sites.map((site) => frameInRoot(site, root)).find(Boolean) ?? (sites[0] && ownFrames(sites[0])[0]);
  const stacks = sites.map((site, index) => ({
    message: message(`${index + 1}. ${caption(site)}`),
    frames: site.frames.map((each) => ({ location: frameLocation(each, root), module: each.module })),
  }));
  return {
    ruleId: finding.kind,
    level: finding.severity,
    message: message(story(finding)),
    occurrenceCount: Math.max(1, finding.count),
    // Code-scanning services want a file for every result.
    locations: [frame?.file || frame?.module ? frameLocation(frame, root) : WHOLE_CHECKOUT],
    relatedLocations: sites.slice(1).map((site, index) => ({
      id: index + 1,
      message: message(caption(site)),
      ...frameLocation(frameInRoot(site, root) ?? ownFrames(site)[0], root),
    })),
    stacks,
  };
}

/** GitHub requires all three descriptions. Advice on one finding is in its message. */
function rule(id: FindingKind): object {
  const text = KIND_DESCRIPTIONS[id];
  const where = `See "${id}" in hipsan's docs/findings.md, and docs/reports.md to suppress a finding.`;
  return { id, shortDescription: { text }, fullDescription: { text }, help: { text: `${text} ${where}` } };
}

export function renderSarif({ findings, notes = [] }: Report, root: string = sourceRoot()): string {
  const kinds = [...new Set(findings.map(({ kind }) => kind))];
  const rules = kinds.map(rule);
  const invocation = {
    executionSuccessful: !kinds.includes("unsupported"),
    toolExecutionNotifications: notes.map((note) => ({ level: "note", message: message(printable(note)) })),
  };
  const run = {
    tool: { driver: { name: "hipsan", rules } },
    originalUriBaseIds: { [ROOT_ID]: { uri: pathToFileURL(join(root, "/")).href } },
    invocations: [invocation],
    results: findings.map((finding) => result(finding, root)),
  };
  return `${JSON.stringify({ $schema: SCHEMA, version: "2.1.0", runs: [run] }, null, 2)}\n`;
}
