// How devices are joined to each other.
import type { Device } from "../machine/device.ts";
import { type CallTable, define } from "./call.ts";
import { contextAt } from "./devices.ts";
import { expect } from "./handles.ts";

/** `type` is an hsa_amd_link_info_type_t. Over PCIe, two devices meet at the root complex. */
export const LINKS = { xgmi: { type: 4, hops: 1 }, pcie: { type: 2, hops: 2 } };

/** Every pair of devices in a machine is joined alike. */
export const linkToPeers = (device: Device): { type: number; hops: number } => LINKS[device.model.link];

export const linkToHost = (device: Device): { type: number; hops: number } => ({
  type: LINKS[device.model.integrated ? "xgmi" : "pcie"].type,
  hops: 1,
});

export const topologyCalls: CallTable = {
  hipExtGetLinkTypeAndHopCount: define("int int &uint &uint", (call, first, second, type, hops) => {
    expect(first !== second && first >= 0 && second >= 0, "it needs two different devices");
    contextAt(call, second);
    const link = linkToPeers(contextAt(call, first).device);
    type(link.type);
    hops(link.hops);
  }),
};
