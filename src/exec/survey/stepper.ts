// Runs a wave one step at a time, each step compiled alone.

import { Dataflow } from "../../flow/dataflow.ts";
import { decode } from "../../isa/decode.ts";
import type { Instruction } from "../../isa/instruction.ts";
import { lift } from "../../isa/lift.ts";
import { MODE, STATIC_MODE_MASK } from "../../isa/registers.ts";
import type { Step } from "../../isa/step.ts";
import type { Environment } from "../../jit/environment.ts";
import { FIXED, Status, sgprOffset, WAVE } from "../../jit/layout.ts";
import { discoverRegion, liftContext, type Place, placeAt, type Variant } from "../../jit/region.ts";
import { buildUnit } from "../../jit/unit.ts";
import type { Arena } from "../arena.ts";
import { variantOf } from "../code-cache.ts";
import type { CodeImage } from "../launch.ts";

/** A loop with more steps than this is taken for a computation. */
const MAX_STEPS = 2000;
const LEAVING_STEPS = new Set(["end", "trap", "unsupported", "interrupt", "whole-wave"]);

export interface SingleStep {
  instruction: Instruction;
  offset: number;
  /** The position of the step that follows, unless this one branches. */
  after: number;
  /** Absent for an instruction that does nothing. */
  step: Step | undefined;
  flow: Dataflow;
  unit: (wave: bigint, block: number) => number;
}

/** For one code object in one wave size. */
export class Stepper {
  private readonly steps = [new Map<Place, SingleStep | undefined>(), new Map<Place, SingleStep | undefined>()];

  constructor(
    private readonly arena: Arena,
    private readonly environment: Environment,
    private readonly image: CodeImage,
    private readonly waveSize: 32 | 64,
  ) {}

  /** The wave's next step, or nothing if that is no part of a waiting loop. */
  peek(wave: number): SingleStep | undefined {
    const words = this.arena.i32;
    const tracking = words[(wave + WAVE.tracking) / 4];
    const position = words[(wave + WAVE.position) / 4];
    const mode = words[(wave + sgprOffset(MODE)) / 4] & STATIC_MODE_MASK;
    const [known, place] = [this.steps[tracking], placeAt(position, mode)];
    if (!known.has(place) && known.size < MAX_STEPS) {
      known.set(place, this.compile(variantOf(this.arena, this.image, this.waveSize, tracking !== 0), position, mode));
    }
    return known.get(place);
  }

  /** False if the wave needs help, which it will ask for again when it next runs. */
  take(wave: number, { unit }: SingleStep): boolean {
    const words = this.arena.i32;
    words[FIXED.fuel / 4] = 0;
    const status = unit(BigInt(wave), 0);
    words[(wave + WAVE.entry) / 4] = 0;
    words[(wave + WAVE.status) / 4] = status === Status.barrier ? status : Status.yielded;
    return status < Status.needsCode;
  }

  private compile(variant: Variant, position: number, mode: number): SingleStep | undefined {
    const { target, waveSize, code } = variant;
    const offset = position - (position % 4);
    const instruction = offset + 4 <= code.byteLength ? decode(target, waveSize, code, offset) : undefined;
    const steps = instruction ? lift(instruction, liftContext(variant, offset, mode)) : [];
    const step = steps.at(position % 4);
    if (!instruction || LEAVING_STEPS.has(step?.kind ?? "")) return undefined;
    const flow = new Dataflow(waveSize);
    if (step?.kind === "compute") step.run(flow);
    if (step?.kind === "branch") step.condition?.(flow);
    if (flow.opaque) return undefined;
    const place = placeAt(position, mode);
    const blocks = discoverRegion(variant, place, (other) => other !== place);
    const unit = buildUnit(blocks, 0, variant, this.environment).instantiate(this.arena.memory) as SingleStep["unit"];
    const after = (position % 4) + 1 < steps.length ? position + 1 : offset + instruction.size;
    return { instruction, offset, after, step, flow, unit };
  }
}
