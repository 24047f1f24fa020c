import type { CallTable } from "../call.ts";
import { allocationMakers, allocationNodeCalls } from "./allocation-nodes.ts";
import { captureCalls } from "./capture.ts";
import { dotCalls } from "./dot.ts";
import { instanceCalls } from "./instances.ts";
import { kernelNodeCalls } from "./kernel-nodes.ts";
import { anyNodeCalls, nodeCalls } from "./nodes.ts";
import { structureCalls } from "./structure.ts";
import { copyMaker, fillNodes, transferNodeCalls } from "./transfer-nodes.ts";
import { userObjectCalls } from "./user-objects.ts";

export const graphCalls: CallTable = {
  ...structureCalls,
  ...nodeCalls,
  ...kernelNodeCalls,
  ...transferNodeCalls,
  ...allocationNodeCalls,
  ...anyNodeCalls([copyMaker, fillNodes, ...allocationMakers]),
  ...instanceCalls,
  ...captureCalls,
  ...userObjectCalls,
  ...dotCalls,
};
