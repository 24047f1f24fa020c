// Reads one source file: where it writes the names that are watched, and under which conditions.
import { detached } from "../base/text.ts";
import { codeOf } from "./code-text.ts";

/** One `#if` test that must hold, or for the branches after it must fail. */
export interface Guard {
  readonly outer: Guard | undefined;
  readonly condition: string;
  readonly holds: boolean;
  readonly file: string;
  readonly line: number;
}

export interface Place {
  readonly file: string;
  readonly line: number;
  readonly guard: Guard | undefined;
}

export interface Mention extends Place {
  readonly name: string;
  readonly column: number;
  /** The macro in whose body it stands. */
  readonly macro?: string;
}

export interface Macro extends Place {
  readonly name: string;
  readonly parameters: string[] | undefined;
  readonly body: string;
}

export interface Include extends Place {
  readonly path: string;
}

export interface Scanned {
  readonly uses: Mention[];
  /** Where the file supplies a watched name itself, by macro or by declaration. */
  readonly declarations: Mention[];
  readonly macros: Macro[];
  readonly includes: Include[];
}

export interface Watch {
  /** Finds whole words, among them all the names. It has no groups. */
  readonly pattern: string;
  has(name: string): boolean;
}

const DIRECTIVE = String.raw`^[ \t\f]*#[ \t]*(\w*)(.*)`;
const DEFINITION = /^\s*(\w+)(?:\(([^()]*)\))?/;
const LONGEST_MACRO = 2000;
/** How far back a declaration's start is looked for. */
const REACH = 300;
const NOT_A_TYPE =
  /^(?:return|case|else|do|sizeof|new|throw|goto|co_\w+|const|volatile|struct|enum|union|class|typename|and|or|not|[A-Z0-9_]+)$/;

/** Whether the name between two texts is being declared: a fallback for old releases, or a variable that is named so. */
function isDeclared(before: string, after: string): boolean {
  const next = /^\s*(==|\S)/.exec(after)?.[1] ?? "";
  if (next === "=" || (next === "{" && /\b(?:struct|enum|union|class)\s+$/.test(before))) return true;
  const statement = before.slice(before.lastIndexOf(";") + 1);
  if (/\benum\b[\w\s:]*\{(?:[^{}]*,)?\s*$/.test(statement)) return true;
  if (next === ";" && (/\btypedef\b/.test(statement) || /\}\s*$/.test(statement))) return true;
  if (/\(\s*\*\s*$/.test(statement) && /^\s*\)\s*\(/.test(after)) return true;
  const type = /(?<!\w)(\w+)\s+$/.exec(statement.replace(/^[ \t]*#.*/gm, ";"))?.[1];
  return type !== undefined && !NOT_A_TYPE.test(type) && "(;,)[{".includes(next);
}

/** A member, or a name in some namespace, is not HIP's. */
const isQualified = (before: string): boolean => /(?:\.|->|[\w>]::)\s*$/.test(before.slice(-40));

class Scanner implements Scanned {
  readonly uses: Mention[] = [];
  readonly declarations: Mention[] = [];
  readonly macros: Macro[] = [];
  readonly includes: Include[] = [];
  private readonly code: string;
  private guard: Guard | undefined;
  /** For each open `#if`, the guard outside it. */
  private readonly open: (Guard | undefined)[] = [];
  private line = 1;
  private lineStart = 0;
  private lineEnd: number;

  constructor(
    private readonly file: string,
    private readonly text: string,
    private readonly watch: Watch,
  ) {
    this.code = codeOf(text);
    this.lineEnd = text.indexOf("\n");
    for (const found of this.code.matchAll(new RegExp(`${DIRECTIVE}|${watch.pattern}`, "gm"))) {
      const { 0: whole, 1: directive, 2: rest, index } = found;
      if (directive === undefined) this.mention(whole, index);
      else this.directive(directive, rest, index + whole.length - rest.length);
    }
  }

  /** Offsets must come in order. */
  private placeAt(offset: number): Place {
    while (this.lineEnd >= 0 && this.lineEnd < offset) {
      this.line++;
      this.lineStart = this.lineEnd + 1;
      this.lineEnd = this.text.indexOf("\n", this.lineStart);
    }
    return { file: this.file, line: this.line, guard: this.guard };
  }

  private mentionAt(name: string, offset: number, macro?: string): Mention {
    return { ...this.placeAt(offset), name: detached(name), column: offset - this.lineStart + 1, macro };
  }

  /** `from` is where the code that can bear on the name starts. */
  private mention(name: string, offset: number, macro?: string, from = 0): void {
    if (!this.watch.has(name)) return;
    const before = this.code.slice(Math.max(from, offset - REACH), offset);
    if (isQualified(before)) return;
    const after = this.code.slice(offset + name.length, offset + name.length + REACH);
    (isDeclared(before, after) ? this.declarations : this.uses).push(this.mentionAt(name, offset, macro));
  }

  private directive(directive: string, rest: string, offset: number): void {
    const [, chained, test] = /^(el)?if(n?def)?$/.exec(directive) ?? [];
    if (directive === "else" || chained) {
      if (this.open.length === 0 || !this.guard) return;
      this.guard = { ...this.guard, holds: false };
    }
    if (/^(?:el)?if(?:n?def)?$/.test(directive)) {
      if (!chained) this.open.push(this.guard);
      const operand = detached(rest.trim().slice(0, LONGEST_MACRO));
      const condition = test ? `${test === "ndef" ? "!" : ""}defined ${operand.split(/\s/)[0]}` : operand;
      this.guard = { outer: this.guard, condition, holds: true, file: this.file, line: this.placeAt(offset).line };
    } else if (directive === "endif" && this.open.length > 0) {
      this.guard = this.open.pop();
    } else if (directive === "define") {
      this.define(rest, offset);
    } else if (directive.startsWith("include")) {
      const path = /^\s*["<]([^">]{1,300})/.exec(rest)?.[1];
      if (path) this.includes.push({ ...this.placeAt(offset), path: detached(path) });
    }
  }

  private define(rest: string, offset: number): void {
    const head = DEFINITION.exec(rest);
    if (!head) return;
    const name = detached(head[1]);
    const body = rest.slice(head[0].length);
    const parameters = head[2] === undefined ? undefined : (detached(head[2]).match(/\w+/g) ?? []);
    this.macros.push({
      ...this.placeAt(offset),
      name,
      parameters,
      body: detached(body.slice(0, LONGEST_MACRO).trim()),
    });
    if (this.watch.has(name)) this.declarations.push(this.mentionAt(name, offset));
    const start = offset + head[0].length;
    for (const found of body.matchAll(new RegExp(this.watch.pattern, "g"))) {
      this.mention(found[0], start + found.index, name, start);
    }
  }
}

/** Lines must end in "\n". */
export function scan(file: string, text: string, watch: Watch): Scanned {
  const { uses, declarations, macros, includes } = new Scanner(file, text, watch);
  return { uses, declarations, macros, includes };
}
