// The arguments and enumerators that several memory calls share.
import type { Box } from "../../machine/memory/box.ts";
import type { Access } from "../../machine/memory/grants.ts";
import type { Context } from "../../machine/process.ts";
import { UnsupportedCall } from "../../machine/refusal.ts";
import { hipMemAccessDesc, type hipMemLocation } from "../abi/types.generated.ts";
import type { Call } from "../call.ts";
import { expect } from "../handles.ts";
import { readArray, type Struct, type StructValue } from "../struct.ts";

export const LOCATION_DEVICE = 1;
const LAST_HOST_LOCATION = 4;
export const ALLOCATION_PINNED = 1;
export const HANDLE_TYPES = { none: 0, descriptor: 1, fabric: 8 };

/** The source or the target of a copy. */
export type Side = Box & { inArray?: true };

export const ACCESS_FLAGS: Record<Access, number> = { none: 0, read: 1, "read-write": 3 };

export function readRequired<T>(call: Call, layout: Struct<T>, address: number): T {
  expect(address !== 0, "the pointer to its parameters is null");
  return layout.read(call.memory, address);
}

export function contextIn({ process, program }: Call, { type, id }: StructValue<typeof hipMemLocation>): Context {
  if (program.abi >= 7 && type > LOCATION_DEVICE && type <= LAST_HOST_LOCATION) {
    throw new UnsupportedCall("locations on the host are not implemented");
  }
  expect(type === LOCATION_DEVICE, "the location's type is not hipMemLocationTypeDevice");
  expect(process.contexts[id], `there is no GPU ${id}`);
  return process.contexts[id];
}

export function readGrants(call: Call, address: number, count: number, findContext = contextIn): [Context, Access][] {
  return readArray(call.memory, address, hipMemAccessDesc, count).map(({ location, flags }) => {
    const access = (["none", "read", "read-write"] as const).find((name) => ACCESS_FLAGS[name] === flags);
    expect(access, `${flags} is not a hipMemAccessFlags`);
    return [findContext(call, location), access];
  });
}

/** hipMemoryType was numbered anew for libamdhip64.so.6. */
export const memoryTypes = ({ program }: Call) =>
  program.abi >= 6
    ? { host: 1, device: 2, managed: 3, array: 10, unified: 11 }
    : { host: 0, device: 1, managed: 4, array: 2, unified: 3 };
