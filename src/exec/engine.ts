// Runs launches. Each starts on the calling thread, and is offered to the workers once it has proved long.

import type { Arena } from "./arena.ts";
import { Executor } from "./executor.ts";
import { threadCount } from "./grid.ts";
import { GroupQueue } from "./group-queue.ts";
import type { EngineOptions } from "./instrument.ts";
import { type EngineHost, type Execution, FUEL, type Launch, type Progress, type Region } from "./launch.ts";
import { LaunchShare } from "./launch-share.ts";
import { SmallMap } from "./small-map.ts";
import type { Depth, Survey } from "./survey/survey.ts";
import { THRESHOLDS } from "./thresholds.ts";
import { fitsRows } from "./wave-start.ts";
import { type PoolClient, WorkerPool } from "./worker-pool.ts";
import type { Question } from "./worker-protocol.ts";

/** In wave instructions still to run, what repays waking a worker. */
const WORTH_SHARING = 100_000;
/** Over all launches: what repays the warming up of a worker that has started, and what repays starting one. */
const WORTH_A_FIRST_OFFER = 750_000;
const WORTH_STARTING_WORKERS = 3_000_000;
/** A block or a launch this large foretells long work, so a few workers start before it has been measured. */
const LARGE_BLOCK_BYTES = 2 ** 23;
const LARGE_LAUNCH_THREADS = 2 ** 18;
const EARLY_WORKERS = 3;
const MAX_OFFERED_REGIONS = 64;

interface Running {
  share: LaunchShare;
  regions: Region[];
  /** Set once this thread has done its part. */
  workersJoined?: number;
  workersFinished: number;
  shareableWork: number;
}

export class Engine {
  /** Run so far, by launches that have ended. */
  waveInstructions = 0;
  private executor: Executor | undefined;
  private pool: WorkerPool | undefined;
  private readonly shared = new Map<number, Running>();
  /** The launches of which this thread still has a part. */
  private readonly shares = new SmallMap<LaunchShare>();
  private current: Running | undefined;
  private stale = false;
  private invalidations = 0;
  private shareableWork = 0;

  constructor(
    private readonly arena: Arena,
    private readonly host: EngineHost,
    /** May be changed until the first block is allocated or the first launch starts. */
    readonly options: EngineOptions,
  ) {}

  start(launch: Launch): Execution {
    this.executor ??= new Executor(this.arena, this.mainThread(), this.options);
    if (this.shares.size === 0) this.executor = this.executor.renewed(1);
    const queue = new GroupQueue(launch, this.options.threads);
    if (threadCount(launch) >= LARGE_LAUNCH_THREADS) this.startWorkers(EARLY_WORKERS);
    const running: Running = {
      share: new LaunchShare(this.executor, launch, queue),
      regions: [],
      workersFinished: 0,
      shareableWork: 0,
    };
    this.shares.add(launch.id, running.share);
    let invalidations = this.invalidations;
    return {
      advance: (fuel) => {
        if (invalidations !== this.invalidations) running.regions = [];
        invalidations = this.invalidations;
        return this.advance(running, fuel);
      },
      cancel: () => queue.stop(),
      stopRecordingReads: () => queue.stopRecordingReads(),
      mayBeWaiting: () => running.share.mayBeWaiting,
      shareStarted: () => queue.next / queue.total,
    };
  }

  /** A program has allocated a block. */
  expectData(bytes: number): void {
    if (bytes >= LARGE_BLOCK_BYTES) this.startWorkers(EARLY_WORKERS);
  }

  /** Call this after a region is freed or unmapped or loses access, and before its bytes are used again. */
  invalidate(): void {
    this.stale = true;
    this.invalidations++;
    if (this.current) {
      // A kernel has had the host free a block, and goes on in the same turn.
      this.current.regions = [];
      this.dropStaleRegions();
    }
    this.pool?.invalidate();
  }

  /** Resolves when a launch that is "waiting" may have got further. Without workers there is nothing to wait for. */
  wait(): Promise<void> | undefined {
    return this.pool?.wait();
  }

