// The nodes that copy and fill.
import type { GraphNode, NodeWork } from "../../machine/graph.ts";
import type { Box } from "../../machine/memory/box.ts";
import { deviceSide } from "../../machine/memory/queue.ts";
import type { Transfer } from "../../machine/memory/transfer.ts";
import { Refusal } from "../../machine/refusal.ts";
import { HIP_MEMSET_NODE_PARAMSV6, hipMemcpy3DParms, hipMemsetParams } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { copyFromSymbol, copyToSymbol, keepsVariableOnDevice, type SymbolArguments } from "../memory/copies.ts";
import { type Copy, fitsPageableSide, isEmpty, KINDS, linearCopy, MISDIRECTED, taskForCopy } from "../memory/copy.ts";
import { type Fill, taskForFill } from "../memory/fills.ts";
import { memoryTypes } from "../memory/layouts.ts";
import { copy3D, driver3DLayout, driverCopy } from "../memory/pitched-copies.ts";
import {
  addNode,
  familyCalls,
  instanceNode,
  type NodeFamily,
  nodeOf,
  parametersOf,
  setWork,
  taskOf,
} from "./handles.ts";

/** Where hipMemcpyNodeParams has its hipMemcpy3DParms. */
const COPY_PARAMETERS_AT = 16;

function workOfCopy(call: Call, copy: Copy): NodeWork {
  expect(!isEmpty(copy.shape), "the copy is empty");
  return { kind: "task", task: taskForCopy(call, copy) };
}

function keepKind(node: GraphNode, kind: number): void {
  expect(kind === parametersOf<Copy>(node).kind, "an executable graph's copy keeps its kind");
}

function keepDevice(node: GraphNode, work: NodeWork, side: "target" | "source"): void {
  const [before, after] = [node, { work }].map((each) => taskOf<Transfer>(each)[side]?.context);
  expect(!before || !after || before === after, "an executable graph's node keeps to one GPU's memory");
}

const rowsOf = ({ pitch = 0, slicePitch = 0 }: Box): number => (pitch ? slicePitch / pitch : 1);

const copyNodes: NodeFamily = {
  type: "copy",
  make(call, address) {
    const given = hipMemcpy3DParms.read(call.memory, address);
    return workOfCopy(call, Object.assign(copy3D(call, given), { given }));
  },
  describe(call, node, out) {
    const { to, from, shape, kind, given } = parametersOf<Copy & { given?: object }>(node);
    const pointer = (box: Box) => ({
      ptr: box.address,
      pitch: box.pitch ?? shape.width,
      xsize: shape.width,
      ysize: rowsOf(box),
    });
    hipMemcpy3DParms.write(
      call.memory,
      out,
      given ?? { dstPtr: pointer(to), srcPtr: pointer(from), extent: shape, kind },
    );
  },
  checkUpdate: (node, work) => keepKind(node, parametersOf<Copy>({ work }).kind),
};

const driverCopyNodes: NodeFamily = {
  type: "copy",
  make(call, address) {
    const givenToDriver = driver3DLayout(call).read(call.memory, address);
    return workOfCopy(call, Object.assign(driverCopy(call, givenToDriver), { givenToDriver }));
  },
  describe(call, node, out) {
    const { to, from, shape, givenToDriver } = parametersOf<Copy & { givenToDriver?: object }>(node);
    const { unified } = memoryTypes(call);
    driver3DLayout(call).write(
      call.memory,
      out,
      givenToDriver ?? {
        ...{ srcMemoryType: unified, srcDevice: from.address, srcPitch: from.pitch, srcHeight: rowsOf(from) },
        ...{ dstMemoryType: unified, dstDevice: to.address, dstPitch: to.pitch, dstHeight: rowsOf(to) },
        ...{ WidthInBytes: shape.width, Height: shape.height, Depth: shape.depth },
      },
    );
  },
};

/** The driver's calls have a struct of their own in libamdhip64.so.6 alone. */
const fillLayout = ({ name, program }: Call) =>
  name.startsWith("hipDrv") && program.abi === 6 ? HIP_MEMSET_NODE_PARAMSV6 : hipMemsetParams;

