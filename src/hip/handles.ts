import { hex } from "../base/text.ts";
import type { Process } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import type { Call } from "./call.ts";
import type { StatusName } from "./status.ts";

/** Gives each process its own value, made at its first use. */
export function perProcess<T, Asker extends { process: Process } = Call>(
  create: (call: Asker) => T,
): (call: Asker) => T {
  const values = new WeakMap<Process, T>();
  return (call) => {
    let value = values.get(call.process);
    if (value === undefined) {
      value = create(call);
      values.set(call.process, value);
    }
    return value;
  };
}

/** Handles look like pointers, to a part of the address space that programs do not use. */
const FIRST_HANDLE = 0x5100_0000_0000;
const HANDLE_STEP = 64;
let handlesMade = 0;

/** The opaque handles of one type. None is ever reused, so a stale one is always refused. */
export class Handles<T extends object> {
  private readonly objects = new Map<number, T>();
  private readonly handles = new WeakMap<T, number>();

  constructor(
    private readonly noun: string,
    private readonly whenNull: StatusName,
    private readonly whenUnknown: StatusName = whenNull,
  ) {}

  /** Makes a handle the first time. */
  of(object: T): number {
    let handle = this.handles.get(object);
    if (handle === undefined) {
      handle = FIRST_HANDLE + HANDLE_STEP * handlesMade++;
      this.handles.set(object, handle);
      this.objects.set(handle, object);
    }
    return handle;
  }

  has(handle: number): boolean {
    return this.objects.has(handle);
  }

  get(handle: number, whenUnknown = this.whenUnknown): T {
    const object = this.objects.get(handle);
    if (object) return object;
    if (handle === 0) throw new Refusal(this.whenNull, `the ${this.noun} is null`);
    throw new Refusal(whenUnknown, `the ${this.noun} ${hex(handle)} was destroyed, or never made`);
  }

  delete(object: T): void {
    this.objects.delete(this.handles.get(object) ?? 0);
    this.handles.delete(object);
  }

  values(): IterableIterator<T> {
    return this.objects.values();
  }
}

/** Fails the call with hipErrorInvalidValue unless the condition holds. */
export function expect(condition: unknown, complaint: string): asserts condition {
  if (!condition) throw new Refusal("InvalidValue", complaint);
}
