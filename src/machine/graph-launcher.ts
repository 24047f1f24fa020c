import type { Call, Replay } from "./call.ts";
import { copyWork, type Graph, type GraphNode } from "./graph.ts";
import { MARKER, type Operation } from "./operation.ts";
import type { Context } from "./process.ts";
import type { Stream } from "./stream.ts";

type Branches = Map<Context, Stream[]>;

/**
 * An instantiated graph. Each chain of nodes runs on a stream of its own, so that nodes are ordered exactly as far as
 * the edges say, and the streams check sees a missing edge as it sees a missing wait.
 */
export class GraphLauncher {
  readonly graph: Graph;
  /** The end of the latest launch. Launches of one instance never overlap. */
  private end: Operation | undefined;
  private copies: Operation[] = [];
  private readonly branches: Branches = new Map();
  private readonly orders = new WeakMap<Graph, GraphNode[]>();

  constructor(
    template: Graph,
    /** As the program gave them. */
    readonly flags = 0,
  ) {
    template.sorted();
    this.graph = template.clone();
  }

  /** Returns the operations of the copies. */
  launch(call: Call, stream: Stream): Operation[] {
    this.copies = [];
    const start = stream.submit(call, MARKER, this.end && [this.end]);
    const unused = new Map([...this.branches].map(([context, branches]) => [context, branches.toReversed()]));
    const ends = this.submitNodes({ call, stream }, this.graph, [start], unused);
    this.end = stream.submit(call, MARKER, ends);
    return this.copies;
  }

  /** Takes the parameters of a graph that has no `difference` from this one. */
  update(template: Graph): void {
    const former = this.graph.clone();
    this.graph.releaseHeld();
    this.graph.holdAllOf(template);
    this.releaseAfterLaunches(former);
    const theirs = [...template.nodes];
    for (const [index, node] of [...this.graph.nodes].entries()) {
      const { work, call, context } = theirs[index];
      Object.assign(node, { work: copyWork(work), call, context });
    }
  }

  destroy(): void {
    for (const branch of [...this.branches.values()].flat()) branch.context.destroyStream(branch);
    this.releaseAfterLaunches(this.graph);
  }

  private releaseAfterLaunches(graph: Graph): void {
    if (this.end) this.end.whenDone(() => graph.releaseHeld());
    else graph.releaseHeld();
  }

  /** Returns the operations that nothing in the graph follows. */
  private submitNodes(replay: Replay, graph: Graph, start: Operation[], unused: Branches): Operation[] {
    const order = this.orders.get(graph) ?? graph.sorted();
    this.orders.set(graph, order);
    const results = new Map<GraphNode, Operation[]>();
    const leaves = new Set(order);
    for (const node of order) {
      const after =
        node.dependencies.size === 0 ? start : [...node.dependencies].flatMap((it) => results.get(it) ?? []);
      for (const dependency of node.dependencies) leaves.delete(dependency);
      results.set(node, this.submitNode(replay, node, after, unused));
    }
    return order.length === 0 ? start : [...leaves].flatMap((leaf) => results.get(leaf) ?? []);
  }

  private submitNode(replay: Replay, node: GraphNode, after: Operation[], unused: Branches): Operation[] {
    const { work, context } = node;
    if (work.kind === "graph") return this.submitNodes(replay, work.graph, after, unused);
    const continued = after.find((it) => it.stream.last === it && it.stream.context === context && it.stream.inGraph);
    const branch = continued?.stream ?? this.takeBranch(replay.call, context, unused);
    const replayed = { name: node.call.name, stack: node.call.stack, thread: replay.call.thread, replay };
    if (work.kind === "task") {
      const operation = branch.submit(replayed, node.enabled ? work.task : MARKER, after);
      if (operation.task.kind === "copy") this.copies.push(operation);
      return [operation];
    }
    const awaited = work.kind === "await" && work.event.marker ? [work.event.marker] : [];
    const marker = branch.submit(replayed, MARKER, [...after, ...awaited]);
    if (work.kind === "record") work.event.marker = marker;
    return [marker];
  }

  private takeBranch(call: Call, context: Context, unused: Branches): Stream {
    const spare = unused.get(context)?.pop();
    if (spare && !spare.destroyed) return spare;
    const branch = context.createStream("graph", call);
    const branches = this.branches.get(context);
    if (branches) branches.push(branch);
    else this.branches.set(context, [branch]);
    return branch;
  }
}
