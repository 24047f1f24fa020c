// What all graph calls share: the handles, the types of node, and the calls that each type of node has.
import { copyWork, type Graph, type GraphNode, type NodeType, type NodeWork } from "../../machine/graph.ts";
import type { GraphLauncher } from "../../machine/graph-launcher.ts";
import type { Task } from "../../machine/operation.ts";
import { hipGraphNodeType } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect, Handles, perProcess } from "../handles.ts";
import { readArray } from "../struct.ts";

export const graphs = perProcess(() => new Handles<Graph>("graph", "InvalidValue"));
export const nodes = perProcess(() => new Handles<GraphNode>("graph node", "InvalidValue"));
export const instances = perProcess(() => new Handles<GraphLauncher>("executable graph", "InvalidValue"));

export const NODE_TYPES: Record<NodeType, number> = {
  launch: hipGraphNodeType.hipGraphNodeTypeKernel,
  copy: hipGraphNodeType.hipGraphNodeTypeMemcpy,
  fill: hipGraphNodeType.hipGraphNodeTypeMemset,
  callback: hipGraphNodeType.hipGraphNodeTypeHost,
  graph: hipGraphNodeType.hipGraphNodeTypeGraph,
  marker: hipGraphNodeType.hipGraphNodeTypeEmpty,
  await: hipGraphNodeType.hipGraphNodeTypeWaitEvent,
  record: hipGraphNodeType.hipGraphNodeTypeEventRecord,
  allocate: hipGraphNodeType.hipGraphNodeTypeMemAlloc,
  free: hipGraphNodeType.hipGraphNodeTypeMemFree,
  wait: hipGraphNodeType.hipGraphNodeTypeBatchMemOp,
  signal: hipGraphNodeType.hipGraphNodeTypeBatchMemOp,
};

export function nodeOf(call: Call, handle: number, type: NodeType): GraphNode {
  const node = nodes(call).get(handle);
  expect(node.type === type, "the node is of another type");
  return node;
}

type Working = Pick<GraphNode, "work">;

/** `Task.parameters` of a node that runs a task. */
export const parametersOf = <T>({ work }: Working): T => (work.kind === "task" ? work.task.parameters : {}) as T;

export const taskOf = <T extends Task>({ work }: Working): T => (work as { task: Task }).task as T;

/** Reads an array of the graph's own nodes. */
export function readNodes(call: Call, graph: Graph, list: number, count: number): GraphNode[] {
  if (count === 0) return [];
  expect(list !== 0 && count <= graph.nodes.size ** 2, "the list of nodes is null or too long");
  const listed = readArray(call.memory, list, "ptr", count).map((handle) => nodes(call).get(handle));
  expect(
    listed.every((node) => node.graph === graph),
    "a node belongs to another graph",
  );
  return listed;
}

/** Returns the new node's handle. `makeWork` runs once the other arguments have been checked. */
export function addNode(call: Call, handle: number, list: number, count: number, makeWork: () => NodeWork): number {
  const graph = graphs(call).get(handle);
  const dependencies = readNodes(call, graph, list, count);
  expect(new Set(dependencies).size === count, "a dependency is listed twice");
  return nodes(call).of(graph.add(copyWork(makeWork()), call, call.thread.context, dependencies));
}

export function setWork(call: Call, node: GraphNode, work: NodeWork): void {
  node.work = copyWork(work);
  node.call = call;
  // A kernel goes with the GPU that was current when it was set.
  if (node.type === "launch") node.context = call.thread.context;
}

/** An executable graph's copy of a node. */
export function instanceNode(call: Call, instance: number, original: GraphNode): GraphNode {
  const node = instances(call).get(instance).graph.copyOf(original);
  expect(node, "the node was not in the graph when that was instantiated");
  return node;
}

/** A type of node whose parameters are one pointer or handle. */
export interface NodeFamily {
  type: NodeType;
  /** Reads them, and makes the node's work. `node` is given when one is being changed, and `graph` by hipGraphAddNode. */
  make(call: Call, parameters: number, node?: GraphNode, graph?: Graph): NodeWork;
  /** Gives them back. */
  describe(call: Call, node: GraphNode, out: number): void;
  /** Refuses what an executable graph's node cannot become. */
  checkUpdate?(node: GraphNode, work: NodeWork): void;
}

/** For "Kernel": hipGraphAddKernelNode, hipGraphKernelNodeGetParams, and the two calls that set them. */
export function familyCalls(
  name: string,
  { type, make, describe, checkUpdate }: NodeFamily,
  noun = "Params",
): CallTable {
  const checked = (call: Call, parameters: number, node?: GraphNode): NodeWork => {
    expect(parameters !== 0, "the node's parameters are null");
    return make(call, parameters, node);
  };
  return {
    [`hipGraphAdd${name}Node`]: define("&ptr ptr ptr size ptr", (call, out, graph, list, count, parameters) =>
      out(addNode(call, graph, list, count, () => checked(call, parameters))),
    ),
    [`hipGraph${name}NodeGet${noun}`]: define("ptr ptr", (call, handle, out) => {
      expect(out !== 0, "there is nowhere to put the parameters");
      describe(call, nodeOf(call, handle, type), out);
    }),
    [`hipGraph${name}NodeSet${noun}`]: define("ptr ptr", (call, handle, parameters) => {
      const node = nodeOf(call, handle, type);
      setWork(call, node, checked(call, parameters, node));
    }),
    [`hipGraphExec${name}NodeSet${noun}`]: define("ptr ptr ptr", (call, instance, handle, parameters) => {
      const node = instanceNode(call, instance, nodeOf(call, handle, type));
      const work = checked(call, parameters, node);
      checkUpdate?.(node, work);
      setWork(call, node, work);
    }),
  };
}
