import type { Context } from "../../machine/process.ts";
import { Refusal } from "../../machine/refusal.ts";
import { linkToPeers } from "../../machine/topology.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { contextAt } from "../devices.ts";
import { expect } from "../handles.ts";
import { HSA_LINK_TYPES } from "../topology.ts";

function otherDevice(call: Call, ordinal: number, own: number): Context {
  if (ordinal === own) throw new Refusal("InvalidDevice", `GPU ${ordinal} is not its own peer`);
  return contextAt(call, ordinal);
}

function setPeerAccess(call: Call, ordinal: number, enabled: boolean): void {
  const { context } = call.thread;
  call.process.space.setPeerAccess(call, context, otherDevice(call, ordinal, context.ordinal), enabled);
}

export const peerCalls: CallTable = {
  hipDeviceCanAccessPeer: define("&int int int", (call, out, first, second) =>
    out(Number(first !== second && contextAt(call, first) !== contextAt(call, second))),
  ),
  hipDeviceEnablePeerAccess: define("int uint", (call, ordinal, flags) => {
    expect(flags === 0, "the flags must be 0");
    setPeerAccess(call, ordinal, true);
  }),
  hipDeviceDisablePeerAccess: define("int", (call, ordinal) => setPeerAccess(call, ordinal, false)),
  hipDeviceGetP2PAttribute: define("&int uint int int", (call, out, attribute, first, second) => {
    otherDevice(call, second, first);
    // The rank, and whether accesses, atomics and arrays work.
    const values = [HSA_LINK_TYPES[linkToPeers(contextAt(call, first).device).kind], 1, 1, 1];
    expect(attribute < values.length, `${attribute} is not a hipDeviceP2PAttr`);
    out(values[attribute]);
  }),
  // The real runtime accepts these two and grants nothing.
  hipCtxEnablePeerAccess: define("", () => {}),
  hipCtxDisablePeerAccess: define("", () => {}),
};
