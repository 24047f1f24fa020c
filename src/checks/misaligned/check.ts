// The `misaligned` check. Plain vector loads and stores may have any address. Two kinds of access may not:
// - an atomic needs a multiple of its size, and otherwise faults or updates other bytes;
// - a scalar load, which compilers use where all lanes read the same address, ignores the address's low two bits.
// No routine serves either, so only the slow path has to be watched.

import { byteCount } from "../../base/text.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import type { DevicePlace, Space } from "../../exec/launch.ts";
import { isAtomic } from "../../isa/step.ts";
import type { Story } from "../../machine/findings.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Check } from "../check.ts";
import { accessSites, reportEach } from "../kernel-findings.ts";
import { nameAddress } from "../places.ts";

interface Misaligned {
  type: "misaligned";
  place: DevicePlace;
  space: Space;
  address: number;
  bytes: number;
  alignment: number;
  atomic: boolean;
  threads: number;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    misaligned: Misaligned;
  }
}

function touch(access: LaneAccess): void {
  const { space, ignored, astray, site } = access;
  const { bytes } = site.step;
  const atomic = isAtomic(site.step);
  if (astray || !(ignored || (atomic && access.address % bytes))) return;
  const details = {
    space,
    address: access.address + ignored,
    bytes,
    alignment: atomic ? bytes : Math.min(bytes, 4),
    atomic,
  };
  access.report("misaligned", () => ({ type: "misaligned", place: access.place(), threads: 0, ...details }));
}

function describe({ place, space, address, bytes, alignment, atomic }: Misaligned, launch: RunningLaunch): Story {
  const { process, context } = launch.operation.stream;
  const allocation = space === "global" ? process.space.current(address) : undefined;
  const what = `${atomic ? "atomically updated" : "read"} ${nameAddress(space, allocation, address)}`;
  return {
    message: `GPU ${context.ordinal} ${what}, which is not aligned to ${byteCount(alignment)}`,
    sites: accessSites(launch, place, bytes, allocation),
    notes: atomic ? undefined : ["all lanes read this address with one scalar load, which rounds it down in silence"],
    help: `round the offset up to a multiple of ${alignment}${atomic ? "" : ", or read the value with memcpy"}.`,
  };
}

const listen = (machine: Machine): void => reportEach(machine, "misaligned", "misaligned", describe);

export const misaligned = { byDefault: true, partOf: "memory", listen, instrument: () => ({ touch }) } satisfies Check;