export const fillNodes: NodeFamily = {
  type: "fill",
  make(call, address) {
    const { dst, elementSize, ...rest } = fillLayout(call).read(call.memory, address);
    expect([1, 2, 4].includes(elementSize), "elements have 1, 2 or 4 bytes");
    expect(rest.width > 0 && rest.height > 0, "the fill is empty");
    return { kind: "task", task: taskForFill(call, { ...rest, address: dst, elementBytes: elementSize }) };
  },
  describe(call, node, out) {
    const { address, elementBytes, ...rest } = parametersOf<Fill>(node);
    hipMemsetParams.write(call.memory, out, { height: 1, ...rest, dst: address, elementSize: elementBytes });
  },
  checkUpdate(node, work) {
    keepDevice(node, work, "target");
    const [before, after] = [node, { work }].map(parametersOf<Fill>);
    const isAlike =
      before.height === after.height && before.width * before.elementBytes === after.width * after.elementBytes;
    expect(after.height === 1 || isAlike, "an executable graph's fill of rows keeps its shape");
  },
};

export const copyMaker: Pick<NodeFamily, "type" | "make"> = {
  type: "copy",
  make: (call, address) => copyNodes.make(call, address + COPY_PARAMETERS_AT),
};

function lineWork(call: Call, ...[to, from, bytes, kind]: SymbolArguments): NodeWork {
  const work = workOfCopy(call, linearCopy(to, from, bytes, kind));
  expect(fitsPageableSide(taskOf({ work }), kind), MISDIRECTED);
  return work;
}

/** The real runtime checks the kind of a variable's copy when a node is changed, and not when it is added. */
function checkVariableKind(work: NodeWork, side: "to" | "from"): void {
  const [task, { kind }] = [taskOf<Transfer>({ work }), parametersOf<Copy>({ work })];
  const isOnDevice = deviceSide(side === "to" ? task.source : task.target) !== undefined;
  const otherFits = isOnDevice ? kind > KINDS.deviceToHost : fitsPageableSide(task, kind);
  if (otherFits && keepsVariableOnDevice(kind, side)) return;
  throw new Refusal(side === "to" ? "InvalidValue" : "InvalidMemcpyDirection", "the kind does not fit the pointers");
}

/** The three calls that take the arguments of one kind of copy. `side` is that of its variable. */
function argumentCalls(suffix: string, side?: "to" | "from"): CallTable {
  const signature = (side ? "ptr ptr size size uint" : "ptr ptr size uint") as "ptr ptr size size uint";
  const make = (call: Call, args: SymbolArguments): NodeWork =>
    side ? workOfCopy(call, (side === "to" ? copyToSymbol : copyFromSymbol)(call, ...args)) : lineWork(call, ...args);
  const replacement = (call: Call, args: SymbolArguments): NodeWork => {
    expect(
      side !== "to" || keepsVariableOnDevice(args[4], side),
      "the kind is unknown, or puts the variable on the host",
    );
    const work = make(call, args);
    const [to, from] = args;
    expect(to !== from, "the source is the target");
    expect(![to, from].every((each) => call.program.registry.symbol(each)), "both sides are device variables");
    if (side) checkVariableKind(work, side);
    return work;
  };
  return {
    [`hipGraphAddMemcpyNode${suffix}`]: define(
      `&ptr ptr ptr size ${signature}`,
      (call, out, graph, list, count, ...args) => out(addNode(call, graph, list, count, () => make(call, args))),
    ),
    [`hipGraphMemcpyNodeSetParams${suffix}`]: define(`ptr ${signature}`, (call, handle, ...args) =>
      setWork(call, nodeOf(call, handle, "copy"), replacement(call, args)),
    ),
    [`hipGraphExecMemcpyNodeSetParams${suffix}`]: define(`ptr ptr ${signature}`, (call, instance, handle, ...args) => {
      const node = instanceNode(call, instance, nodeOf(call, handle, "copy"));
      keepKind(node, args[args.length - 1]);
      const work = replacement(call, args);
      if (side) keepDevice(node, work, side === "to" ? "source" : "target");
      setWork(call, node, work);
    }),
  };
}

const fillCalls = familyCalls("Memset", fillNodes);
// These take a context as well, which says nothing that their pointers do not.
const driverCalls = Object.entries(familyCalls("Memcpy", driverCopyNodes));

export const transferNodeCalls: CallTable = {
  ...familyCalls("Memcpy", copyNodes),
  ...argumentCalls("1D"),
  ...argumentCalls("ToSymbol", "to"),
  ...argumentCalls("FromSymbol", "from"),
  ...Object.fromEntries(driverCalls.map(([name, definition]) => [name.replace("hip", "hipDrv"), definition])),
  ...fillCalls,
  hipDrvGraphAddMemsetNode: fillCalls.hipGraphAddMemsetNode,
  hipDrvGraphExecMemsetNodeSetParams: fillCalls.hipGraphExecMemsetNodeSetParams,
};
