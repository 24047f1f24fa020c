// What each traced call does to a process. A log may be an excerpt, so only what it shows is held against a call.

import { byteCount, hex } from "../base/text.ts";
import { shapeComplaint } from "../machine/launch-shape.ts";
import { describePosition } from "../machine/memory/diagnose.ts";
import {
  type Breach,
  checkAddressFree,
  checkFree,
  checkMap,
  checkWholeMappings,
  type Release,
} from "../machine/memory/rules.ts";
import { nameSpan, type SpanKind } from "../machine/memory/span.ts";
import type { Triple } from "./events.ts";
import { numberOf, tripleOf } from "./grammar/text.ts";
import type { SpanBudget } from "./span-budget.ts";
import type { LoggedCall, LoggedSpan, PendingCall, TracedProcess, TracedThread } from "./traced-process.ts";

export interface CallContext {
  process: TracedProcess;
  thread: TracedThread;
  spans: SpanBudget;
  /** The call, without the text of its arguments. */
  cause: LoggedCall;
  pending: PendingCall;
  args: string[];
  report(breach: Breach<LoggedSpan>): void;
}

type Replayer = (context: CallContext) => void;

const SUCCESS = "hipSuccess";
const REJECTED = /InvalidValue|InvalidDevicePointer|NotRegistered/;
const BAD_SHAPE = /Invalid(?:Configuration|Value)/;
const MOST_HOST_BUFFERS = 64;
const MOST_STREAMS = 4096;

const argument = ({ args }: CallContext, index: number): number => numberOf(args[index]) ?? Number.NaN;

function onSuccess({ pending }: CallContext, effect: (value: string) => void): void {
  pending.onReturn = (status, value) => status === SUCCESS && effect(value);
}

/** Whether the trace shows the calls that made the memory that a breach is about. */
const isShown = (breach: Breach<LoggedSpan> | undefined): breach is Breach<LoggedSpan> =>
  breach !== undefined && breach.spans.length > 0 && breach.spans.every((span) => !span.inferred);

function deviceOfStream({ process, thread }: CallContext, stream: number) {
  return (
    process.streamDevices.get(stream) ?? {
      device: thread.device,
      deviceAssumed: thread.deviceAssumed || stream >= FIRST_OWN_STREAM,
    }
  );
}

function addSpan(context: CallContext, kind: SpanKind, low: number, bytes: number, stream = 0): void {
  if (!(low > 0 && bytes > 0) || context.pending.ambiguous) return;
  const { device, deviceAssumed } = deviceOfStream(context, stream);
  const gpu = kind === "device" || kind === "pool" ? device : undefined;
  const span = { kind, low, high: low + bytes, gpu, gpuAssumed: deviceAssumed, made: context.cause, ended: undefined };
  context.spans.add(context.process, span);
  context.process.allocations++;
  context.process.lastAllocation = span;
}

const allocates =
  (kind: SpanKind): Replayer =>
  (context) =>
    onSuccess(context, (value) => addSpan(context, kind, numberOf(value) ?? 0, argument(context, 1)));

/** The pitch is not logged. The runtime rounds rows up to 256 bytes. */
const allocatesRows: Replayer = (context) =>
  onSuccess(context, (value) => {
    const bytes = Math.ceil(argument(context, 2) / 256) * 256 * argument(context, 3);
    addSpan(context, "device", numberOf(value) ?? 0, bytes);
  });

/** Most releases leave the pointer off the return line, and only the pool's own line shows it. */
const allocatesFromPool =
  (streamAt: number): Replayer =>
  (context) => {
    let block = 0;
    context.pending.onPoolBlock = (base) => {
      block = base;
    };
    onSuccess(context, (value) =>
      addSpan(context, "pool", numberOf(value) || block, argument(context, 1), argument(context, streamAt)),
    );
  };

/** Ends spans at the call, not at its return: in between, another thread can be handed the same address. */
function release(context: CallContext, spans: LoggedSpan[]): void {
  const { cause, process } = context;
  cause.late = true;
  for (const span of spans) context.spans.end(process, span, cause);
  context.pending.onReturn = (status) => {
    cause.late = process.faulted || status !== SUCCESS;
  };
}

