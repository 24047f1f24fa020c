// The nodes that allocate and free.
import type { Graph, GraphNode, NodeWork } from "../../machine/graph.ts";
import { type Allocation, keepCall } from "../../machine/memory/allocation.ts";
import { findFreeable } from "../../machine/memory/free.ts";
import type { GraphAccounts } from "../../machine/memory/graph-memory.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import { Refusal } from "../../machine/refusal.ts";
import { hipMemAllocNodeParams } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { contextAt } from "../devices.ts";
import { expect } from "../handles.ts";
import { ALLOCATION_PINNED, contextIn, LOCATION_DEVICE, readGrants, readRequired } from "../memory/layouts.ts";
import { readArray, type StructValue, writeArray } from "../struct.ts";
import { addNode, graphs, nodeOf, parametersOf } from "./handles.ts";

/** By hipGraphMemAttributeType. */
const COUNTERS = ["busyBytes", "mostBusy", "reservedBytes", "mostReserved"] as const;

const givenFor = new WeakMap<Allocation, StructValue<typeof hipMemAllocNodeParams>>();

export function refuseMemoryNodes(nodes: Iterable<GraphNode>, action: string): void {
  if (![...nodes].some((node) => node.isAboutMemory)) return;
  throw new Refusal("NotSupported", `a graph with a node that allocates or frees cannot ${action}`);
}

/** What a launch of the graph does to the accounts, which the real runtime keeps when work is queued. */
export function claimMemory(graph: Graph, freesFirst: boolean): void {
  if (![...graph.nodes].some((node) => node.isAboutMemory)) return;
  const changes = graph.sorted().flatMap((node) => {
    const memory = node.isAboutMemory && parametersOf<Allocation>(node).tenancy?.graphMemory;
    return memory ? [{ memory, claims: node.type === "allocate" }] : [];
  });
  const isHeld = changes.some(({ memory, claims }) => claims && memory.isClaimed);
  expect(freesFirst || !isHeld, "memory that an earlier launch of the graph allocated has not been freed");
  for (const { memory, claims } of changes) memory.setClaimed(claims);
}

function allocateWork(call: Call, graph: Graph, address: number): NodeWork {
  const given = readRequired(call, hipMemAllocNodeParams, address);
  const { poolProps: pool, accessDescs: grants, accessDescCount: grantCount, bytesize: bytes } = given;
  expect(
    bytes > 0 && pool.allocType === ALLOCATION_PINNED,
    "the size is 0, or the type is not hipMemAllocationTypePinned",
  );
  const context = contextIn(call, pool.location);
  const granted = grantCount > 0 ? readGrants(call, grants, grantCount) : [];
  const { allocation, task } = call.process.space.pools.allocateForGraph(call, graph, context, bytes);
  givenFor.set(allocation, given);
  for (const [{ device }, access] of granted) allocation.grants.set(device, access, keepCall(call));
  writeArray(call.memory, address + hipMemAllocNodeParams.offsetOf("dptr"), "ptr", [allocation.low]);
  return { kind: "task", task };
}

function freeWork(call: Call, address: number): NodeWork {
  expect(address !== 0, "the pointer is null");
  const allocation = findFreeable(call, address);
  expect(allocation.tenancy?.graphMemory, "this node can free only what a graph allocates");
  return { kind: "task", task: call.process.space.pools.freeTask(call, allocation) };
}

export const allocationMakers = [
  {
    type: "allocate" as const,
    make(call: Call, address: number, _node: unknown, graph?: Graph): NodeWork {
      expect(graph, "an allocation node cannot be changed");
      return allocateWork(call, graph, address);
    },
  },
  {
    type: "free" as const,
    make: (call: Call, address: number): NodeWork => freeWork(call, readArray(call.memory, address, "ptr", 1)[0]),
  },
];

const accountsOf = (call: Call, ordinal: number): GraphAccounts =>
  call.process.space.pools.graphAccountsOf(contextAt(call, ordinal));

const addFreeNode = define("&ptr ptr ptr size ptr", (call, out, graph, list, count, address) =>
  out(addNode(call, graph, list, count, () => freeWork(call, address))),
);

export const allocationNodeCalls: CallTable = {
  hipGraphAddMemAllocNode: define("&ptr ptr ptr size ptr", (call, out, graph, list, count, address) =>
    out(addNode(call, graph, list, count, () => allocateWork(call, graphs(call).get(graph), address))),
  ),
  hipGraphMemAllocNodeGetParams: define("ptr ptr", (call, handle, out) => {
    const allocation = parametersOf<Allocation>(nodeOf(call, handle, "allocate"));
    const poolProps = {
      allocType: ALLOCATION_PINNED,
      location: { type: LOCATION_DEVICE, id: allocation.context.ordinal },
    };
    hipMemAllocNodeParams.write(call.memory, out, {
      poolProps,
      bytesize: sizeOf(allocation),
      ...givenFor.get(allocation),
      dptr: allocation.low,
    });
  }),
  hipGraphAddMemFreeNode: addFreeNode,
  hipDrvGraphAddMemFreeNode: addFreeNode,
  hipGraphMemFreeNodeGetParams: define("ptr &ptr", (call, handle, out) =>
    out(parametersOf<Allocation>(nodeOf(call, handle, "free")).low),
  ),

  hipDeviceGetGraphMemAttribute: define("int uint &u64", (call, ordinal, attribute, out) => {
    const accounts = accountsOf(call, ordinal);
    expect(attribute < COUNTERS.length, `${attribute} is not a hipGraphMemAttributeType`);
    out(accounts[COUNTERS[attribute]]);
  }),
  hipDeviceSetGraphMemAttribute: define("int uint ptr", (call, ordinal, attribute, source) => {
    const accounts = accountsOf(call, ordinal);
    const counter = COUNTERS[attribute];
    expect(counter === "mostBusy" || counter === "mostReserved", `attribute ${attribute} cannot be set`);
    expect(readArray(call.memory, source, "size", 1)[0] === 0, "a high-water mark can only be reset to 0");
    accounts[counter] = 0;
  }),
  hipDeviceGraphMemTrim: define("int", (call, ordinal) => {
    const accounts = accountsOf(call, ordinal);
    accounts.reservedBytes = accounts.busyBytes;
  }),
};
