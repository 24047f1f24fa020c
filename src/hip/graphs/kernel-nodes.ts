import type { GraphNode } from "../../machine/graph.ts";
import type { LaunchTask } from "../../machine/launch-task.ts";
import type { Allocation } from "../../machine/memory/allocation.ts";
import { hipKernelNodeParams, hipLaunchAttributeID } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { type LaunchParameters, launchTask } from "../launches.ts";
import { kernelOrFunctionOf } from "../modules.ts";
import { readArray, writeArray } from "../struct.ts";
import { familyCalls, type NodeFamily, nodeOf, parametersOf, taskOf } from "./handles.ts";

const { hipLaunchAttributeAccessPolicyWindow, hipLaunchAttributeCooperative, hipLaunchAttributePriority } =
  hipLaunchAttributeID;
/** The access policy window and the priority are kept and have no effect. Sizes are in 32-bit words. */
const ATTRIBUTE_WORDS = new Map<number, number>([
  [hipLaunchAttributeAccessPolicyWindow, 8],
  [hipLaunchAttributeCooperative, 1],
  [hipLaunchAttributePriority, 1],
]);

const PERSISTING = 2;

const attributes = new WeakMap<GraphNode, Map<number, number[]>>();
const shownArguments = new WeakMap<GraphNode, Allocation>();

const launchOf = taskOf<LaunchTask>;

/** The array that the program gave is long gone, so it gets one that points at a copy which the node owns. */
function showArguments(call: Call, node: GraphNode): number {
  const { kernel, argumentBytes } = launchOf(node);
  const tableBytes = 16 * Math.ceil((kernel.explicitArguments.length + 1) / 2);
  forgetArguments(call, node);
  const size = tableBytes + argumentBytes.length;
  const request = { kind: "pinned", context: node.context, bytes: size, name: "of a node's arguments" } as const;
  const copy = call.process.space.allocate(call, request);
  shownArguments.set(node, copy);
  const bytes = call.machine.arena.bytes(copy.block.offset, request.bytes);
  bytes.set(argumentBytes, tableBytes);
  const table = new BigUint64Array(bytes.buffer, bytes.byteOffset, kernel.explicitArguments.length);
  table.set(kernel.explicitArguments.map(({ offset }) => BigInt(copy.low + tableBytes + offset)));
  return copy.low;
}

export function forgetArguments(call: Call, node: GraphNode): void {
  const copy = shownArguments.get(node);
  if (copy && !copy.ended) call.process.space.release(copy, call);
}

const shownFor = new WeakMap<LaunchTask, number>();

export const kernelNodes: NodeFamily = {
  type: "launch",
  make(call, address, node) {
    const parameters = hipKernelNodeParams.read(call.memory, address);
    const task = launchTask(call, kernelOrFunctionOf(call, parameters.func), parameters);
    if (node && launchOf(node).gridInfo) task.makeCooperative();
    return { kind: "task", task };
  },
  describe(call, node, out) {
    const task = launchOf(node);
    if (shownFor.get(task) !== (shownArguments.get(node)?.low ?? 0)) shownFor.set(task, showArguments(call, node));
    const parameters = parametersOf<LaunchParameters>(node);
    hipKernelNodeParams.write(call.memory, out, { ...parameters, kernelParams: shownFor.get(task), extra: 0 });
  },
};

function attributeWords(attribute: number, value: number): number {
  const words = ATTRIBUTE_WORDS.get(attribute);
  expect(words && value !== 0, "the attribute is unknown, or its value is null");
  return words;
}

function checkWindow([, , , ratioBits, missed, , ...size]: number[]): void {
  const [ratio] = new Float32Array(Uint32Array.of(ratioBits).buffer);
  expect(ratio >= 0 && ratio <= 1 && missed !== PERSISTING, "the hit ratio is not from 0 to 1, or misses persist");
  expect(!size.some(Boolean), "the largest access policy window of an AMD GPU has 0 bytes");
}

function setAttribute(node: GraphNode, attribute: number, words: number[]): void {
  if (attribute === hipLaunchAttributeAccessPolicyWindow) checkWindow(words);
  if (attribute === hipLaunchAttributeCooperative && words[0] !== 0) launchOf(node).makeCooperative();
  attributes.set(node, (attributes.get(node) ?? new Map()).set(attribute, words));
}

export const kernelNodeCalls: CallTable = {
  ...familyCalls("Kernel", kernelNodes),
  hipGraphKernelNodeSetAttribute: define("ptr int ptr", (call, handle, attribute, value) => {
    const words = readArray(call.memory, value, "uint", attributeWords(attribute, value));
    setAttribute(nodeOf(call, handle, "launch"), attribute, words);
  }),
  hipGraphKernelNodeGetAttribute: define("ptr int ptr", (call, handle, attribute, value) => {
    const unset = new Array(attributeWords(attribute, value)).fill(0);
    writeArray(call.memory, value, "uint", attributes.get(nodeOf(call, handle, "launch"))?.get(attribute) ?? unset);
  }),
  hipGraphKernelNodeCopyAttributes: define("ptr ptr", (call, from, to) => {
    const [source, target] = [nodeOf(call, from, "launch"), nodeOf(call, to, "launch")];
    for (const [attribute, words] of attributes.get(source) ?? []) setAttribute(target, attribute, words);
  }),
};
