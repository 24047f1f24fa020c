// Copies of one run of bytes.

import { byteCount } from "../../base/text.ts";
import { explainAddress } from "../../machine/memory/bad-address.ts";
import { refuseMisuse } from "../../machine/memory/misuse.ts";
import { Refusal } from "../../machine/refusal.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { contextAt } from "../devices.ts";
import { expect } from "../handles.ts";
import { withoutCapture } from "../last-error.ts";
import { variableOf } from "../modules.ts";
import { streamOf } from "../streams.ts";
import { readArray } from "../struct.ts";
import { type Copy, KINDS, linearCopy, namesDevice, runBatch, runCopy } from "./copy.ts";

/** The address of bytes in a device variable. An offset can lead into the next variable, so this checks the end. */
function withinSymbol(call: Call, symbol: number, bytes: number, offset: number, write: boolean): number {
  const { address, size } = variableOf(call, symbol);
  const span = call.process.space.map.at(address);
  if (offset + bytes > size && span) {
    const subject = `${call.name} of ${byteCount(bytes)} would ${write ? "write" : "read"}`;
    const start = BigInt(address) + BigInt(offset);
    refuseMisuse(call, explainAddress(call.process, subject, { type: "outside", span }, start, bytes));
  }
  return address + offset;
}

/** The arguments of hipMemcpyToSymbol and hipMemcpyFromSymbol. */
export type SymbolArguments = [to: number, from: number, bytes: number, offset: number, kind: number];

export const copyToSymbol = (call: Call, ...[symbol, from, bytes, offset, kind]: SymbolArguments): Copy =>
  linearCopy(withinSymbol(call, symbol, bytes, offset, true), from, bytes, kind);

export const copyFromSymbol = (call: Call, ...[to, symbol, bytes, offset, kind]: SymbolArguments): Copy =>
  linearCopy(to, withinSymbol(call, symbol, bytes, offset, false), bytes, kind);

/** `side` is the variable's. */
export const keepsVariableOnDevice = (kind: number, side: "to" | "from"): boolean =>
  kind === KINDS.default || namesDevice(kind)[side];

function symbolCalls(name: string, side: "to" | "from"): CallTable {
  const describe = (call: Call, ...args: SymbolArguments): Copy => {
    if (keepsVariableOnDevice(args[4], side)) return (side === "to" ? copyToSymbol : copyFromSymbol)(call, ...args);
    throw new Refusal("InvalidMemcpyDirection", "the kind is unknown, or puts the variable on the host");
  };
  return {
    [name]: define("ptr ptr size size uint", (call, ...args) => runCopy(call, describe(call, ...args), "blocking")),
    [`${name}Async`]: define("ptr ptr size size uint stream", (call, to, from, bytes, offset, kind, stream) =>
      runCopy(call, describe(call, to, from, bytes, offset, kind), "async", stream),
    ),
  };
}

function directedCalls(name: string, kind: number): CallTable {
  return {
    [name]: define("ptr ptr size", (call, ...args) => runCopy(call, linearCopy(...args, kind), "blocking")),
    [`${name}Async`]: define("ptr ptr size stream", (call, to, from, bytes, stream) =>
      runCopy(call, linearCopy(to, from, bytes, kind), "async", stream),
    ),
  };
}

function peerCopy(call: Call, to: number, toDevice: number, from: number, fromDevice: number, bytes: number): Copy {
  contextAt(call, toDevice);
  contextAt(call, fromDevice);
  return linearCopy(to, from, bytes, KINDS.deviceToDevice);
}

export const copyCalls: CallTable = {
  hipMemcpy: define("ptr ptr size uint", (call, ...args) => runCopy(call, linearCopy(...args), "blocking")),
  hipMemcpyAsync: define("ptr ptr size uint stream", (call, to, from, bytes, kind, stream) =>
    runCopy(call, linearCopy(to, from, bytes, kind), "async", stream),
  ),
  hipMemcpyWithStream: define("ptr ptr size uint stream", (call, to, from, bytes, kind, stream) =>
    runCopy(call, linearCopy(to, from, bytes, kind), "blocking", stream),
  ),
  ...directedCalls("hipMemcpyHtoD", KINDS.hostToDevice),
  ...directedCalls("hipMemcpyDtoH", KINDS.deviceToHost),
  ...directedCalls("hipMemcpyDtoD", KINDS.deviceToDevice),
  ...symbolCalls("hipMemcpyToSymbol", "to"),
  ...symbolCalls("hipMemcpyFromSymbol", "from"),
  hipMemcpyPeer: define("ptr int ptr int size", (call, ...args) => runCopy(call, peerCopy(call, ...args), "peer")),
  hipMemcpyPeerAsync: define("ptr int ptr int size stream", (call, to, toDevice, from, fromDevice, bytes, stream) =>
    withoutCapture(call, streamOf(call, stream), () =>
      runCopy(call, peerCopy(call, to, toDevice, from, fromDevice, bytes), "async", stream),
    ),
  ),
  // The attributes only allow a runtime to do less than this.
  hipMemcpyBatchAsync: define(
    "ptr ptr ptr size ptr ptr size &size? stream",
    (call, targets, sources, sizes, count, _attributes, _indexes, _attributeCount, failedAt, stream) => {
      expect(targets !== 0 && sources !== 0 && sizes !== 0 && count > 0, "the batch is null or empty");
      const [to, from, bytes] = [targets, sources, sizes].map((list) => readArray(call.memory, list, "ptr", count));
      const copies = bytes.map((length, at) => linearCopy(to[at], from[at], length, KINDS.default));
      return runBatch(call, copies, failedAt, stream);
    },
  ),
};
