// Things of the program's that graphs keep alive.
import type { Counted } from "../../machine/graph.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect, Handles, perProcess } from "../handles.ts";
import { warnOfCall } from "../last-error.ts";
import { graphs } from "./handles.ts";

const NO_DESTRUCTOR_SYNC = 1;
const MOVE = 1;
const MOST_REFERENCES = 2 ** 31 - 1;

class UserObject implements Counted {
  constructor(
    private references: number,
    private readonly destroy: () => Promise<unknown>,
  ) {}

  /** Settles when the destructor, if it has been called, has returned. */
  destroyed: Promise<unknown> | undefined;

  retain(count: number): void {
    this.references += count;
  }

  release(count: number): void {
    if (count > this.references) return;
    this.references -= count;
    if (this.references === 0) this.destroyed = this.destroy().catch(() => {});
  }
}

const objects = perProcess(() => new Handles<UserObject>("user object", "InvalidValue"));

/** The real runtime ignores a call for an object that has been destroyed. */
function objectAt(call: Call, handle: number): UserObject | undefined {
  if (handle === 0 || objects(call).has(handle)) return objects(call).get(handle);
  warnOfCall(call, `${call.name} was given a user object that has been destroyed`);
  return undefined;
}

function checked(count: number): number {
  expect(count > 0 && count <= MOST_REFERENCES, `${count} is not a number of references`);
  return count;
}

export const userObjectCalls: CallTable = {
  hipUserObjectCreate: define("&ptr ptr ptr uint uint", (call, out, pointer, destructor, count, flags) => {
    expect(destructor !== 0 && flags === NO_DESTRUCTOR_SYNC, "the destructor is null, or the flags are wrong");
    const object: UserObject = new UserObject(checked(count), () => {
      objects(call).delete(object);
      return call.program.callBack(destructor, [pointer]);
    });
    out(objects(call).of(object));
  }),
  hipUserObjectRetain: define("ptr uint", (call, handle, count) => objectAt(call, handle)?.retain(checked(count))),
  hipUserObjectRelease: define("ptr uint", async (call, handle, count) => {
    const object = objectAt(call, handle);
    object?.release(checked(count));
    await object?.destroyed;
  }),
  hipGraphRetainUserObject: define("ptr ptr uint uint", (call, graph, handle, count, flags) => {
    const [{ held }, object] = [graphs(call).get(graph), objectAt(call, handle)];
    expect(flags <= MOVE, "a flag is unknown");
    if (!object) return;
    held.set(object, (held.get(object) ?? 0) + checked(count));
    if (flags !== MOVE) object.retain(count);
  }),
  hipGraphReleaseUserObject: define("ptr ptr uint", async (call, graph, handle, count) => {
    const [{ held }, object] = [graphs(call).get(graph), objectAt(call, handle)];
    if (!object) return;
    const had = held.get(object) ?? 0;
    const released = Math.min(had, checked(count));
    if (released === 0) return;
    if (released === had) held.delete(object);
    else held.set(object, had - released);
    object.release(released);
    await object.destroyed;
  }),
};
