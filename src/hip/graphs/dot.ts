// Writes a graph in Graphviz's language.
import { writeFileSync } from "node:fs";
import type { Graph, GraphNode, NodeType } from "../../machine/graph.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import type { Allocation } from "../../machine/memory/allocation.ts";
import { deviceSide } from "../../machine/memory/queue.ts";
import type { Transfer } from "../../machine/memory/transfer.ts";
import type { Task } from "../../machine/operation.ts";
import { Refusal } from "../../machine/refusal.ts";
import { type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import type { Copy } from "../memory/copy.ts";
import type { Side } from "../memory/layouts.ts";
import { pathIn } from "../modules.ts";
import { graphs, parametersOf, taskOf } from "./handles.ts";

/** As the real runtime names them. */
const TYPE_NAMES: Record<NodeType, string> = {
  launch: "KERNEL",
  copy: "MEMCPY",
  fill: "MEMSET",
  callback: "HOST",
  graph: "GRAPH",
  marker: "EMPTY",
  await: "EVENT_WAIT",
  record: "EVENT_RECORD",
  allocate: "MEM_ALLOC",
  free: "MEM_FREE",
  wait: "BATCH_MEM_OP",
  signal: "BATCH_MEM_OP",
};

function directionOf(node: GraphNode): string {
  const [{ to, from }, { target, source }] = [parametersOf<Copy>(node), taskOf<Transfer>(node)];
  const letter = ({ inArray }: Side, memory?: Allocation): string => (inArray ? "A" : deviceSide(memory) ? "D" : "H");
  return ` (${letter(from, source)}to${letter(to, target)})`;
}

/** The real runtime leaves a kernel's name mangled, and programs search for it. */
const nameOf = (task: Task): string => (task instanceof LaunchTask ? task.kernel.metadata.name : task.describe());

function labelOf(node: GraphNode): string {
  const { type, work } = node;
  const detail = work.kind === "task" && type !== "marker" ? `\n${nameOf(work.task)}` : "";
  return TYPE_NAMES[type] + (type === "copy" ? directionOf(node) : "") + detail;
}

function statements(graph: Graph, prefix: string): string[] {
  const names = new Map([...graph.nodes].map((node, index) => [node, `${prefix}_${index}`]));
  const body = [...names].flatMap(([node, name]) => [
    `${name} [label=${JSON.stringify(labelOf(node))}];`,
    ...[...node.dependencies].map((dependency) => `${names.get(dependency)} -> ${name};`),
    ...(node.work.kind === "graph" ? statements(node.work.graph, name) : []),
  ]);
  return [`subgraph cluster_${prefix} {`, ...body, "}"];
}

export const dotCalls: CallTable = {
  hipGraphDebugDotPrint: define("ptr string", (call, handle, path) => {
    const text = ["digraph dot {", ...statements(graphs(call).get(handle), "node"), "}", ""].join("\n");
    expect(path !== undefined, "the path is null");
    try {
      writeFileSync(pathIn(call.process, path), text);
    } catch (error) {
      throw new Refusal("OperatingSystem", `cannot write ${path}: ${(error as NodeJS.ErrnoException).code}`);
    }
  }),
};
