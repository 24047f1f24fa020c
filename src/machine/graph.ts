import type { Call } from "./call.ts";
import type { Operation, Task, TaskKind } from "./operation.ts";
import type { Context } from "./owners.ts";
import { Refusal } from "./refusal.ts";

/** The part of an event that a graph uses. */
export interface GraphEvent {
  marker: Operation | undefined;
}

export type NodeWork =
  | { kind: "task"; task: Task }
  | { kind: "record" | "await"; event: GraphEvent }
  /** With `batch`, its parameters, the graph is the writes and waits of one node. */
  | { kind: "graph"; graph: Graph; batch?: object };

export type NodeType = TaskKind | Exclude<NodeWork["kind"], "task">;

export class GraphNode {
  /** Change them with `follow` and `leave`. */
  readonly dependencies = new Set<GraphNode>();
  readonly dependents = new Set<GraphNode>();
  enabled = true;

  constructor(
    readonly graph: Graph,
    public work: NodeWork,
    /** The call that made it, or last set it, and that call's device. */
    public call: Call,
    public context: Context,
    /** The node that this is a copy of. */
    readonly original?: GraphNode,
  ) {}

  get type(): NodeType {
    if (this.work.kind === "graph" && this.work.batch) return "wait";
    return this.work.kind === "task" ? this.work.task.kind : this.work.kind;
  }

  get isAboutMemory(): boolean {
    return this.type === "allocate" || this.type === "free";
  }

  follow(other: GraphNode): void {
    this.dependencies.add(other);
    other.dependents.add(this);
  }

  leave(other: GraphNode): void {
    this.dependencies.delete(other);
    other.dependents.delete(this);
  }
}

/** Keeps something of the host's alive for as long as a graph, or a copy of it, may use it. */
export interface Counted {
  retain(count: number): void;
  release(count: number): void;
}

export class Graph {
  /** In the order added. */
  readonly nodes = new Set<GraphNode>();
  /** By the nodes of the graph that this one was cloned from. */
  private readonly copies = new Map<GraphNode, GraphNode>();
  readonly held = new Map<Counted, number>();

  add(work: NodeWork, call: Call, context: Context, dependencies: Iterable<GraphNode>): GraphNode {
    const node = new GraphNode(this, work, call, context);
    for (const dependency of dependencies) node.follow(dependency);
    this.nodes.add(node);
    return node;
  }

  remove(node: GraphNode): void {
    this.nodes.delete(node);
    if (node.original) this.copies.delete(node.original);
    for (const other of node.dependents) other.leave(node);
    for (const other of node.dependencies) node.leave(other);
    if (node.work.kind === "graph") node.work.graph.releaseHeld();
  }

  clone(): Graph {
    const copy = new Graph();
    const { copies } = copy;
    for (const node of this.nodes) {
      const twin = new GraphNode(copy, copyWork(node.work), node.call, node.context, node);
      copies.set(node, twin);
      copy.nodes.add(twin);
    }
    for (const [node, twin] of copies) {
      for (const dependency of node.dependencies) twin.follow(copies.get(dependency) as GraphNode);
    }
    copy.holdAllOf(this);
    return copy;
  }

  holdAllOf(other: Graph): void {
    for (const [object, count] of other.held) {
      object.retain(count);
      this.held.set(object, (this.held.get(object) ?? 0) + count);
    }
  }

  /** With those of its child graphs. */
  *allNodes(): Generator<GraphNode> {
    for (const node of this.nodes) {
      yield node;
      if (node.work.kind === "graph") yield* node.work.graph.allNodes();
    }
  }

  /** This graph's copy of a node of the graph that it was cloned from. */
  copyOf(original: GraphNode): GraphNode | undefined {
    return this.copies.get(original);
  }

  /** The first way in which another graph is not this one with other parameters. Nodes pair up in the order added. */
  difference(other: Graph): { in: "shape" | "type"; node?: GraphNode } | undefined {
    if (other.nodes.size !== this.nodes.size) return { in: "shape" };
    const theirs = [...other.nodes];
    const twins = new Map([...this.nodes].map((node, index) => [node, theirs[index]]));
    for (const [{ type, work, dependencies }, node] of twins) {
      if (type !== node.type) return { in: "type", node };
      const kept = [...dependencies].filter((dependency) => node.dependencies.has(twins.get(dependency) as GraphNode));
      if (kept.length !== Math.max(dependencies.size, node.dependencies.size)) return { in: "shape", node };
      const inner = work.kind === "graph" && node.work.kind === "graph" && work.graph.difference(node.work.graph);
      if (inner) return { in: inner.in, node };
    }
    return undefined;
  }

  releaseHeld(): void {
    for (const [object, count] of this.held) object.release(count);
    this.held.clear();
    for (const { work } of this.nodes) if (work.kind === "graph") work.graph.releaseHeld();
  }

  /** Each node after all that it depends on. */
  sorted(): GraphNode[] {
    const missing = new Map([...this.nodes].map((node) => [node, node.dependencies.size]));
    const order = [...this.nodes].filter((node) => node.dependencies.size === 0);
    for (const node of order) {
      for (const dependent of node.dependents) {
        const left = (missing.get(dependent) ?? 0) - 1;
        missing.set(dependent, left);
        if (left === 0) order.push(dependent);
      }
    }
    if (order.length < this.nodes.size) throw new Refusal("InvalidValue", "the graph has a cycle");
    return order;
  }
}

export function copyWork(work: NodeWork): NodeWork {
  return work.kind === "graph" ? { ...work, graph: work.graph.clone() } : work;
}
