import { readFileSync, statSync } from "node:fs";
import { decodeText } from "../os/text-file.ts";
import type { Excerpt, Finding, Site } from "./finding.ts";
import { mainFrame } from "./frames.ts";

const CONTEXT_LINES = 2;
const MAX_FILE_BYTES = 16 * 2 ** 20;
const MAX_LINE_LENGTH = 240;

export function readLines(file: string): string[] {
  try {
    const status = statSync(file);
    if (!status.isFile() || status.size > MAX_FILE_BYTES) return [];
    return decodeText(readFileSync(file)).replace(/\n$/, "").split("\n");
  } catch {
    return [];
  }
}

/** Adds source text to sites. Findings in one file tend to come together, so the last file is kept. */
export class Excerpts {
  #last = { file: "", lines: [] as string[] };

  addTo({ sites }: Finding): void {
    for (const site of sites) {
      const excerpt = this.#around(site);
      if (excerpt) site.excerpt ??= excerpt;
    }
  }

  #around(site: Site): Excerpt | undefined {
    const { file, line } = mainFrame(site) ?? {};
    if (!file || !line) return undefined;
    if (file !== this.#last.file) this.#last = { file, lines: readLines(file) };
    if (line > this.#last.lines.length) return undefined;
    const firstLine = Math.max(1, line - CONTEXT_LINES);
    const lines = this.#last.lines.slice(firstLine - 1, line + CONTEXT_LINES);
    return { firstLine, lines: lines.map((text) => text.slice(0, MAX_LINE_LENGTH)) };
  }
}
