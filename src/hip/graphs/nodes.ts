// Nodes that are neither kernels nor memory operations, and the calls that take a node of any type.
import { existsSync, realpathSync } from "node:fs";
import { Graph, type GraphEvent, type GraphNode } from "../../machine/graph.ts";
import { MARKER } from "../../machine/operation.ts";
import { UnsupportedCall } from "../../machine/refusal.ts";
import type { StreamEvent } from "../../machine/stream-event.ts";
import { hipBatchMemOpNodeParams, hipHostNodeParams } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { events } from "../events.ts";
import { expect } from "../handles.ts";
import { hostFunctionTask } from "../streams.ts";
import { readArray, writeArray } from "../struct.ts";
import { batchTasks } from "../value-operations.ts";
import {
  addNode,
  familyCalls,
  graphs,
  instanceNode,
  NODE_TYPES,
  type NodeFamily,
  nodeOf,
  nodes,
  parametersOf,
  setWork,
} from "./handles.ts";
import { kernelNodes } from "./kernel-nodes.ts";

/** Where the union starts in hipGraphNodeParams. */
const NODE_PARAMETERS_AT = 16;

const hostNodes: NodeFamily = {
  type: "callback",
  make(call, address) {
    const { fn, userData } = hipHostNodeParams.read(call.memory, address);
    return { kind: "task", task: hostFunctionTask(call, fn, userData) };
  },
  describe: (call, node, out) => hipHostNodeParams.write(call.memory, out, parametersOf(node)),
};

const eventNodes = (kind: "record" | "await"): NodeFamily => ({
  type: kind,
  make(call, handle) {
    expect(events(call).has(handle), "the event was destroyed, or never made");
    return { kind, event: events(call).get(handle) };
  },
  describe(call, { work }, out) {
    const { event } = work as { event: GraphEvent };
    writeArray(call.memory, out, "ptr", [events(call).of(event as StreamEvent)]);
  },
});

const childNodes: NodeFamily = {
  type: "graph",
  make: (call, handle) => ({ kind: "graph", graph: graphs(call).get(handle) }),
  describe(call, { work }, out) {
    if (work.kind === "graph") writeArray(call.memory, out, "ptr", [graphs(call).of(work.graph)]);
  },
};

const batchNodes: NodeFamily = {
  type: "wait",
  make(call, address) {
    const batch = hipBatchMemOpNodeParams.read(call.memory, address);
    expect(batch.ctx !== 0, "the context is null");
    const graph = new Graph();
    let before: GraphNode[] = [];
    for (const task of batchTasks(call, batch.count, batch.paramArray, batch.flags)) {
      before = [graph.add({ kind: "task", task }, call, call.thread.context, before)];
    }
    return { kind: "graph", graph, batch };
  },
  describe(call, { work }, out) {
    hipBatchMemOpNodeParams.write(call.memory, out, (work.kind === "graph" && work.batch) || {});
  },
};

export type NodeMaker = Pick<NodeFamily, "type" | "make">;

/** In hipGraphNodeParams, a handle is the first field of a struct. */
const boxed = ({ type, make }: NodeMaker): NodeMaker => ({
  type,
  make: (call, address) => make(call, readArray(call.memory, address, "ptr", 1)[0]),
});

const emptyNodes: NodeMaker = { type: "marker", make: () => ({ kind: "task", task: MARKER }) };

const OWN_MAKERS = [
  kernelNodes,
  hostNodes,
  emptyNodes,
  batchNodes,
  ...[childNodes, eventNodes("record"), eventNodes("await")].map(boxed),
];

const DEBIAN_LIBRARY = "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5";

/** Debian's HIP 5.2 counts node types from 1. Only the installed library tells its programs from later ones. */
function firstNodeType({ program }: Call): number {
  return Number(
    program.abi <= 5 && existsSync(DEBIAN_LIBRARY) && /\.so\.5\.[0-2]\./.test(realpathSync(DEBIAN_LIBRARY)),
  );
}

function switchable(call: Call, instance: number, handle: number): GraphNode {
  const node = instanceNode(call, instance, nodes(call).get(handle));
  expect(["launch", "copy", "fill"].includes(node.type), "only kernels, copies and fills can be switched off");
  return node;
}

/** The calls that take a hipGraphNodeParams. Each maker reads its member of the union. */
export function anyNodeCalls(otherMakers: readonly NodeMaker[]): CallTable {
  const work = (call: Call, address: number, node?: GraphNode, graph?: Graph) => {
    expect(address !== 0, "the node's parameters are null");
    const [type] = readArray(call.memory, address, "int", 1);
    expect(!node || NODE_TYPES[node.type] === type, "the node is of another type");
    const maker = [...OWN_MAKERS, ...otherMakers].find((it) => NODE_TYPES[it.type] === type);
    expect(type >= 0 && type <= NODE_TYPES.wait, `${type} is not a hipGraphNodeType`);
    if (!maker) throw new UnsupportedCall(`graph nodes of type ${type} are not implemented`);
    return maker.make(call, address + NODE_PARAMETERS_AT, node, graph);
  };
  return {
    hipGraphAddNode: define("&ptr ptr ptr size ptr", (call, out, graph, list, count, parameters) =>
      out(addNode(call, graph, list, count, () => work(call, parameters, undefined, graphs(call).get(graph)))),
    ),
    hipGraphNodeSetParams: define("ptr ptr", (call, handle, parameters) => {
      const node = nodes(call).get(handle);
      setWork(call, node, work(call, parameters, node));
    }),
    hipGraphExecNodeSetParams: define("ptr ptr ptr", (call, instance, handle, parameters) => {
      const node = instanceNode(call, instance, nodes(call).get(handle));
      setWork(call, node, work(call, parameters, node));
    }),
  };
}

const childCalls = familyCalls("ChildGraph", childNodes, "Graph");

export const nodeCalls: CallTable = {
  ...familyCalls("Host", hostNodes),
  ...familyCalls("BatchMemOp", batchNodes),
  ...familyCalls("EventRecord", eventNodes("record"), "Event"),
  ...familyCalls("EventWait", eventNodes("await"), "Event"),
  hipGraphAddChildGraphNode: childCalls.hipGraphAddChildGraphNode,
  hipGraphChildGraphNodeGetGraph: childCalls.hipGraphChildGraphNodeGetGraph,
  hipGraphExecChildGraphNodeSetParams: define("ptr ptr ptr", (call, instance, handle, graph) => {
    const node = instanceNode(call, instance, nodeOf(call, handle, "graph"));
    const replacement = graphs(call).get(graph);
    expect(node.work.kind === "graph" && !node.work.graph.difference(replacement), "the graph has another shape");
    setWork(call, node, { kind: "graph", graph: replacement });
  }),
  hipGraphAddEmptyNode: define("&ptr ptr ptr size", (call, out, graph, list, count) =>
    out(addNode(call, graph, list, count, () => emptyNodes.make(call, 0))),
  ),
  hipGraphNodeGetType: define("ptr &int", (call, handle, out) =>
    out(NODE_TYPES[nodes(call).get(handle).type] + firstNodeType(call)),
  ),
  hipGraphNodeSetEnabled: define("ptr ptr uint", (call, instance, handle, enabled) => {
    switchable(call, instance, handle).enabled = enabled !== 0;
  }),
  hipGraphNodeGetEnabled: define("ptr ptr &uint", (call, instance, handle, out) =>
    out(Number(switchable(call, instance, handle).enabled)),
  ),
};
