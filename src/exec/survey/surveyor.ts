// Surveys the resident groups of one thread's share of a launch.
import { GROUP, Status, WAVE } from "../../jit/layout.ts";
import { TURN } from "../../jit/turn.ts";
import type { Executor } from "../executor.ts";
import { type Slot, waveAt } from "../group-slots.ts";
import type { Launch } from "../launch.ts";
import { Restarts } from "./comparisons.ts";
import { GroupSurvey } from "./group-survey.ts";
import { Stepper } from "./stepper.ts";
import { type Depth, type Survey, worse } from "./survey.ts";

export class Surveyor {
  private readonly stepper: Stepper;
  private readonly restarts = new Restarts();

  constructor(
    private readonly executor: Executor,
    private readonly launch: Launch,
    private readonly waveSize: 32 | 64,
  ) {
    this.stepper = new Stepper(executor.arena, executor.code.environment, launch.image, waveSize);
  }

  /** The launch must have been entered. Stops at the first group that is running. */
  survey(slots: Slot[], depth: Depth): Omit<Survey, "groupsWait"> {
    const verdict = depth === "look" ? "running" : "stuck";
    const survey: Omit<Survey, "groupsWait"> = { launch: this.launch.id, verdict, waves: [], reads: [], writes: [] };
    for (const slot of slots) {
      const group = this.groupIn(slot, depth);
      const found = depth === "look" ? group.look() : group.probe(this.stepper, depth === "deep");
      survey.verdict = worse(survey.verdict, found.verdict);
      survey.waves.push(...found.waves);
      for (const read of found.reads) survey.reads.push(read);
      for (const write of found.writes) survey.writes.push(write);
      if (depth !== "look" && found.verdict === "running") break;
    }
    return survey;
  }

  private groupIn(slot: Slot, depth: Depth): GroupSurvey {
    const { executor, waveSize } = this;
    const { i32: words, view } = executor.arena;
    const waves = Array.from({ length: words[(slot.address + GROUP.waveCount) / 4] }, (_, at) => waveAt(slot, at));
    if (depth !== "look") for (const wave of waves) executor.rowVariants.handOver(wave);
    return new GroupSurvey({
      words,
      number: view.getFloat64(slot.address + GROUP.number, true),
      waveSize,
      waves,
      restarts: this.restarts,
      placeOf: (wave, offset, lane) => executor.placeOf(wave, offset, lane),
      openBarrier() {
        if (!waves.some((wave) => words[(wave + WAVE.status) / 4] === Status.barrier)) return;
        // With no budget, the runner opens the barrier and returns.
        words[TURN.budget / 4] = 0;
        executor.runner(slot.address, 0);
      },
    });
  }
}
