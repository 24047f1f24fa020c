// The `lds` check: two waves of a block touch the same bytes of LDS between two barriers, one writes, they are not both
// atomic, and no flag orders them (../order/model.ts); or two lanes of one store give the same bytes different values.
//
// Generated code only logs each step's addresses and keeps a hash of the log (log.ts). Most blocks, and most rounds of a
// loop, touch LDS just as an earlier one did, so a barrier mostly finds that this hash has been judged. Otherwise screen.ts
// clears the log if no two waves share a written byte, and judge.ts goes through what is left.
import type { Machine } from "../../machine/machine.ts";
import type { Check } from "../check.ts";
import { type DataRace, reportDataRace } from "../order/data-race.ts";
import { LdsInstrument } from "./instrument.ts";

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    dataRace: DataRace;
  }
}

function listen({ events }: Machine): void {
  events.on("kernelEvent", (event, running) => {
    if (event.type === "data-race") reportDataRace(event, running);
  });
}

export const lds = {
  byDefault: true,
  partOf: "races",
  listen,
  instrument: (bench) => new LdsInstrument(bench),
} satisfies Check;
