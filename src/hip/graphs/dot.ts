// Writes a graph in Graphviz's language.
import { writeFileSync } from "node:fs";
import type { Graph, GraphNode } from "../../machine/graph.ts";
import { Refusal } from "../../machine/refusal.ts";
import { type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { pathIn } from "../modules.ts";
import { graphs } from "./handles.ts";

const LABELS = { record: "event record", await: "event wait", graph: "child graph" };

const labelOf = ({ work }: GraphNode): string => (work.kind === "task" ? work.task.describe() : LABELS[work.kind]);

function statements(graph: Graph, prefix: string): string[] {
  const names = new Map([...graph.nodes].map((node, index) => [node, `${prefix}_${index}`]));
  return [...names].flatMap(([node, name]) => [
    `${name} [label=${JSON.stringify(labelOf(node))}];`,
    ...[...node.dependencies].map((dependency) => `${names.get(dependency)} -> ${name};`),
    ...(node.work.kind === "graph" ? [`subgraph cluster_${name} {`, ...statements(node.work.graph, name), "}"] : []),
  ]);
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
