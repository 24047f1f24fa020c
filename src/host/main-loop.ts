// The main thread's life: it takes calls and runs the machine by turns, and sleeps when neither has anything to do.
import { setImmediate as nextEvents } from "node:timers/promises";
import type { Machine } from "../machine/machine.ts";
import type { Activity } from "../machine/scheduler.ts";
import { system } from "../os/system.ts";

/** A program's calls come in bursts, and waking from sleep takes longer than most calls. */
const LINGER_MS = 0.2;
/** How long signals, timers and new connections may have to wait. */
const EVENT_INTERVAL_MS = 2;
/** The longest sleep. A store by the host, which may end a kernel's spinning, rings no doorbell. */
const NAP_MS: Partial<Record<Activity, number>> = { spinning: 1, waiting: 20 };

/** A host that is this far ahead is slowed down, but never stopped: the work may be waiting for its next call. */
const LONG_QUEUE = 4096;
const FULL_QUEUE_POLL_MS = 50;

export interface CallSource {
  poll(): boolean;
  setAsleep(asleep: boolean): boolean;
}

export class MainLoop {
  private stopped = false;
  private woken = false;
  private endSleep: (() => void) | undefined;

  constructor(private readonly machine: Machine) {
    machine.events.on("submitted", this.wake);
  }

  readonly wake = (): void => {
    this.woken = true;
    this.endSleep?.();
  };

  stop(): void {
    this.stopped = true;
    this.wake();
  }

  async run(calls: CallSource): Promise<void> {
    const { scheduler } = this.machine;
    let lastBusy = 0;
    let lastEvents = 0;
    let lastPoll = 0;
    let activity: Activity = "idle";
    while (!this.stopped) {
      const isFull = scheduler.unfinished > LONG_QUEUE && lastBusy - lastPoll < FULL_QUEUE_POLL_MS;
      const called = !(isFull && activity === "running") && calls.poll();
      if (called) lastPoll = lastBusy;
      activity = scheduler.turn();
      // Handlers that waited go on through promises.
      await undefined;
      const now = performance.now();
      if (called || activity === "running") lastBusy = now;
      if (now - lastBusy > LINGER_MS) {
        await this.sleep(calls);
        lastEvents = performance.now();
      } else if (now - lastEvents > EVENT_INTERVAL_MS) {
        await nextEvents();
        lastEvents = performance.now();
      } else if (lastBusy !== now) {
        system().yieldProcessor();
      }
    }
  }

  private async sleep(calls: CallSource): Promise<void> {
    // Promises that are still settling may give the machine more to do.
    await nextEvents();
    this.woken = false;
    const activity = this.machine.scheduler.turn();
    if (activity === "running" || this.stopped) return;
    if (!calls.setAsleep(true) && !this.woken) {
      const nap = NAP_MS[activity];
      const timer = nap === undefined ? undefined : setTimeout(this.wake, nap);
      if (activity === "waiting") this.machine.engine.wait()?.then(this.wake);
      await new Promise<void>((resolve) => {
        this.endSleep = resolve;
      });
      this.endSleep = undefined;
      clearTimeout(timer);
    }
    calls.setAsleep(false);
  }
}