  /** Each thread's part of each launch, all at one moment. Nothing if a worker did not answer, or was not asked. */
  survey(depth: Depth): Survey[] | undefined {
    const own = (): Survey[] => {
      this.dropStaleRegions();
      return this.shares.values().map((share) => share.survey(depth));
    };
    if (!this.pool || this.shared.size === 0) return own();
    // Workers can take long to pause, and nothing is stuck while this thread gets on. Each share must be asked.
    const moved = depth === "look" ? [] : this.shares.values().filter((share) => share.hasMoved());
    return moved.length > 0 ? undefined : this.pool.survey(depth, own);
  }

  async close(): Promise<void> {
    await this.pool?.close();
  }

  private advance(running: Running, fuel: number): Progress {
    const { share } = running;
    this.pool?.serve();
    if (running.workersJoined === undefined) {
      this.dropStaleRegions();
      this.current = running;
      const progress = share.advance(fuel, FUEL);
      this.current = undefined;
      if (progress === "running") this.foresee(running);
      if (progress !== "done") return progress;
      this.shares.delete(share.launch.id);
      running.workersJoined = share.queue.close();
      this.waveInstructions += share.spent;
    }
    if (running.workersFinished < running.workersJoined) return "waiting";
    if (share.queue.isShared) this.shared.delete(share.launch.id);
    return share.queue.stopped ? "stopped" : "done";
  }

  private dropStaleRegions(): void {
    if (this.stale) this.executor?.access.invalidate();
    this.stale = false;
  }

  private foresee(running: Running): void {
    const { queue, spent, kernel } = running.share;
    const workLeft = (spent / Math.max(1, queue.next)) * (queue.total - queue.next);
    // Rows are planned by what whole groups have done.
    if (queue.next > 1) kernel.rows?.expect(workLeft);
    if (this.options.threads > 1 && !queue.isShared && queue.end < queue.total) this.considerSharing(running, workLeft);
  }

  private considerSharing(running: Running, workLeft: number): void {
    const { launch, queue, kernel } = running.share;
    // Each thread compiles for itself.
    if (workLeft < WORTH_SHARING || kernel.spent + workLeft < THRESHOLDS.hotRuns * kernel.instructions) return;
    this.shareableWork += Math.max(0, workLeft - running.shareableWork);
    running.shareableWork = Math.max(workLeft, running.shareableWork);
    if (this.shareableWork >= WORTH_STARTING_WORKERS) this.startWorkers(this.options.threads);
    // Workers that start later would never hear of this launch.
    else if (this.shareableWork < WORTH_A_FIRST_OFFER || this.pool?.size !== this.options.threads - 1) return;
    this.shared.set(launch.id, running);
    const experience = fitsRows(launch.group) ? kernel.rows?.experience(kernel.spent) : undefined;
    this.pool?.offer({ launch, queue: queue.share(), regions: running.regions, experience });
  }

  private startWorkers(most: number): void {
    if (this.options.threads === 1) return;
    this.pool ??= new WorkerPool(this.arena, this.options, this.poolClient());
    this.pool.grow(Math.min(most, this.options.threads - 1));
  }

  private mainThread(): EngineHost {
    const { host } = this;
    return {
      resolve: (launch, address) => {
        const region = host.resolve(launch, address);
        const regions = this.current?.regions;
        if (region && regions && regions.length < MAX_OFFERED_REGIONS) regions.push(region);
        return region;
      },
      refreshShadow: (launch, address) => host.refreshShadow(launch, address),
      updateRemote: (launch, updates) => host.updateRemote(launch, updates),
      onEvent: (event) => host.onEvent(event),
    };
  }

  private poolClient(): PoolClient {
    const running = (launch: number) => this.shared.get(launch) as Running;
    return {
      answer: (question: Question) => {
        const { launch } = running(question.launch).share;
        if (question.type === "updateRemote") return this.host.updateRemote(launch, question.updates);
        return this.host[question.type](launch, question.address);
      },
      hear: (report) => {
        if (report.type === "event") return this.host.onEvent(report.event);
        running(report.launch).workersFinished++;
        this.waveInstructions += report.spent;
      },
    };
  }
}
