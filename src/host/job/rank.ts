// `hipsan run` as one rank of a job. It starts only its own program. The machine and the report are in a process of
// their own, which the first rank to come starts: a launcher ends the job when a rank fails, so none may have to stay.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { extname, resolve } from "node:path";
import { setTimeout as after } from "node:timers/promises";
import { UserError } from "../../base/user-error.ts";
import { createHash } from "../../os/hash.ts";
import { linkInProc } from "../../os/proc.ts";
import { abstractName, descriptorOf, peerOf } from "../../os/sockets.ts";
import { isStream } from "../../os/text-file.ts";
import { EXIT_CANNOT_RUN } from "../../report/exit-status.ts";
import { FORMATS, type ReportFile, reportFiles, writeReport } from "../../report/files.ts";
import { Reporter } from "../../report/reporter.ts";
import { relaySignals, statusAfter } from "../grace.ts";
import { type RunOptions, settingsOf } from "../options.ts";
import { type Supervised, startSupervised } from "../supervised.ts";
import type { Place } from "./place.ts";
import { type Charter, type FromMachine, type FromRank, Wire } from "./wire.ts";

/** A rank can come just as the machine of an earlier command closes. */
const ATTEMPTS = 5;
const LAST_WORDS_MS = 1000;

/** Hosts share file systems, so in a job that has several the host's name goes into each file's. */
function namedForHost(options: RunOptions, { ranksHere, ranksInAll, host }: Place): RunOptions {
  const named = { ...options };
  for (const format of FORMATS) {
    const name = options[format];
    if (name === undefined || isStream(name)) continue;
    const stem = name.slice(0, name.length - extname(name).length);
    const apart = ranksHere === ranksInAll || name.includes("%h") ? name : `${stem}.%h${extname(name)}`;
    named[format] = apart.replaceAll("%h", host);
  }
  return named;
}

/** Whoever gets the socket's name starts the machine, and hands the socket over. */
function reachMachine(path: string, charter: Charter): Socket {
  const listener = createServer().on("error", () => {});
  if (listener.listen({ path, exclusive: true }).listening) {
    spawn(process.execPath, [process.argv[1], "serve-job", JSON.stringify(charter)], {
      detached: true,
      stdio: ["ignore", "ignore", "ignore", descriptorOf(listener)],
    }).unref();
    listener.close();
  }
  return connect({ path });
}

class Rank {
  private readonly wire: Wire<FromMachine, FromRank>;
  private program: Supervised | undefined;
  private machinePid = 0;
  private findingsStatus: number | undefined;
  private finalStatus: number | undefined;
  private streams: ReportFile[] = [];
  private interruptedBy: NodeJS.Signals | undefined;

  constructor(
    private readonly socket: Socket,
    private readonly command: readonly string[],
    private readonly options: RunOptions,
    private readonly place: Place,
  ) {
    this.wire = new Wire(socket, (message) => this.receive(message));
  }

  /** Nothing if the machine closed before it had taken this rank in. */
  async run(): Promise<number | undefined> {
    const isOurs = await once(this.socket, "connect").then(
      () => peerOf(this.socket) > 0,
      () => undefined,
    );
    if (isOurs === false) {
      this.socket.destroy();
      throw new UserError("another user has taken the name of this job's socket");
    }
    if (!this.socket.closed) await new Promise((closed) => this.socket.on("close", closed));
    if (!this.program) return this.finalStatus;
    this.program.signal("SIGKILL");
    await this.program.ended;
    return this.finalStatus ?? (await this.outliveMachine());
  }

  /** The machine stops every rank on this host, as the launcher is about to. */
  interrupt(signal: NodeJS.Signals): void {
    if (!this.program) process.exit(statusAfter(signal));
    this.interruptedBy ??= signal;
    if (linkInProc(`${this.machinePid}/exe`)) process.kill(this.machinePid, signal);
  }

  passOn(signal: NodeJS.Signals): void {
    this.program?.signal(signal);
  }

  private receive(message: FromMachine): void {
    if (message.type === "start") {
      this.start(message.socketName, message.pid);
    } else if (message.type === "signal") {
      this.program?.signal(message.name);
    } else if (message.type === "text") {
      process.stderr.write(message.text);
      this.findingsStatus = message.status;
    } else {
      this.finalStatus = message.status;
      this.socket.destroy();
      if (message.report) writeReport(this.streams, message.report);
    }
  }

  private start(socketName: string, machinePid: number): void {
    const { wire, command, options, place } = this;
    const all = reportFiles(options, machinePid);
    const files = all.flatMap(({ format, path }) => (isStream(path) ? [] : { format, path: resolve(path) }));
    this.streams = all.filter(({ path }) => isStream(path));
    this.machinePid = machinePid;
    wire.send({ type: "join", rank: place.rank, files });
    this.program = startSupervised(command, socketName, options, undefined, {
      onStarted: (pid) => wire.send({ type: "started", pid }),
    });
    this.program.ended.then(
      (ending) => wire.send({ type: "ended", ending }),
      () => this.socket.destroy(),
    );
  }

  /** It was killed, or is writing the report after a takeover. */
  private async outliveMachine(): Promise<number> {
    const until = performance.now() + LAST_WORDS_MS;
    while (linkInProc(`${this.machinePid}/exe`) && performance.now() < until) await after(10);
    process.stderr.write(
      `hipsan: the machine that this host's ranks share has stopped; ${this.command[0]} was killed\n`,
    );
    return this.findingsStatus ?? (this.interruptedBy ? statusAfter(this.interruptedBy) : EXIT_CANNOT_RUN);
  }
}

/** Returns the exit status. */
export async function runAsRank(command: readonly string[], given: RunOptions, place: Place): Promise<number> {
  const options = namedForHost(given, place);
  // The machine would find these faults too, but has no terminal.
  settingsOf(options);
  new Reporter(options);
  const { json, sarif, html, genSuppressions, descriptors, stdio, ...shared } = options;
  const identity = JSON.stringify([process.geteuid?.(), place.job, shared]);
  const path = `\0${abstractName(`job-${createHash("sha256").update(identity).digest("hex")}`)}`;
  const charter = { command, options: shared, ranksHere: place.ranksHere };
  let rank: Rank | undefined;
  relaySignals({ interrupt: (signal) => rank?.interrupt(signal), passOn: (signal) => rank?.passOn(signal) });
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    rank = new Rank(reachMachine(path, charter), command, options, place);
    const status = await rank.run();
    if (status !== undefined) return status;
  }
  throw new UserError("the machine that this host's ranks share does not start; `hipsan doctor` may say why");
}
