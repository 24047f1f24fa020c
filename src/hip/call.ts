// The format of the table of calls. An area file exports a `CallTable`, and table.ts lists the areas:
//
//   export const memoryCalls: CallTable = {
//     hipMalloc: define("&ptr size", (call, out, bytes) => out(allocate(call, bytes))),
//     hipStreamSynchronize: define("stream", async (call, stream) => await whenIdle(call, stream)),
//   };
//
// The calling thread waits until the handler has returned, or its promise has settled.
// `name_spt` needs no entry: it is `name`, with a null "stream" argument changed to hipStreamPerThread.
// An export with no entry answers with an `unsupported` finding.
import type { NumaPreference } from "../checks/numa/check.ts";
import type { Dim3 } from "../exec/launch.ts";
import { callSite, type Call as MachineCall } from "../machine/call.ts";
import type { Machine } from "../machine/machine.ts";
import type { Process } from "../machine/process.ts";
import type { Program, ProgramMemory } from "./program.ts";
import type { Release } from "./releases.ts";

export const STREAM_PER_THREAD = 2;

/** Stores a value through a pointer argument. */
export type Out<T = number> = (value: T) => void;

interface PlainArguments {
  int: number;
  uint: number;
  u8: number;
  u16: number;
  bool: boolean;
  /** Exact below 2^53. */
  size: number;
  ptr: number;
  stream: number;
  u64: bigint;
  /** Undefined for a null pointer. */
  string: string | undefined;
  dim3: Dim3;
}

export type OutType = "int" | "uint" | "size" | "ptr" | "u64" | "float";

/**
 * - `&int`: an output. A null pointer fails the call with hipErrorInvalidValue before the handler runs.
 * - `&int?`: an output that may be null.
 * - `bytes64`: a struct of integers and pointers of that size, passed by value.
 */
type Argument<Word> = Word extends keyof PlainArguments
  ? PlainArguments[Word]
  : Word extends `&${OutType}${"" | "?"}`
    ? Out<number | bigint>
    : Word extends `bytes${number}`
      ? Uint8Array
      : never;

type Arguments<Signature> = Signature extends ""
  ? []
  : Signature extends `${infer First} ${infer Rest}`
    ? [Argument<First>, ...Arguments<Rest>]
    : [Argument<Signature>];

/** Nothing means hipSuccess; a number is the status, or the value of a call that returns something else. */
// biome-ignore lint/suspicious/noConfusingVoidType: most handlers end in a call that returns nothing
export type Outcome = void | number | Promise<void | number>;

/** Where a kernel's explicit arguments lie in its argument segment, in the order of `void** args`. */
export type ArgumentLayout = readonly { readonly offset: number; readonly size: number }[];

/** Its `name` is the export that was called, less any `_spt`. */
export interface Call extends MachineCall {
  /** It came through an `_spt` export, so an implied null stream is the thread's own too. */
  readonly perThread: boolean;
  readonly machine: Machine;
  readonly process: Process;
  readonly program: Program;
  readonly memory: ProgramMemory;
  /** From `--rocm`, or else the one that the process would get. */
  readonly release: Release;

  /** Calls a C function of up to three integer arguments on the calling thread. */
  callBack(functionAddress: number, args: number[]): Promise<number>;
  /**
   * Opens a descriptor in the program that stands for `meaning` in every process that it is passed to.
   * `onClosed` runs when its last copy is closed.
   */
  giveDescriptor(meaning: object, onClosed: () => void): Promise<number>;

  /** The NUMA node that the calling thread prefers, if it has set one. */
  numaPreference(): Promise<NumaPreference | undefined>;
  /** Where the program finds the export of this number, or 0 if its soname lacks it. */
  exportAddress(number: number): Promise<number>;

  /** The explicit arguments behind a `void** args`, laid out for the kernel. */
  kernelArguments(args: number, layout: ArgumentLayout): Uint8Array;
  /**
   * For a hipLaunchKernel or hipModuleLaunchKernel that has succeeded, after `kernelArguments`. Until
   * `Program.revokeQueuing`, the process's launches of the kernel with the same block, shared memory and stream, and
   * any valid grid, return hipSuccess without waiting. The handler still runs for each, in order.
   */
  allowQueuing(): void;
}

export interface CallDefinition {
  /** One word an argument, with spaces between. */
  readonly signature: string;
  /** It returns something other than a hipError_t, and leaves the last error alone. */
  readonly returnsValue: boolean;
  readonly handler: (call: Call, ...args: never[]) => Outcome;
}

export type CallTable = Record<string, CallDefinition>;

type Handler<Signature> = (call: Call, ...args: Arguments<Signature>) => Outcome;

export function define<const Signature extends string>(signature: Signature, handler: Handler<Signature>) {
  return { signature, returnsValue: false, handler } as unknown as CallDefinition;
}

export function defineValue<const Signature extends string>(signature: Signature, handler: Handler<Signature>) {
  return { signature, returnsValue: true, handler } as unknown as CallDefinition;
}

/** An `unsupported` finding at the call. Throwing `UnsupportedCall` does this, and fails the call too. */
export function reportGap(call: Call, message: string): void {
  call.machine.findings.add({
    kind: "unsupported",
    place: `${call.stack.id} ${call.name}`,
    process: call.process,
    describe: () => ({ message, sites: [callSite(call, "call")] }),
  });
}
