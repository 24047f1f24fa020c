// Executable graphs.
import type { Graph } from "../../machine/graph.ts";
import { GraphLauncher } from "../../machine/graph-launcher.ts";
import type { Transfer } from "../../machine/memory/transfer.ts";
import { Refusal } from "../../machine/refusal.ts";
import type { Stream } from "../../machine/stream.ts";
import { hipGraphInstantiateParams } from "../abi/types.generated.ts";
import { type Call, type CallTable, define, type Outcome } from "../call.ts";
import { expect } from "../handles.ts";
import { withoutCapture } from "../last-error.ts";
import { type Copy, isStaged } from "../memory/copy.ts";
import { streamOf } from "../streams.ts";
import { claimMemory, refuseMemoryNodes } from "./allocation-nodes.ts";
import { graphs, instances, nodes, parametersOf } from "./handles.ts";

const FLAGS = { none: 0, autoFree: 1, upload: 2, deviceLaunch: 4, useNodePriority: 8 };
/** hipGraphExecUpdateResult. */
const UPDATE_RESULTS = { none: 0, shape: 2, type: 3, "the kind of a copy": 5 };
const INSTANTIATION_FAILED = 1;

const instantiated = new WeakSet<Graph>();

function instantiate(call: Call, handle: number, flags: number): number {
  const graph = graphs(call).get(handle);
  if (instantiated.has(graph)) refuseMemoryNodes(graph.nodes, "be instantiated twice");
  const instance = new GraphLauncher(graph, flags);
  instantiated.add(graph);
  return instances(call).of(instance);
}

/** As with hipMemcpyAsync, the host waits for the copies that involve pageable memory. */
function launch(call: Call, instance: GraphLauncher, stream: Stream): Outcome {
  claimMemory(instance.graph, instance.flags === FLAGS.autoFree);
  const awaited = withoutCapture(call, stream, () => instance.launch(call, stream)).filter((operation) => {
    const task = operation.task as Transfer;
    return !(task.target && task.source) && !isStaged(call, task.parameters as Copy, task);
  });
  return awaited.length > 0 ? call.machine.scheduler.wait(call, awaited) : undefined;
}

/** For graphs of one shape. */
function changedCopy(instance: Graph, template: Graph) {
  const kinds = [...instance.allNodes()].map((node) => parametersOf<Copy>(node)?.kind);
  const node = [...template.allNodes()].find(
    (it, at) => it.type === "copy" && parametersOf<Copy>(it).kind !== kinds[at],
  );
  return node && { in: "the kind of a copy" as const, node };
}

export const instanceCalls: CallTable = {
  hipGraphInstantiate: define("&ptr ptr", (call, out, graph) => out(instantiate(call, graph, 0))),
  hipGraphInstantiateWithFlags: define("&ptr ptr size", (call, out, graph, flags) => {
    expect(
      [FLAGS.none, FLAGS.autoFree, FLAGS.useNodePriority].includes(flags),
      "this call takes one flag, and not that",
    );
    out(instantiate(call, graph, flags));
  }),
  hipGraphInstantiateWithParams: define("&ptr ptr ptr", (call, out, graph, address) => {
    expect(address !== 0, "the parameters are null");
    const { flags, uploadStream } = hipGraphInstantiateParams.read(call.memory, address);
    hipGraphInstantiateParams.write(call.memory, address, { flags, uploadStream, result_out: INSTANTIATION_FAILED });
    expect(Object.values(FLAGS).includes(Number(flags)), "the flag is unknown, or there are several");
    out(instantiate(call, graph, Number(flags)));
    hipGraphInstantiateParams.write(call.memory, address, { flags, uploadStream });
  }),
  hipGraphExecGetFlags: define("ptr &size", (call, handle, out) => out(instances(call).get(handle).flags)),
  hipGraphExecDestroy: define("ptr", (call, handle) => {
    const instance = instances(call).get(handle);
    instances(call).delete(instance);
    instance.destroy();
  }),
  hipGraphLaunch: define("ptr stream", (call, handle, stream) =>
    launch(call, instances(call).get(handle), streamOf(call, stream)),
  ),
  // A graph here is always ready to run.
  hipGraphUpload: define("ptr stream", (call, handle, stream) => {
    instances(call).get(handle);
    streamOf(call, stream);
  }),
  hipGraphExecUpdate: define("ptr ptr &ptr &int", (call, handle, graph, errorNode, result) => {
    const [instance, template] = [instances(call).get(handle), graphs(call).get(graph)];
    const difference = instance.graph.difference(template) ?? changedCopy(instance.graph, template);
    errorNode(difference?.node ? nodes(call).of(difference.node) : 0);
    result(UPDATE_RESULTS[difference?.in ?? "none"]);
    if (difference) throw new Refusal("GraphExecUpdateFailure", `the graphs differ in ${difference.in}`);
    instance.update(template);
  }),
};
