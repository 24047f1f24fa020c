// What the costly passes have found in a listing is kept on disk, by a digest of all the code that they can have read.
import { createHash } from "../os/hash.ts";
import { Notebook } from "../os/notebook.ts";
import type { Line, Listing } from "./listing.ts";

/** A shorter listing is studied about as fast as its answers are read. */
const FEWEST_LINES = 200;
/** More than any pass reads beyond the last line. */
const MARGIN_BYTES = 2048;

type Question = "usesEarly" | "polls" | "decides" | "guard";

const notebook = new Notebook("answers");
/** By question and offset, for the listing that is being studied. `null` stands for `undefined`. */
let open: { source: Line["source"]; answers: Record<string, Record<number, unknown>>; hasNews: boolean } | undefined;

function digestOf({ lines }: Listing): string {
  const { source, offset: entry } = lines[0];
  const { code, target, waveSize, mode } = source;
  let [low, high] = [entry, entry];
  for (let at = 0; at < lines.length; at++) {
    low = Math.min(low, lines[at].offset);
    high = Math.max(high, lines[at].offset);
  }
  const bytes = new Uint8Array(
    code.buffer,
    code.byteOffset + low,
    Math.min(high + MARGIN_BYTES, code.byteLength) - low,
  );
  return createHash("sha256")
    .update(`${target.name} ${waveSize} ${mode} ${entry} ${low} `)
    .update(bytes)
    .digest("base64");
}

/** While `study` runs, `answer` knows what earlier runs have found in this listing. */
export function withAnswers<Result>(listing: Listing, study: () => Result): Result {
  if (listing.lines.length < FEWEST_LINES) return study();
  const digest = digestOf(listing);
  const note = notebook.get(digest);
  const answers = note ? JSON.parse(Buffer.from(note).toString()) : {};
  open = { source: listing.lines[0].source, answers, hasNews: false };
  try {
    const result = study();
    if (open.hasNews) notebook.set(digest, Buffer.from(JSON.stringify(answers)));
    return result;
  } finally {
    open = undefined;
  }
}

/** What `find` gives, which must survive JSON, and depend on nothing but the line and its listing. */
export function answer<Answer>(question: Question, { source, offset }: Line, find: () => Answer): Answer {
  if (open?.source !== source) return find();
  open.answers[question] ??= {};
  const known = open.answers[question];
  if (known[offset] === undefined) {
    known[offset] = find() ?? null;
    open.hasNews = true;
  }
  return (known[offset] ?? undefined) as Answer;
}
