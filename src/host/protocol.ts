// The memory that one process shares with hipsan, as native/protocol.h lays it out.

const ARGUMENT_WORDS = 18;
export const MAX_THREADS = 4096;
export const MAX_ORDERS = 4096;
export const MAX_FRAMES = 32;
export const STACK_SLOTS = 4096;
export const MAX_QUEUED_ARGUMENT_BYTES = 4096;
export const CONSTANT_BYTES = 2 ** 19;
export const RING_BYTES = 2 ** 18;

export const REPLY_BYTES = 64;
export const ORDER_BYTES = 32;
export const UPDATE_BYTES = 32;
export const FRAME_BYTES = 32;
/** Where a sample's Python frames start. */
export const SAMPLE_PYTHON = 8 + MAX_FRAMES * FRAME_BYTES;
export const SAMPLE_BYTES = SAMPLE_PYTHON + 2 ** 14;
export const RECORD_BYTES = 32;
export const MAX_RECORDS = 2 ** 21;

/** Byte offsets in the channel. */
export const UPDATES = 1024;
export const REPLIES = 4096;
export const ORDERS = REPLIES + MAX_THREADS * REPLY_BYTES;
export const CONSTANTS = ORDERS + MAX_ORDERS * ORDER_BYTES;
export const RING = CONSTANTS + CONSTANT_BYTES;
export const CHANNEL_BYTES = RING + RING_BYTES;

/** Indices of the channel's 32-bit counters. */
export const Counter = {
  ringWritten: 0,
  ordersApplied: 1,
  records: 2,
  reconnecting: 3,
  isWatching: 4,
  watchLapses: 5,
  cannotWatch: 6,
  blockedWatch: 7,
  newestServiceTid: 8,
  ringRead: 16,
  hostAsleep: 32,
  queueEpoch: 33,
  ordersWritten: 34,
} as const;

/** Indices of a message's 32-bit fields. `call` has the ABI in its third byte and the flags in its fourth. */
export const Field = { size: 0, call: 1, thread: 2, tid: 3, stack: 4, payloadBytes: 5, words: 6 } as const;
export const MESSAGE_BYTES = 4 * Field.words + 8 * ARGUMENT_WORDS;

export const Control = { padding: 0xff00, start: 0xff01, answer: 0xff02, serve: 0xff03, threadEnd: 0xff04 } as const;
export const Flag = { queued: 1, newStack: 2 } as const;
export const Reply = { awaitedAsleep: 1, return: 2, callBack: 3 } as const;
export const Order = {
  map: 0,
  unmap: 1,
  catchFaults: 2,
  serveUpdates: 3,
  startWatch: 4,
  watch: 5,
  markTargets: 6,
  unwatch: 7,
  merge: 8,
  dropPages: 9,
} as const;
export const UpdatesState = { done: 0, serverAsleep: 1, posted: 2, awaitedAsleep: 3 } as const;
export const UPDATE_KINDS = ["add", "float add", "bits", "if equal"] as const;

export const RECORD_KINDS = ["binary", "kernel", "variable", "texture", "surface", "unregistered"] as const;

/** The functions of native/client/services.c, in its order. */
export const SERVICES = [
  "doNothing",
  "makePipe",
  "close",
  "print",
  "preferredNumaNode",
  "exportAddress",
  "sampleThread",
  "numaSetterStack",
  "sharePages",
  "unsharePages",
] as const;
export type Service = (typeof SERVICES)[number];

/** The process has written something to its channel that the stand-ins never write. */
export class ProtocolError extends Error {}