/** Handles below this name default streams, which wait for other streams by themselves. */
const FIRST_OWN_STREAM = 3;

function checkOtherStreams(context: CallContext, span: LoggedSpan): void {
  const { launches, lastOrdering } = context.process;
  const stream = argument(context, 1);
  const user = launches.findLast(
    (launch) =>
      launch.at.line > lastOrdering &&
      Math.min(launch.stream ?? 0, stream) >= FIRST_OWN_STREAM &&
      launch.stream !== stream &&
      launch.arguments.some(({ pointer = 0 }) => pointer >= span.low && pointer < span.high),
  );
  if (!user) return;
  context.report({
    kind: "stream-race",
    severity: "warning",
    message: `hipFreeAsync releases ${nameSpan(span)} that a kernel on another stream was given, and nothing orders them`,
    help: `free it on the stream of the launch at line ${user.at.line}, or make this stream wait for an event recorded there.`,
    spans: [span],
  });
}

const frees =
  (meantFor: Release): Replayer =>
  (context) => {
    const { process, cause, pending } = context;
    const address = argument(context, 0);
    if (!(address > 0)) return;
    const breach = checkFree(process.map, cause.name, meantFor, address);
    const live = process.map.at(address);
    if (live && cause.name === "hipFreeAsync") checkOtherStreams(context, live);
    if (live && (!breach || live.inferred)) return release(context, [live]);
    pending.onReturn = (status) => {
      const [span] = breach?.spans ?? [];
      const rejected = REJECTED.test(status ?? "");
      // If the runtime took a freed pointer, a call that does not show its result allocated it again. A pool takes any.
      const renewed = status === SUCCESS && span?.kind !== "pool" && process.lastHandOut > (span?.ended?.line ?? 0);
      const excused = span?.ended && (span.ended.late || renewed || (status === SUCCESS && process.interleaved));
      if (breach && span && (rejected || isShown(breach)) && !excused) context.report(breach);
      else if (breach && !span && rejected) {
        context.report({
          ...breach,
          message: `${cause.name} rejected ${hex(address)}, which no traced call allocated`,
        });
      }
    };
  };

const maps: Replayer = (context) => {
  const [low, bytes] = [argument(context, 0), argument(context, 1)];
  if (!(low > 0 && bytes > 0)) return;
  const breach = checkMap(context.process.map, low, bytes);
  // Most releases do not log where a reservation is, so a map outside the known ones proves nothing.
  const proven = breach?.kind === "double-map" || context.process.map.reservations.live.containing(low);
  if (breach && proven) context.report(breach);
  else onSuccess(context, () => addSpan(context, "mapping", low, bytes));
};

function wholeMappings(context: CallContext): LoggedSpan[] {
  const { map } = context.process;
  const [low, bytes] = [argument(context, 0), argument(context, 1)];
  if (!(low > 0 && bytes > 0)) return [];
  const breach = checkWholeMappings(map, context.cause.name, low, bytes);
  if (isShown(breach) && breach.spans[0].kind === "mapping") context.report(breach);
  return map.memory.live.overlapping(low, low + bytes).filter((span) => span.kind === "mapping" || span.inferred);
}

const freesReservation: Replayer = (context) => {
  const { process, cause, spans } = context;
  const [low, bytes] = [argument(context, 0), argument(context, 1)];
  if (!(low > 0 && bytes > 0)) return;
  const { live } = process.map.reservations;
  if (!live.containing(low))
    spans.add(process, { kind: "reservation", low, high: low + bytes, made: cause, inferred: true });
  const breach = checkAddressFree(process.map, low, bytes);
  const shown = breach?.spans.filter((span) => !span.inferred) ?? [];
  if (breach && shown[0] === breach.spans[0] && shown.length > 0) context.report({ ...breach, spans: shown });
  const reservation = live.containing(low);
  if (reservation && (!breach || reservation.inferred)) release(context, [reservation]);
};

