// The kernels in which the compiler gathers the constructors and destructors of a module's variables.
import type { Call } from "./call.ts";
import { LaunchTask } from "./launch-task.ts";
import type { LoadedCode } from "./module.ts";
import type { Operation } from "./operation.ts";
import type { Machine } from "./owners.ts";

function launchIfPresent(code: LoadedCode, name: string, call: Call, after: Operation[]): Operation | undefined {
  const kernel = code.kernel(name);
  if (!kernel) return undefined;
  const stream = code.context.createStream("non-blocking", call);
  const operation = stream.submit(call, new LaunchTask(kernel, [1, 1, 1], [1, 1, 1], 0, new Uint8Array()), after);
  code.context.destroyStream(stream);
  return operation;
}

export function runConstructors({ events }: Machine, constructions: Operation[]): void {
  events.on("codeLoaded", (code, call) => {
    const construction = launchIfPresent(code, "amdgcn.device.init", call, []);
    if (construction) constructions.push(construction);
  });
  events.on("codeUnloading", (code, call) => {
    launchIfPresent(code, "amdgcn.device.fini", call, code.context.outstanding());
  });
}
