// What PyTorch's watchdog prints, for each rank, when a collective does not finish.
import { detached } from "../../base/text.ts";
import type { LogLine } from "../events.ts";
import { numberOf, printerOf } from "./text.ts";

export interface Collective {
  /** Its number in its process group. */
  sequence: number;
  operation: string;
  /** In elements. */
  input?: number;
  output?: number;
  seconds?: number;
}

export interface RankState {
  rank: number;
  at: LogLine;
  /** The earliest that timed out. */
  waitsIn?: Collective;
  /** The process group of `waitsIn`, and the last collective that the rank queued in it. */
  group?: string;
  lastQueued?: number;
}

const TIMEOUT =
  /collective operation timeout: WorkNCCL\((?:SeqNum=(\d{1,15}), )?OpType=(\w{1,40}),(?: NumelIn=(\d{1,20}), NumelOut=(\d{1,20}),)?(?:.{0,200}?Timeout\(ms\)=(\d{1,15}))?/;
/** A terminal wraps these long lines anywhere. */
const CUT_SHORT = /Watchdog caught collective operation timeout(?!.*\d\))/;
const PROGRESS = /[Ll]ast enqueued (?:NCCL )?work: (-?\d{1,15})/;
const GROUP = /\[PG (?:ID \d+ PG GUID )?(\w{1,64})\b/;
/** Within its group, where the launcher's prefix has the global one. */
const LOCAL_RANK = /Rank (\d{1,7})\]/;
const STUCK =
  /(watchdog got stuck for)|TimeoutError: RPC call to \w+ timed out|[Ww]atchdog timeout \(self\.watchdog_timeout(?!.*soft=True)/;
const RECORDED_CALL = /\bcollective: nccl:(\w{1,40})/;
const CULPRIT = /Culprit rank (\d{1,7}); (?:Error type: )?(?:MatchState\.)?([A-Z_]{1,60})/g;
const MISSING = /\bmissing ranks: [{[]([\d, ]{1,4000})/;
const MOST_RANKS = 100_000;

/** The first collective that the analysis of PyTorch's flight recorder (torchfrtrace) objects to. */
export interface Analysis {
  at: LogLine;
  operation: string;
  ranks: number[];
  /** Such as SIZE_OR_SYNTAX_MISMATCH; absent for ranks that never made the call. */
  mismatch?: string;
  /** The expected one, and the one found. */
  values?: string[];
}

export class Watchdog {
  readonly ranks = new Map<number, RankState>();

  /** The first report of a wait that names no collective: the watchdog's own, or that of a server's worker. */
  stuck?: { at: LogLine; rank?: number; isWatchdog: boolean };
  analysis?: Analysis;
  private recordedCall?: string;
  private wrapped?: { text: string; at: LogLine };

  /** Returns whether the line tells of a timeout. */
  read(text: string, at: LogLine): boolean {
    const { wrapped } = this;
    this.wrapped = undefined;
    if (wrapped) this.readWhole(wrapped.text + text, wrapped.at);
    if (!CUT_SHORT.test(text)) return this.readWhole(text, at);
    this.wrapped = { text: detached(text), at };
    return true;
  }

  /** Call it at the end of each log. */
  flush(): void {
    if (this.wrapped) this.read("", this.wrapped.at);
  }

  private readAnalysis(line: string, at: LogLine): boolean {
    if (this.analysis || !/collective: nccl|Culprit rank|missing ranks/.test(line)) return false;
    const text = detached(line);
    this.recordedCall = RECORDED_CALL.exec(text)?.[1] ?? this.recordedCall;
    const culprits = [...text.matchAll(CULPRIT)];
    const ranks = (MISSING.exec(text)?.[1].match(/\d+/g) ?? culprits.map(([, rank]) => rank)).map(Number);
    if (ranks.length === 0 || this.recordedCall === undefined) return false;
    const values = /Expected [\w ]{1,40}: '([^']{1,200})' does not match found [\w ]{1,40}: '([^']{1,200})'/.exec(text);
    this.analysis = { at, operation: this.recordedCall, ranks, mismatch: culprits[0]?.[2], values: values?.slice(1) };
    return true;
  }

  private readWhole(text: string, at: LogLine): boolean {
    if (this.readAnalysis(text, at)) return true;
    const stuck = this.stuck ? null : STUCK.exec(text);
    if (stuck) {
      this.stuck = { at, rank: printerOf(text).rank, isWatchdog: stuck[1] !== undefined };
      return true;
    }
    const timeout = TIMEOUT.exec(text);
    const progress = PROGRESS.exec(text);
    if (!timeout && !progress) return false;
    const rank = printerOf(text).rank ?? numberOf(LOCAL_RANK.exec(text)?.[1]);
    if (rank === undefined || this.ranks.size === MOST_RANKS) return false;
    const state = this.ranks.get(rank) ?? { rank, at };
    this.ranks.set(rank, state);
    if (timeout && !state.waitsIn) {
      const [sequence = 0, , input, output, milliseconds] = timeout.slice(1).map(numberOf);
      const seconds = milliseconds && milliseconds / 1000;
      // What it printed before may be about another group.
      this.ranks.set(rank, {
        rank,
        at,
        waitsIn: { sequence, operation: detached(timeout[2]), input, output, seconds },
      });
    } else if (progress && state.lastQueued === undefined) {
      state.lastQueued = Number(progress[1]);
      state.group = GROUP.exec(detached(text))?.[1];
    }
    return timeout !== null;
  }
}