function checkTransfer(
  context: CallContext,
  verb: string,
  address: number,
  bytes: number,
  onHost: boolean,
): Breach<LoggedSpan> | undefined {
  const { process, cause } = context;
  const span = process.map.at(address) ?? process.map.memory.former.containing(address);
  if (!span && onHost) {
    if (process.hostBuffers.push({ low: address, high: address + bytes, call: cause }) > MOST_HOST_BUFFERS)
      process.hostBuffers.shift();
  }
  if (!span || span.inferred || span.ended?.late) return undefined;
  // The system can give a freed address to the host, and one transfer can run on into the next mapping.
  if (span.ended ? onHost : address + bytes <= span.high || (span.kind === "mapping" && process.map.at(span.high)))
    return undefined;
  return {
    kind: span.ended ? "use-after-free" : "out-of-bounds",
    message: `${cause.name} was asked to ${verb} ${byteCount(bytes)} ${describePosition(span, address, bytes)}`,
    help: span.ended
      ? "free the buffer after its last use."
      : "compare the size of the transfer with that of the buffer.",
    spans: [span],
  };
}

const transfers =
  (source: number | undefined, size: number, unit = 1): Replayer =>
  (context) => {
    const bytes = argument(context, size) * unit;
    if (!(bytes > 0)) return;
    const direction = `${context.cause.name} ${context.args[3]}`;
    const [toHost, fromHost] = [/ToHost|DtoH|Default/.test(direction), /HostTo|HtoD|Default/.test(direction)];
    const breach =
      checkTransfer(context, "write", argument(context, 0), bytes, toHost) ??
      (source === undefined ? undefined : checkTransfer(context, "read", argument(context, source), bytes, fromHost));
    if (!breach) return;
    // The runtime checks these itself, so success means that the log lacks a line. It still knows a pool's freed blocks.
    context.pending.onReturn = (status) => {
      if (status !== SUCCESS || (breach.kind === "use-after-free" && breach.spans[0].kind === "pool"))
        context.report(breach);
    };
  };

/** The sizes of the grid and of the block, where the call is given them. */
type Sizes = (args: string[]) => string[];
const asTriples: Sizes = (args) => args.slice(1, 3);
const asNumbers: Sizes = (args) => [`{${args.slice(1, 4)}}`, `{${args.slice(4, 7)}}`];
const IN_BLOCKS = "blocks";

const launches =
  (streamAt: number, sizesOf: Sizes, unit = IN_BLOCKS): Replayer =>
  (context) => {
    const { thread, cause, pending, args } = context;
    const stream = numberOf(args.find((text) => text.startsWith("stream:")) ?? args[streamAt]) ?? 0;
    const { device, deviceAssumed } = deviceOfStream(context, stream);
    const sizes = args.length > 2 ? sizesOf(args) : undefined;
    const shape = sizes?.join(` ${unit} of `);
    thread.launch = { at: cause, shape, stream, device, deviceAssumed, arguments: [], finished: false, alone: false };
    pending.onReturn = (status) => {
      if (!BAD_SHAPE.test(status ?? "")) return;
      const [grid, group] = sizes?.map((size) => tripleOf(size.slice(1, -1))) ?? [];
      const items = group && grid?.map((size, axis) => size * (unit === IN_BLOCKS ? group[axis] : 1));
      pending.flaw = items && shapeComplaint(items as Triple, group);
    };
  };

const synchronises =
  (oneStream: boolean): Replayer =>
  (context) => {
    const stream = oneStream ? argument(context, 0) : undefined;
    const { device } = deviceOfStream(context, stream ?? 0);
    onSuccess(context, () => {
      const { launches, faulted } = context.process;
      for (const launch of faulted ? [] : launches) {
        const covered = launch.device === device && (!oneStream || launch.stream === stream);
        if (covered && launch.at.line < context.cause.line) launch.finished = true;
      }
    });
  };

const createsStream: Replayer = (context) =>
  onSuccess(context, (value) => {
    const { streamDevices } = context.process;
    const stream = numberOf(value);
    if (stream && streamDevices.size < MOST_STREAMS) streamDevices.set(stream, deviceOfStream(context, 0));
  });

