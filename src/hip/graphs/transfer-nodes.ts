// The nodes that copy and fill.
import type { GraphNode, NodeWork } from "../../machine/graph.ts";
import type { Box } from "../../machine/memory/box.ts";
import { HIP_MEMSET_NODE_PARAMSV6, hipMemcpy3DParms, hipMemsetParams } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { copyFromSymbol, copyToSymbol, type SymbolArguments } from "../memory/copies.ts";
import { type Copy, isEmpty, linearCopy, taskForCopy } from "../memory/copy.ts";
import { type Fill, taskForFill } from "../memory/fills.ts";
import { memoryTypes } from "../memory/layouts.ts";
import { copy3D, driver3DLayout, driverCopy } from "../memory/pitched-copies.ts";
import { addNode, familyCalls, instanceNode, type NodeFamily, nodeOf, parametersOf, setWork } from "./handles.ts";

/** Where hipMemcpyNodeParams has its hipMemcpy3DParms. */
const COPY_PARAMETERS_AT = 16;

function workOfCopy(call: Call, copy: Copy): NodeWork {
  expect(!isEmpty(copy.shape), "the copy is empty");
  return { kind: "task", task: taskForCopy(call, copy) };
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
};

export const copyMaker: Pick<NodeFamily, "type" | "make"> = {
  type: "copy",
  make: (call, address) => copyNodes.make(call, address + COPY_PARAMETERS_AT),
};

/** The three calls that take the arguments of one kind of copy. */
function argumentCalls(
  suffix: string,
  signature: string,
  read: (call: Call, ...args: SymbolArguments) => Copy,
): CallTable {
  const work = (call: Call, args: number[]): NodeWork => workOfCopy(call, read(call, ...(args as SymbolArguments)));
  const set = (call: Call, node: GraphNode, args: number[]): void => {
    const replacement = work(call, args);
    const [to, from] = args;
    expect(to !== from, "the source is the target");
    expect(![to, from].every((side) => call.program.registry.symbol(side)), "both sides are device variables");
    setWork(call, node, replacement);
  };
  const typed = signature as "ptr ptr size size uint";
  return {
    [`hipGraphAddMemcpyNode${suffix}`]: define(`&ptr ptr ptr size ${typed}`, (call, out, graph, list, count, ...args) =>
      out(addNode(call, graph, list, count, () => work(call, args))),
    ),
    [`hipGraphMemcpyNodeSetParams${suffix}`]: define(`ptr ${typed}`, (call, handle, ...args) =>
      set(call, nodeOf(call, handle, "copy"), args),
    ),
    [`hipGraphExecMemcpyNodeSetParams${suffix}`]: define(`ptr ptr ${typed}`, (call, instance, handle, ...args) => {
      const node = instanceNode(call, instance, nodeOf(call, handle, "copy"));
      expect(read(call, ...args).kind === parametersOf<Copy>(node).kind, "an executable graph's copy keeps its kind");
      set(call, node, args);
    }),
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
