// Making graphs, and reading and changing their edges.
import { Graph, type GraphNode } from "../../machine/graph.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { readArray, writeArray } from "../struct.ts";
import { refuseMemoryNodes } from "./allocation-nodes.ts";
import { graphs, nodes, readNodes } from "./handles.ts";
import { forgetArguments } from "./kernel-nodes.ts";

/** Fills arrays side by side, as far as `*countAddress` says that they have room. Null arrays ask for the count. */
function listNodes(call: Call, countAddress: number, arrays: number[], columns: GraphNode[][]): void {
  expect(countAddress !== 0, "the address of the count is null");
  let count = columns[0].length;
  if (arrays.some(Boolean)) {
    expect(arrays.every(Boolean), "only one of the arrays is null");
    const [room] = readArray(call.memory, countAddress, "size", 1);
    count = Math.min(count, room);
    for (const [at, address] of arrays.entries()) {
      const handles = columns[at].slice(0, count).map((node) => nodes(call).of(node));
      writeArray(call.memory, address, "ptr", handles);
      if (room > count) call.memory.write(address + 8 * count, new Uint8Array(8 * (room - count)));
    }
  }
  writeArray(call.memory, countAddress, "size", [count]);
}

const lister = (list: (call: Call, handle: number) => Iterable<GraphNode>) =>
  define("ptr ptr ptr", (call, handle, array, count) => listNodes(call, count, [array], [[...list(call, handle)]]));

const edgeChanger = (adds: boolean) =>
  define("ptr ptr ptr size", (call, handle, fromList, toList, count) => {
    const graph = graphs(call).get(handle);
    const [from, to] = [fromList, toList].map((list) => readNodes(call, graph, list, count));
    for (const [at, node] of to.entries()) {
      expect(from[at] !== to[at], "a node cannot depend on itself");
      expect(node.dependencies.has(from[at]) !== adds, adds ? "the edge exists already" : "there is no such edge");
      if (adds) node.follow(from[at]);
      else node.leave(from[at]);
    }
  });

function forgetNode(call: Call, node: GraphNode): void {
  nodes(call).delete(node);
  forgetArguments(call, node);
  if (node.work.kind === "graph") forgetGraph(call, node.work.graph);
}

export function forgetGraph(call: Call, graph: Graph): void {
  graphs(call).delete(graph);
  for (const node of graph.nodes) forgetNode(call, node);
}

export const structureCalls: CallTable = {
  hipGraphCreate: define("&ptr uint", (call, out, flags) => {
    expect(flags === 0, "the flags must be 0");
    out(graphs(call).of(new Graph()));
  }),
  hipGraphClone: define("&ptr ptr", (call, out, handle) => {
    const graph = graphs(call).get(handle);
    refuseMemoryNodes(graph.nodes, "be cloned");
    out(graphs(call).of(graph.clone()));
  }),
  hipGraphDestroy: define("ptr", (call, handle) => {
    const graph = graphs(call).get(handle, "IllegalState");
    forgetGraph(call, graph);
    graph.releaseHeld();
  }),
  hipGraphDestroyNode: define("ptr", (call, handle) => {
    const node = nodes(call).get(handle);
    refuseMemoryNodes([node], "lose that node");
    forgetNode(call, node);
    node.graph.remove(node);
  }),
  hipGraphNodeFindInClone: define("&ptr ptr ptr", (call, out, original, clone) => {
    const node = graphs(call).get(clone).copyOf(nodes(call).get(original));
    expect(node, "the graph has no copy of this node");
    out(nodes(call).of(node));
  }),

  hipGraphAddDependencies: edgeChanger(true),
  hipGraphRemoveDependencies: edgeChanger(false),
  hipGraphGetNodes: lister((call, graph) => graphs(call).get(graph).nodes),
  hipGraphGetRootNodes: lister((call, graph) =>
    [...graphs(call).get(graph).nodes].filter(({ dependencies }) => dependencies.size === 0),
  ),
  hipGraphNodeGetDependencies: lister((call, node) => nodes(call).get(node).dependencies),
  hipGraphNodeGetDependentNodes: lister((call, node) => nodes(call).get(node).dependents),
  hipGraphGetEdges: define("ptr ptr ptr ptr", (call, graph, from, to, count) => {
    const all = [...graphs(call).get(graph).nodes];
    const sources = all.flatMap(({ dependencies }) => [...dependencies]);
    const targets = all.flatMap((node) => [...node.dependencies].map(() => node));
    listNodes(call, count, [from, to], [sources, targets]);
  }),
};
