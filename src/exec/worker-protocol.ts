// What the main thread and a worker say to each other. A worker never returns to its event loop, so each message comes
// with a change of a shared word.
import type { MessagePort } from "node:worker_threads";
import type { Mapping } from "./arena.ts";
import type { EngineEvent, Launch, Region } from "./launch.ts";
import type { Update } from "./remote-updates.ts";
import type { Survey } from "./survey/survey.ts";
import type { Sightings } from "./warmth.ts";

/** Indexes into a worker's shared words. */
export const Signal = {
  /** Each counts up when a message is sent that way, or an answer given. */
  toWorker: 0,
  toMain: 1,
  answers: 2,
  /** Counts changes of the address spaces. */
  epoch: 3,
  /** The epoch under which the worker's turn began, plus one; 0 between turns. */
  turn: 4,
  /** A `SurveyPhase`. */
  survey: 5,
  count: 6,
} as const;

/** The main thread asks, and when all workers have paused, tells them how deep to look. They rest until "none". */
export const SurveyPhase = { none: 0, asked: 1, paused: 2, look: 3, quick: 4, deep: 5 } as const;

export interface WorkerSetup {
  mapping: Mapping;
  threads: number;
  instruments: string[];
  signals: Int32Array;
  /** Offers and reports go one way each on `port`; answers have a port of their own. */
  port: MessagePort;
  answerPort: MessagePort;
}

export interface Offer {
  launch: Launch;
  queue: Int32Array;
  /** Those that the main thread has needed so far, which hold for as long as the epoch does. */
  regions: Region[];
  epoch: number;
  /** As `RowKernel.experience` gives it. */
  experience?: Sightings;
}

export type Question =
  | { type: "resolve" | "refreshShadow"; launch: number; address: number }
  | { type: "updateRemote"; launch: number; updates: readonly Update[] };

export type Report =
  | { type: "question"; question: Question }
  | { type: "surveyed"; surveys: Survey[] }
  | { type: "event"; event: EngineEvent }
  | { type: "finished"; launch: number; spent: number };
