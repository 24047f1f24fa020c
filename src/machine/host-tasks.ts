import type { Progress } from "../exec/launch.ts";
import type { Task } from "./operation.ts";

/** Holds its stream until the host has run a function. */
export function callbackTask(run: () => Promise<unknown>): Task {
  return {
    kind: "callback",
    describe: () => "host function",
    start(operation) {
      let progress: Progress = "waiting";
      const end = (): void => {
        progress = "done";
      };
      // The function may use whatever the stream has made so far.
      operation.stream.process.machine.events.emit("observed", [operation], operation.call);
      run().then(end, end);
      return { advance: () => progress, cancel: end };
    },
  };
}
