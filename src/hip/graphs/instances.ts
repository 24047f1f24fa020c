// Executable graphs.
import { GraphLauncher } from "../../machine/graph-launcher.ts";
import { Refusal } from "../../machine/refusal.ts";
import { hipGraphInstantiateParams } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { streamOf } from "../streams.ts";
import { graphs, instances, nodes } from "./handles.ts";

const AUTO_FREE = 1;
const UPLOAD = 2;
const USE_NODE_PRIORITY = 8;
/** hipGraphExecUpdateResult. */
const UPDATE_RESULTS = { none: 0, shape: 2, type: 3 };

function instantiate(call: Call, handle: number, flags: number): number {
  expect(flags < 16 && (flags & ~(AUTO_FREE | UPLOAD | USE_NODE_PRIORITY)) === 0, "a flag is unknown");
  return instances(call).of(new GraphLauncher(graphs(call).get(handle), flags));
}

export const instanceCalls: CallTable = {
  hipGraphInstantiate: define("&ptr ptr", (call, out, graph) => out(instantiate(call, graph, 0))),
  hipGraphInstantiateWithFlags: define("&ptr ptr size", (call, out, graph, flags) => {
    expect(!(flags & UPLOAD), "uploading needs hipGraphInstantiateWithParams");
    out(instantiate(call, graph, flags));
  }),
  hipGraphInstantiateWithParams: define("&ptr ptr ptr", (call, out, graph, address) => {
    expect(address !== 0, "the parameters are null");
    const { flags, uploadStream } = hipGraphInstantiateParams.read(call.memory, address);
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
    instances(call).get(handle).launch(call, streamOf(call, stream)),
  ),
  // A graph here is always ready to run.
  hipGraphUpload: define("ptr stream", (call, handle, stream) => {
    instances(call).get(handle);
    streamOf(call, stream);
  }),
  hipGraphExecUpdate: define("ptr ptr &ptr &int", (call, handle, graph, errorNode, result) => {
    const [instance, template] = [instances(call).get(handle), graphs(call).get(graph)];
    const difference = instance.graph.difference(template);
    errorNode(difference?.node ? nodes(call).of(difference.node) : 0);
    result(UPDATE_RESULTS[difference?.in ?? "none"]);
    if (difference) throw new Refusal("GraphExecUpdateFailure", `the graphs differ in ${difference.in}`);
    instance.update(template);
  }),
};
