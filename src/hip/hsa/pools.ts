// HSA's view of memory: each agent's pools, the links to them, and who owns what HIP has allocated.
import { totalmem } from "node:os";
import { hex } from "../../base/text.ts";
import { PAGE_BYTES } from "../../exec/arena.ts";
import { type Allocation, isHostMemory } from "../../machine/memory/allocation.ts";
import { linkToHost, linkToPeers } from "../../machine/topology.ts";
import { type Call, type CallTable, defineValue } from "../call.ts";
import { array, readArray, struct, writeArray } from "../struct.ts";
import { HSA_LINK_TYPES } from "../topology.ts";
import { type Agent, agentOf, agents } from "./agents.ts";
import { type Attributes, answer, flags, iterate, u32, u64 } from "./attributes.ts";
import { expectArgument, HsaFailure } from "./status.ts";

const KERNEL_ARGUMENTS = 1;
const FINE = 2;
const COARSE = 4;
/** LDS has no global flags. */
const GROUP = 0;
const POOL_ACCESS = { never: 0, byDefault: 1, onRequest: 2 };
const PointerType = { unknown: 0, allocated: 1, locked: 2, ipc: 4 };
const BETWEEN_PROCESSORS = 20;
const QPI = 1;

interface Pool {
  handle: number;
  owner: Agent;
  grain: number;
}

const poolsOf = (owner: Agent): Pool[] =>
  (owner.device ? [COARSE, FINE, GROUP] : [FINE, FINE | KERNEL_ARGUMENTS, COARSE]).map((grain, at) => ({
    handle: owner.handle + 1 + at,
    owner,
    grain,
  }));

function poolOf(call: Call, handle: number): Pool {
  const pool = agents(call)
    .flatMap(poolsOf)
    .find((candidate) => candidate.handle === handle);
  if (pool) return pool;
  throw new HsaFailure("ERROR_INVALID_MEMORY_POOL", `${hex(handle)} is not a memory pool`);
}

function poolAttributes({ owner: { device }, grain }: Pool): Attributes {
  const isGlobal = grain !== GROUP;
  const size = device ? (isGlobal ? device.model.memoryBytes : device.model.ldsPerGroup) : totalmem();
  const granule = u64(isGlobal ? PAGE_BYTES : 0);
  return {
    0: u32(isGlobal ? 0 : 3), // The segment
    1: u32(grain),
    2: u64(size),
    5: flags(isGlobal), // It can be allocated from
    6: granule,
    7: granule,
    15: flags(!device), // Open to all agents
    16: u64(isGlobal ? size : 0),
    17: u32(device ? 1 : 0),
    18: granule,
  };
}

const linkInfo = struct({
  latencies: array("uint", 2),
  bandwidths: array("uint", 2),
  atomics32: "u8",
  atomics64: "u8",
  coherent: "u8",
  type: "uint",
  numaDistance: "uint",
});

function linkAttributes(agent: Agent, { owner, grain }: Pool): Attributes {
  if (agent === owner || grain === GROUP) {
    return { 0: u32(agent === owner ? POOL_ACCESS.byDefault : POOL_ACCESS.never), 1: u32(0), 2: new Uint8Array() };
  }
  const gpu = agent.device ?? owner.device;
  const path = gpu && (agent.device && owner.device ? linkToPeers(gpu) : linkToHost(gpu));
  const link = linkInfo.encode({
    atomics32: 1,
    atomics64: 1,
    coherent: Number(path?.kind === "xgmi"),
    type: path ? HSA_LINK_TYPES[path.kind] : QPI,
    numaDistance: path?.weight ?? BETWEEN_PROCESSORS,
  });
  // The real runtime describes any path as one hop, with the whole distance.
  return { 0: u32(gpu ? POOL_ACCESS.onRequest : POOL_ACCESS.byDefault), 1: u32(1), 2: link };
}

const pointerInfo = struct({
  size: "uint",
  type: "uint",
  agentBaseAddress: "ptr",
  hostBaseAddress: "ptr",
  sizeInBytes: "size",
  userData: "ptr",
  agentOwner: "ptr",
  globalFlags: "uint",
});

function describePointer(call: Call, allocation: Allocation) {
  const { kind, low, high, block } = allocation;
  const onHost = isHostMemory(allocation);
  const owner = agents(call).find(({ device }) => device === (onHost ? undefined : block?.home));
  return {
    type: kind === "registered" ? PointerType.locked : kind === "ipc" ? PointerType.ipc : PointerType.allocated,
    agentBaseAddress: low,
    hostBaseAddress: onHost ? low : 0,
    sizeInBytes: high - low,
    agentOwner: owner?.handle,
    globalFlags: onHost ? FINE : COARSE,
  };
}

export const poolCalls: CallTable = {
  hsa_amd_agent_iterate_memory_pools: defineValue("ptr ptr ptr", (call, agent, callback, data) =>
    iterate(
      call,
      poolsOf(agentOf(call, agent)).map(({ handle }) => handle),
      callback,
      data,
    ),
  ),
  hsa_amd_memory_pool_get_info: defineValue("ptr uint ptr", (call, pool, attribute, out) =>
    answer(call, poolAttributes(poolOf(call, pool)), attribute, out),
  ),
  hsa_amd_agent_memory_pool_get_info: defineValue("ptr ptr uint ptr", (call, agent, pool, attribute, out) =>
    answer(call, linkAttributes(agentOf(call, agent), poolOf(call, pool)), attribute, out),
  ),
  hsa_amd_pointer_info: defineValue("ptr ptr ptr &uint? &ptr?", async (call, address, out, allocate, count, list) => {
    expectArgument(address !== 0 && out !== 0, "the pointer or the place for its description is null");
    const { space } = call.process;
    const size = Math.min(readArray(call.memory, out, "uint", 1)[0], pointerInfo.size);
    expectArgument(size > 0, "the description's `size` has not been set");
    const found = space.map.at(address);
    const allocation = found?.block && address < found.high ? found : undefined;
    const description = allocation ? describePointer(call, allocation) : { type: PointerType.unknown };
    call.memory.write(out, pointerInfo.encode({ ...description, size }).subarray(0, size));
    if (!allocation || allocate === 0) return;
    const admitted = agents(call).filter(({ device }) =>
      device ? space.accessOf(allocation, device) !== "none" : isHostMemory(allocation),
    );
    const handles = await call.callBack(allocate, [8 * admitted.length]);
    writeArray(
      call.memory,
      handles,
      "ptr",
      admitted.map(({ handle }) => handle),
    );
    count(admitted.length);
    list(handles);
  }),
};
