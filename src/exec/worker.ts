// A worker thread: it takes workgroups from the launches that the main thread offers.

import { receiveMessageOnPort, workerData } from "node:worker_threads";
import { Arena } from "./arena.ts";
import { Executor } from "./executor.ts";
import { GroupQueue } from "./group-queue.ts";
import type { InstrumentMaker } from "./instrument.ts";
import { type EngineHost, LONG_FUEL, type Region } from "./launch.ts";
import { LaunchShare } from "./launch-share.ts";
import { type Offer, type Question, type Report, Signal, SurveyPhase, type WorkerSetup } from "./worker-protocol.ts";

/** A launch's first turn is short, as it may yet stop recording reads. So are those of one that may be waiting. */
const FUEL = 50_000;
/** How long to leave the processor to others when every wave here is waiting for them. */
const SPIN_PAUSE_MS = 0.2;

/** Never returns. */
export function runWorker(instrumentNamed: (name: string) => InstrumentMaker): void {
  const { mapping, threads, instruments, signals, port, answerPort } = workerData as WorkerSetup;
  const options = { threads, instruments: new Map(instruments.map((name) => [name, instrumentNamed(name)])) };
  const knownRegions = new Map<number, Region[]>();
  const shares = new Set<LaunchShare>();
  const met = new WeakSet<object>();
  let epoch = Atomics.load(signals, Signal.epoch);

  function report(message: Report): void {
    port.postMessage(message);
    Atomics.add(signals, Signal.toMain, 1);
  }

  function ask<Answer>(question: Question): Answer {
    const answered = Atomics.load(signals, Signal.answers);
    report({ type: "question", question });
    while (Atomics.load(signals, Signal.answers) === answered) Atomics.wait(signals, Signal.answers, answered);
    return receiveMessageOnPort(answerPort)?.message;
  }

  const main: EngineHost = {
    resolve(launch, address) {
      const regions = knownRegions.get(launch.id);
      const known = regions?.find(({ low, high }) => low <= address && address < high);
      return known ?? ask({ type: "resolve", launch: launch.id, address });
    },
    updateRemote: (launch, updates) => ask({ type: "updateRemote", launch: launch.id, updates }),
    refreshShadow: (launch, address) => ask({ type: "refreshShadow", launch: launch.id, address }),
    onEvent: (event) => report({ type: "event", event }),
  };
  let executor = new Executor(new Arena(mapping), main, options);

  function followEpoch(): void {
    for (let current = epoch; ; ) {
      Atomics.store(signals, Signal.turn, current + 1);
      current = Atomics.load(signals, Signal.epoch);
      if (current === epoch) return;
      epoch = current;
      knownRegions.clear();
      executor.access.invalidate();
    }
  }

  /** Compiles before it joins, so that the main thread never waits for that. A turn keeps the code from being freed. */
  function prepare({ launch, experience }: Offer, queue: GroupQueue): void {
    followEpoch();
    const rows = queue.isOpen ? executor.kernelOf(launch).rows : undefined;
    if (rows && experience && !met.has(rows)) rows.adopt(experience, launch.image);
    if (rows) met.add(rows);
    Atomics.store(signals, Signal.turn, 0);
  }

  function accept(offer: Offer): void {
    const { launch, regions } = offer;
    const queue = new GroupQueue(launch, threads, offer.queue);
    if (shares.size === 0) executor = executor.renewed(threads - 1);
    prepare(offer, queue);
    if (!queue.join()) return;
    if (offer.epoch === epoch) knownRegions.set(launch.id, regions);
    shares.add(new LaunchShare(executor, launch, queue));
  }

  /** Returns whether anything but spinning was done. */
  function turn(): boolean {
    let worked = false;
    for (const share of shares) {
      followEpoch();
      const progress = share.advance(share.spent > 0 && !share.mayBeWaiting ? LONG_FUEL : FUEL, FUEL);
      Atomics.store(signals, Signal.turn, 0);
      worked ||= progress !== "spinning";
      if (progress !== "done") continue;
      shares.delete(share);
      knownRegions.delete(share.launch.id);
      report({ type: "finished", launch: share.launch.id, spent: share.spent });
    }
    return worked;
  }

  function takePartInSurvey(): void {
    const { asked, paused } = SurveyPhase;
    if (Atomics.compareExchange(signals, Signal.survey, asked, paused) !== asked) return;
    Atomics.wait(signals, Signal.survey, paused);
    const phase = Atomics.load(signals, Signal.survey);
    const depth = (["look", "quick", "deep"] as const).find((name) => SurveyPhase[name] === phase);
    if (!depth) return;
    followEpoch();
    const surveys = [...shares].map((share) => share.survey(depth));
    Atomics.store(signals, Signal.turn, 0);
    report({ type: "surveyed", surveys });
    Atomics.wait(signals, Signal.survey, phase);
  }

  // After an error here, the main thread must not wait for the turn to end: it could never hear of the error.
  process.on("exit", () => Atomics.store(signals, Signal.turn, 0));

  for (let seen = -1; ; ) {
    const sent = Atomics.load(signals, Signal.toWorker);
    if (sent !== seen) {
      seen = sent;
      followEpoch();
      Atomics.store(signals, Signal.turn, 0);
      for (let offer = receiveMessageOnPort(port); offer; offer = receiveMessageOnPort(port)) accept(offer.message);
      takePartInSurvey();
    }
    if (!turn()) Atomics.wait(signals, Signal.toWorker, seen, shares.size > 0 ? SPIN_PAUSE_MS : undefined);
  }
}
