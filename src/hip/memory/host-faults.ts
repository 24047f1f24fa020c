// The program's own accesses to device addresses that are not mapped in it.
import { diagnoseNow, explainAddress } from "../../machine/memory/bad-address.ts";
import { reportMisuse } from "../../machine/memory/misuse.ts";
import { type CallTable, defineValue } from "../call.ts";

const MENDED = 0;
const FATAL = 1;

export const hostFaultCalls: CallTable = {
  hipsanHostFault: defineValue("ptr bool", (call, address, isWrite) => {
    const { process, thread, stack } = call;
    if (process.space.showToHost(address)) return MENDED;
    const diagnosis = diagnoseNow(process, address, 1);
    if (diagnosis.type !== "inside") {
      const misuse = explainAddress(process, `the host ${isWrite ? "wrote" : "read"}`, diagnosis, BigInt(address), 1);
      reportMisuse({ name: "an access by the host", thread, stack }, misuse);
    }
    return FATAL;
  }),
};
