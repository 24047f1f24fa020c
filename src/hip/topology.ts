// How devices are joined to each other.
import { linkToPeers } from "../machine/topology.ts";
import { type CallTable, define } from "./call.ts";
import { contextAt } from "./devices.ts";
import { expect } from "./handles.ts";

/** hsa_amd_link_info_type_t */
export const HSA_LINK_TYPES = { xgmi: 4, pcie: 2 };

export const topologyCalls: CallTable = {
  hipExtGetLinkTypeAndHopCount: define("int int &uint &uint", (call, first, second, type, hops) => {
    expect(first !== second && first >= 0 && second >= 0, "it needs two different devices");
    contextAt(call, second);
    const link = linkToPeers(contextAt(call, first).device);
    type(HSA_LINK_TYPES[link.kind]);
    hops(link.hops);
  }),
};
