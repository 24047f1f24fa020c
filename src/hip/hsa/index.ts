// libhsa-runtime64, as far as tools that look at the topology and copy between agents need it. It shares HIP's state.
import type { CallTable } from "../call.ts";
import { agentCalls } from "./agents.ts";
import { poolCalls } from "./pools.ts";
import { signalCalls } from "./signals.ts";
import { onceStarted, statusCalls } from "./status.ts";

export const hsaCalls: CallTable = { ...statusCalls, ...onceStarted({ ...agentCalls, ...poolCalls, ...signalCalls }) };
