import { printable } from "../../base/text.ts";

/** Text that is already markup. Everything else that `html` is given is escaped. */
export class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export type Content = Markup | string | number | false | undefined | Content[];

function serialise(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(serialise).join("");
  if (content === undefined || content === false) return "";
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function html(literals: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(literals.map((literal, index) => literal + serialise(values[index])).join(""));
}

/** The width of a character of the pictures' 12-pixel monospace font. */
export const CHARACTER_WIDTH = 7.3;

/** SVG text neither wraps nor clips, so it is cut to fit. */
export function clip(text: string, width: number): string {
  const room = Math.max(1, Math.floor(width / CHARACTER_WIDTH));
  return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}
