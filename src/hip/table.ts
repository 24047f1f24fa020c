import type { CallTable } from "./call.ts";
import { contextCalls } from "./contexts.ts";
import { deviceCalls } from "./devices.ts";
import { eventCalls } from "./events.ts";
import { functionCalls } from "./functions.ts";
import { graphCalls } from "./graphs/index.ts";
import { hsaCalls } from "./hsa/index.ts";
import { kernelLibraryCalls } from "./kernel-libraries.ts";
import { errorCalls } from "./last-error.ts";
import { launchCalls } from "./launches.ts";
import { libraryCalls } from "./library.ts";
import { limitCalls } from "./limits.ts";
import { linkCalls } from "./linking.ts";
import { memoryCalls } from "./memory/index.ts";
import { moduleCalls } from "./modules.ts";
import { numaCalls } from "./numa.ts";
import { streamCalls } from "./streams.ts";
import { textureCalls } from "./textures/index.ts";
import { topologyCalls } from "./topology.ts";
import { valueCalls } from "./value-operations.ts";

/** Every call that has a handler, one line an area. */
export const CALLS: CallTable = {
  ...errorCalls,
  ...deviceCalls,
  ...limitCalls,
  ...contextCalls,
  ...memoryCalls,
  ...textureCalls,
  ...streamCalls,
  ...valueCalls,
  ...eventCalls,
  ...moduleCalls,
  ...kernelLibraryCalls,
  ...linkCalls,
  ...launchCalls,
  ...functionCalls,
  ...graphCalls,
  ...libraryCalls,
  ...topologyCalls,
  ...hsaCalls,
  ...numaCalls,
};
