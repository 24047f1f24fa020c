// A host's ranks as the job's machine sees them: together they are the program of one run.
import { createServer, type Socket } from "node:net";
import { peerOf } from "../../os/sockets.ts";
import { EXIT_CANNOT_RUN, statusForFindings } from "../../report/exit-status.ts";
import { writeReport } from "../../report/files.ts";
import type { Report } from "../../report/finding.ts";
import { Reporter } from "../../report/reporter.ts";
import { tellEnding } from "../ending.ts";
import type { Ending, Supervised, Watcher } from "../supervised.ts";
import { type Charter, type FromMachine, type FromRank, LISTENER_DESCRIPTOR, Wire } from "./wire.ts";

/** From the first rank's start. The others may never come: a job can run only some of its ranks under hipsan. */
const LATECOMERS_MS = 10_000;

type Member = Wire<FromRank, FromMachine>;

export class Ranks implements Supervised {
  readonly reporter: Reporter;
  readonly ended: Promise<Ending>;
  wasSignalled = false;
  private settle: (ending: Ending) => void = () => {};
  private readonly listener = createServer((socket) => this.admit(socket));
  /** In the order of their coming. The first shows the text report. */
  private readonly members = new Set<Member>();
  private readonly running = new Set<Member>();
  private readonly seen = new Set<number>();
  private start: FromMachine | undefined;
  private onStarted: (pid: number) => void = () => {};
  private lastEnding: Ending = { stragglers: 0 };
  private waitsForLatecomers = true;
  private unshown = "";

  constructor(private readonly charter: Charter) {
    this.reporter = new Reporter(charter.options, { write: (text) => this.show(text) });
    this.ended = new Promise((resolve) => {
      this.settle = resolve;
    });
    this.listener.listen({ fd: LISTENER_DESCRIPTOR });
    setTimeout(() => this.stopWaiting(), LATECOMERS_MS).unref();
  }

  get expectsMore(): boolean {
    return this.waitsForLatecomers && this.seen.size < this.charter.ranksHere;
  }

  /** Call it before the event loop turns. */
  readonly launch = (socketName: string, { onStarted }: Watcher): Supervised => {
    this.start = { type: "start", socketName, pid: process.pid };
    this.onStarted = onStarted;
    return this;
  };

  signal(name: NodeJS.Signals): void {
    this.wasSignalled = true;
    for (const member of this.running) member.send({ type: "signal", name });
    this.stopWaiting();
  }

  /** The run is over. */
  dismiss(status: number, report: Report): void {
    this.listener.close();
    for (const member of this.members) this.release(member, status, report);
  }

  /** The machine cannot go on. Ranks that have yet to come hear why, too. */
  refuse(text: string): void {
    const turnAway = (member: Member): void => {
      member.send({ type: "text", text });
      this.release(member, this.reporter.exitStatus(EXIT_CANNOT_RUN));
    };
    for (const member of this.members) turnAway(member);
    this.listener.removeAllListeners("connection").on("connection", (socket) => turnAway(new Wire(socket, () => {})));
    setTimeout(() => this.listener.close(), LATECOMERS_MS / 10);
  }

  private admit(socket: Socket): void {
    if (peerOf(socket) < 0 || !this.start || this.wasSignalled) return void socket.destroy();
    const member: Member = new Wire(socket, (message) => this.receive(member, message));
    this.members.add(member);
    this.running.add(member);
    socket.on("close", () => {
      this.members.delete(member);
      if (this.running.delete(member)) this.stopWaiting();
    });
    member.send(this.start);
    this.show("");
    this.releaseIdle();
  }

  private receive(member: Member, message: FromRank): void {
    const { files } = this.reporter;
    if (message.type === "join") {
      this.seen.add(message.rank);
      files.push(...message.files.filter(({ path }) => !files.some((file) => file.path === path)));
    } else if (message.type === "started") {
      this.onStarted(message.pid);
    } else {
      this.running.delete(member);
      this.lastEnding = message.ending;
      this.releaseIdle();
      this.endIfOver();
    }
  }

  /** A rank whose program has ended stays only if it may be the last. The launcher hears of a failure at once. */
  private releaseIdle(): void {
    if (this.running.size === 0 && !(this.expectsMore && this.lastEnding.waitStatus !== 0)) return;
    for (const member of this.members) {
      if (this.running.has(member)) continue;
      const { reporter, lastEnding, charter } = this;
      const status = tellEnding(reporter, charter.command[0], lastEnding, this.wasSignalled);
      // The launcher may now return without waiting for the machine.
      if (status !== 0) writeReport(reporter.files, reporter.snapshot());
      this.release(member, status && reporter.exitStatus(status));
    }
  }

  private release(member: Member, status: number, report?: Report): void {
    this.members.delete(member);
    member.send({ type: "leave", status, report });
    member.socket.end();
  }

  private stopWaiting(): void {
    this.waitsForLatecomers = false;
    this.endIfOver();
  }

  private endIfOver(): void {
    if (this.running.size > 0 || this.expectsMore || !this.start) return;
    this.start = undefined;
    this.listener.close();
    const { ranksHere } = this.charter;
    if (this.seen.size < ranksHere) {
      this.reporter.note(`${this.seen.size} of this host's ${ranksHere} ranks ran under hipsan with these options`);
    }
    this.settle(this.lastEnding);
  }

  private show(text: string): void {
    const status = statusForFindings(this.reporter.findings, this.charter.options.errorExitcode);
    this.unshown += text;
    for (const member of this.members) {
      member.send({ type: "text", text: this.unshown, status });
      this.unshown = "";
    }
  }
}
