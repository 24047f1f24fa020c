// The nodes that copy and fill.
import type { GraphNode, NodeWork } from "../../machine/graph.ts";
import type { Box } from "../../machine/memory/box.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { copyFromSymbol, copyToSymbol, type SymbolArguments } from "../memory/copies.ts";
import { type Copy, isEmpty, linearCopy, taskForCopy } from "../memory/copy.ts";
import { type Fill, taskForFill } from "../memory/fills.ts";
import { memoryTypes } from "../memory/layouts.ts";
import { copy3D, copy3DParameters, driver3DLayout, driverCopy } from "../memory/pitched-copies.ts";
import { struct } from "../struct.ts";
import { addNode, familyCalls, instanceNode, type NodeFamily, nodeOf, parametersOf, setWork } from "./handles.ts";

/** Where hipMemcpyNodeParams has its hipMemcpy3DParms. */
const COPY_PARAMETERS_AT = 16;

const oldFillLayout = struct({
  address: "ptr",
  elementBytes: "uint",
  height: "size",
  pitch: "size",
  value: "uint",
  width: "size",
});
/** HIP_MEMSET_NODE_PARAMS, and what libamdhip64.so.7 makes of hipMemsetParams. */
const newFillLayout = struct({
  address: "ptr",
  pitch: "size",
  value: "uint",
  elementBytes: "uint",
  width: "size",
  height: "size",
});

type FillLayout = typeof oldFillLayout | typeof newFillLayout;
/** So that parameters go back in the form in which they came. */
const givenAs = new WeakMap<Fill, FillLayout>();

function workOfCopy(call: Call, copy: Copy): NodeWork {
  expect(!isEmpty(copy.shape), "the copy is empty");
  return { kind: "task", task: taskForCopy(call, copy) };
}

const rowsOf = ({ pitch = 0, slicePitch = 0 }: Box): number => (pitch ? slicePitch / pitch : 1);

const copyNodes: NodeFamily = {
  type: "copy",
  make(call, address) {
    const given = copy3DParameters.read(call.memory, address);
    return workOfCopy(call, Object.assign(copy3D(given), { given }));
  },
  describe(call, node, out) {
    const { to, from, shape, kind, given } = parametersOf<Copy & { given?: object }>(node);
    const side = (box: Box) => ({
      pointer: { ptr: box.address, pitch: box.pitch ?? shape.width, xsize: shape.width, ysize: rowsOf(box) },
    });
    copy3DParameters.write(call.memory, out, given ?? { to: side(to), from: side(from), extent: shape, kind });
  },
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
    const side = (box: Box) => ({ type: unified, device: box.address, pitch: box.pitch, height: rowsOf(box) });
    driver3DLayout(call).write(call.memory, out, givenToDriver ?? { to: side(to), from: side(from), ...shape });
  },
};

export const fillNodes: NodeFamily = {
  type: "fill",
  make(call, address) {
    // Where the new struct has its element size, the old one has the upper half of its height.
    const layout = newFillLayout.read(call.memory, address).elementBytes === 0 ? oldFillLayout : newFillLayout;
    const fill = layout.read(call.memory, address);
    expect([1, 2, 4].includes(fill.elementBytes), "elements have 1, 2 or 4 bytes");
    expect(fill.width > 0 && fill.height > 0, "the fill is empty");
    givenAs.set(fill, layout);
    return { kind: "task", task: taskForFill(call, fill) };
  },
  describe(call, node, out) {
    const fill = parametersOf<Fill>(node);
    const layout = givenAs.get(fill) ?? (call.program.abi >= 7 ? newFillLayout : oldFillLayout);
    layout.write(call.memory, out, { height: 1, ...fill });
  },
};

export const copyMaker: Pick<NodeFamily, "type" | "make"> = {
  type: "copy",
  make: (call, address) => copyNodes.make(call, address + COPY_PARAMETERS_AT),
};

const nodeToSet = (call: Call, handle: number, instance?: number): GraphNode =>
  instance === undefined ? nodeOf(call, handle, "copy") : instanceNode(call, instance, nodeOf(call, handle, "copy"));

/** The three calls that take the arguments of one kind of copy. */
function argumentCalls(
  suffix: string,
  signature: string,
  read: (call: Call, ...args: SymbolArguments) => Copy,
): CallTable {
  const work = (call: Call, args: number[]): NodeWork => workOfCopy(call, read(call, ...(args as SymbolArguments)));
  const typed = signature as "ptr ptr size size uint";
  return {
    [`hipGraphAddMemcpyNode${suffix}`]: define(`&ptr ptr ptr size ${typed}`, (call, out, graph, list, count, ...args) =>
      out(addNode(call, graph, list, count, () => work(call, args))),
    ),
    [`hipGraphMemcpyNodeSetParams${suffix}`]: define(`ptr ${typed}`, (call, handle, ...args) =>
      setWork(call, nodeToSet(call, handle), work(call, args)),
    ),
    [`hipGraphExecMemcpyNodeSetParams${suffix}`]: define(`ptr ptr ${typed}`, (call, instance, handle, ...args) =>
      setWork(call, nodeToSet(call, handle, instance), work(call, args)),
    ),
  };
}

const fillCalls = familyCalls("Memset", fillNodes);
// These take a context as well, which says nothing that their pointers do not.
const driverCalls = Object.entries(familyCalls("Memcpy", driverCopyNodes));

export const transferNodeCalls: CallTable = {
  ...familyCalls("Memcpy", copyNodes),
  ...argumentCalls("1D", "ptr ptr size uint", (_call, to, from, bytes, kind) => linearCopy(to, from, bytes, kind)),
  ...argumentCalls("ToSymbol", "ptr ptr size size uint", copyToSymbol),
  ...argumentCalls("FromSymbol", "ptr ptr size size uint", copyFromSymbol),
  ...Object.fromEntries(driverCalls.map(([name, definition]) => [name.replace("hip", "hipDrv"), definition])),
  ...fillCalls,
  hipDrvGraphAddMemsetNode: fillCalls.hipGraphAddMemsetNode,
  hipDrvGraphExecMemsetNodeSetParams: fillCalls.hipGraphExecMemsetNodeSetParams,
};
