// The main thread's side of the workers.
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import type { Arena, Mapping } from "./arena.ts";
import type { EngineOptions } from "./instrument.ts";
import type { Depth, Survey } from "./survey/survey.ts";
import { type Offer, type Question, type Report, Signal, SurveyPhase, type WorkerSetup } from "./worker-protocol.ts";

interface Member {
  worker: Worker;
  signals: Int32Array;
  port: MessagePort;
  answerPort: MessagePort;
  reportsSeen: number;
  surveys?: Survey[];
}

type News = Exclude<Report, { type: "question" | "surveyed" }>;

/** A worker that has failed says so only through the event loop. */
const SURVEY_TIMEOUT_MS = 30_000;

export interface PoolClient {
  answer(question: Question): unknown;
  hear(report: News): void;
}

export class WorkerPool {
  private readonly members: Member[] = [];
  /** Reports that came in while the pool could only answer questions. */
  private readonly unheard: News[] = [];
  private epoch = 0;
  private isOutOfAddresses = false;
  private wake: (() => void) | undefined;
  private nextReport: Promise<void> | undefined;
  private heardSinceWait = false;
  private failure: Error | undefined;

  constructor(
    private readonly arena: Arena,
    private readonly options: EngineOptions,
    private readonly client: PoolClient,
  ) {}

  get size(): number {
    return this.members.length;
  }

  /** Starts workers until there are this many, or no more fit. They hear only of later offers. */
  grow(workers: number): void {
    while (this.members.length < workers && !this.isOutOfAddresses) {
      const mapping = this.arena.mapForWorker();
      if (mapping) this.members.push(this.startWorker(mapping));
      else this.isOutOfAddresses = true;
    }
  }

  offer(offer: Omit<Offer, "epoch">): void {
    for (const { port, signals } of this.members) {
      port.postMessage({ ...offer, epoch: this.epoch } satisfies Offer);
      Atomics.add(signals, Signal.toWorker, 1);
      Atomics.notify(signals, Signal.toWorker);
    }
  }

  /** Deals with what the workers have sent. */
  serve(): void {
    if (this.failure) throw this.failure;
    for (const member of this.members) this.receive(member);
    this.deliver();
  }

  /** Returns once no worker can still use a region that was resolved before. */
  invalidate(): void {
    this.epoch++;
    for (const { signals } of this.members) Atomics.store(signals, Signal.epoch, this.epoch);
    for (const member of this.members) {
      for (;;) {
        const turn = Atomics.load(member.signals, Signal.turn);
        if (turn === 0 || turn > this.epoch) break;
        this.receive(member);
        Atomics.wait(member.signals, Signal.turn, turn, 0.02);
      }
    }
    if (this.unheard.length > 0) this.wake?.();
  }

  /** Pauses the workers, and adds their surveys to this thread's. */
  survey(depth: Depth, own: () => Survey[]): Survey[] | undefined {
    for (const member of this.members) member.surveys = undefined;
    this.setSurveyPhase(SurveyPhase.asked);
    let surveys: Survey[] | undefined;
    if (this.serveUntil(({ signals }) => Atomics.load(signals, Signal.survey) === SurveyPhase.paused)) {
      this.setSurveyPhase(SurveyPhase[depth]);
      const mine = own();
      if (this.serveUntil((member) => member.surveys !== undefined)) {
        surveys = [...mine, ...this.members.flatMap((member) => member.surveys ?? [])];
      }
    }
    this.setSurveyPhase(SurveyPhase.none);
    return surveys;
  }

  /** Resolves when there may be something to serve. */
  wait(): Promise<void> {
    const hasNews = this.heardSinceWait || this.unheard.length > 0 || this.failure;
    this.heardSinceWait = false;
    if (hasNews) return Promise.resolve();
    this.nextReport ??= new Promise((resolve) => {
      for (const { port } of this.members) port.ref();
      this.wake = () => {
        for (const { port } of this.members) port.unref();
        this.nextReport = this.wake = undefined;
        resolve();
      };
    });
    return this.nextReport;
  }

  async close(): Promise<void> {
    await Promise.all(this.members.map(({ worker }) => worker.terminate()));
    for (const { port, answerPort } of this.members) {
      port.close();
      answerPort.close();
    }
  }

  private setSurveyPhase(phase: number): void {
    for (const { signals } of this.members) {
      Atomics.store(signals, Signal.survey, phase);
      Atomics.add(signals, Signal.toWorker, 1);
      for (const signal of [Signal.survey, Signal.toWorker]) Atomics.notify(signals, signal);
    }
  }

  private serveUntil(isReady: (member: Member) => boolean): boolean {
    const deadline = performance.now() + SURVEY_TIMEOUT_MS;
    while (!this.members.every(isReady)) {
      if (performance.now() > deadline) return false;
      for (const member of this.members) this.receive(member);
      Atomics.wait(this.members[0].signals, Signal.epoch, this.epoch, 0.1);
    }
    return true;
  }

  private startWorker(mapping: Mapping): Member {
    const { threads } = this.options;
    const instruments = [...this.options.instruments.keys()];
    const [reports, answers] = [new MessageChannel(), new MessageChannel()];
    const signals = new Int32Array(new SharedArrayBuffer(4 * Signal.count));
    signals[Signal.epoch] = this.epoch;
    const setup: WorkerSetup = {
      mapping,
      threads,
      instruments,
      signals,
      port: reports.port2,
      answerPort: answers.port2,
    };
    const worker = new Worker(new URL("./worker.js", import.meta.url), {
      // Otherwise Node opens this process's streams, which makes a pipe that the program shares non-blocking.
      stdout: true,
      stderr: true,
      workerData: setup,
      transferList: [reports.port2, answers.port2],
    });
    const member = { worker, signals, port: reports.port1, answerPort: answers.port1, reportsSeen: 0 };
    worker.on("error", (error) => {
      this.failure = error;
      this.wake?.();
    });
    member.port.on("message", (report: Report) => {
      this.take(member, report);
      this.deliver();
      this.wake?.();
    });
    worker.unref();
    if (!this.wake) member.port.unref();
    return member;
  }

  private receive(member: Member): void {
    const sent = Atomics.load(member.signals, Signal.toMain);
    if (sent === member.reportsSeen) return;
    member.reportsSeen = sent;
    for (let received = receiveMessageOnPort(member.port); received; received = receiveMessageOnPort(member.port)) {
      this.take(member, received.message);
    }
  }

  private take(member: Member, report: Report): void {
    const { answerPort, signals } = member;
    if (report.type === "surveyed") {
      member.surveys = report.surveys;
      return;
    }
    if (report.type !== "question") {
      this.unheard.push(report);
      return;
    }
    answerPort.postMessage(this.client.answer(report.question));
    Atomics.add(signals, Signal.answers, 1);
    Atomics.notify(signals, Signal.answers);
  }

  private deliver(): void {
    if (this.unheard.length === 0) return;
    for (let report = this.unheard.shift(); report; report = this.unheard.shift()) this.client.hear(report);
    // Whoever is about to sleep may have been waiting for just these.
    this.heardSinceWait = true;
  }
}
