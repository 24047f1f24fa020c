// The `waits` check. A load only starts when it is issued, and a wave must wait on a counter before it uses the result.
// Compilers see to that, but not for assembly. Here every load is done at once, so the mistake would change no result.
//
// A static pass (flow/outstanding.ts) clears nearly all code. The rest is followed as it runs, since hand-written code has
// paths that no wave takes, and since a load that goes straight to LDS is used by address.
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Check } from "../check.ts";
import { nameAddress } from "../places.ts";
import { type MissingWait, WaitInstrument } from "./instrument.ts";

function advise({ load: { wait, isUnordered }, otherWave }: MissingWait): string {
  if (otherWave !== undefined) return `a barrier does not wait for loads. Put ${wait} before it.`;
  if (isUnordered) return `scalar loads finish in any order, so only ${wait} waits for one. Put that before the use.`;
  return `put ${wait}, or a lower count, before the use. The compiler adds no wait for a load in inline assembly.`;
}

function describe(event: MissingWait, launch: RunningLaunch) {
  const { place, used, overwrites, load, otherWave } = event;
  const { code } = launch.task.kernel;
  const what =
    typeof used === "string"
      ? `${overwrites ? "overwrites" : "uses"} ${used}`
      : `reads ${nameAddress("lds", undefined, used)}`;
  const whose = otherWave === undefined ? "the load" : `wave ${otherWave}'s load`;
  return {
    message: `a wave ${what} while ${whose} that fills it may be outstanding`,
    kernel: launch.kernelName,
    sites: [
      launch.siteAt(place, "access"),
      {
        role: "origin",
        label: "loaded",
        detail: load.mnemonic,
        frames: code.framesAt([load.offset, ...place.stack.slice(1)]),
      },
      launch.launchSite(),
    ],
    help: advise(event),
  };
}

function listen({ events, findings }: Machine): void {
  events.on("kernelEvent", (event, launch) => {
    if (event.type !== "missing-wait") return;
    findings.add({
      kind: "missing-wait",
      place: `${launch.launch.image.codeId} ${event.load.offset}`,
      process: launch.operation.stream.process,
      count: event.threads,
      describe: () => describe(event, launch),
    });
  });
}

export const waits = { byDefault: true, listen, instrument: (bench) => new WaitInstrument(bench) } satisfies Check;