function select({ thread }: CallContext, device: number | undefined): void {
  if (device === undefined || !(device >= 0 && device < 1024)) return;
  thread.device = device;
  thread.deviceAssumed = false;
}

const TABLE: Record<string, Replayer> = {
  "hipMalloc hipExtMallocWithFlags": allocates("device"),
  "hipHostMalloc hipHostAlloc hipMallocHost hipMemAllocHost hipExtHostAlloc": allocates("pinned"),
  hipMallocManaged: allocates("managed"),
  hipMemAddressReserve: allocates("reservation"),
  hipMallocPitch: allocatesRows,
  hipMallocAsync: allocatesFromPool(2),
  hipMallocFromPoolAsync: allocatesFromPool(3),
  hipHostRegister: (context) =>
    onSuccess(context, () => addSpan(context, "registered", argument(context, 0), argument(context, 1))),
  "hipFree hipFreeAsync": frees("device"),
  "hipHostFree hipFreeHost": frees("host"),
  hipHostUnregister: frees("registered"),
  hipIpcCloseMemHandle: frees("ipc"),
  hipMemMap: maps,
  hipMemUnmap: (context) => release(context, wholeMappings(context)),
  hipMemSetAccess(context) {
    const mappings = wholeMappings(context);
    onSuccess(context, () => {
      for (const mapping of mappings) mapping.granted = true;
    });
  },
  hipMemAddressFree: freesReservation,
  "hipMemcpy hipMemcpyAsync hipMemcpyWithStream": transfers(1, 2),
  "hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync": transfers(1, 2),
  "hipMemcpyPeer hipMemcpyPeerAsync": transfers(2, 4),
  "hipMemset hipMemsetAsync hipMemsetD8 hipMemsetD8Async": transfers(undefined, 2),
  "hipMemsetD16 hipMemsetD16Async": transfers(undefined, 2, 2),
  "hipMemsetD32 hipMemsetD32Async": transfers(undefined, 2, 4),
  "hipLaunchKernel hipExtLaunchKernel": launches(5, asTriples),
  hipLaunchCooperativeKernel: launches(4, asTriples),
  "hipModuleLaunchKernel hipModuleLaunchCooperativeKernel": launches(8, asNumbers),
  "hipExtModuleLaunchKernel hipHccModuleLaunchKernel": launches(8, asNumbers, "work-items in groups"),
  hipGraphLaunch: launches(1, asTriples),
  hipDeviceSynchronize: synchronises(false),
  hipStreamSynchronize: synchronises(true),
  "hipStreamCreate hipStreamCreateWithFlags hipStreamCreateWithPriority hipExtStreamCreateWithCUMask": createsStream,
  hipStreamDestroy: (context) => context.process.streamDevices.delete(argument(context, 0)),
  hipSetDevice: (context) => onSuccess(context, () => select(context, argument(context, 0))),
  hipGetDevice: (context) => onSuccess(context, (value) => select(context, numberOf(value))),
  // A context handle does not show its device.
  "hipCtxSetCurrent hipCtxPushCurrent hipCtxPopCurrent hipCtxCreate"({ thread }) {
    thread.deviceAssumed = true;
  },
  hipDeviceEnablePeerAccess(context) {
    context.pending.onReturn = (status) => {
      if (status === SUCCESS || status?.endsWith("AlreadyEnabled"))
        context.process.shared.add(argument(context, 0) & 1023);
    };
  },
  hipDeviceReset(context) {
    const { process, thread, spans } = context;
    const live = process.map.memory.live.values();
    // The trace does not show which device the others were made for, so they may be gone too.
    for (const span of live) if (span.gpu === undefined) spans.forget(process, span);
    release(
      context,
      live.filter((span) => span.gpu === thread.device),
    );
  },
};

export const REPLAYERS = new Map(
  Object.entries(TABLE).flatMap(([names, replay]) => names.split(" ").map((name) => [name, { name, replay }] as const)),
);
