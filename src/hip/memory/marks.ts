// The calls behind include/hipsan.h, python/_hipsan and native/client/torch.c. They leave the last error alone.
import { type CallTable, defineValue } from "../call.ts";

export const markCalls: CallTable = {
  hipsanSubAllocate: defineValue("ptr size", (call, address, bytes) => {
    if (bytes > 0 && call.machine.options.checks.has("memory")) call.process.space.parts.mark(call, address, bytes);
  }),
  hipsanSubFree: defineValue("ptr", (call, address) => call.process.space.parts.unmark(call, address)),
  hipsanTensor: defineValue("ptr size", (call, address, bytes) => {
    if (call.machine.options.checks.has("memory")) call.process.space.parts.followTensor(call, address, bytes);
  }),
  hipsanLendArray: defineValue("ptr size", (call, address, bytes) =>
    bytes > 0 && call.machine.options.checks.has("memory")
      ? call.process.space.loans.lend(call, address, bytes)
      : address,
  ),
  hipsanTakeBackArray: defineValue("ptr", (call, address) => call.process.space.loans.takeBack(call, address)),
};
