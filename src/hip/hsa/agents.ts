// The system and its agents: a CPU for each of the host's NUMA nodes, and then the GPUs.
import { cpus } from "node:os";
import { hex } from "../../base/text.ts";
import { formatTargetId } from "../../code/target-id.ts";
import { agentDevices, type Device } from "../../machine/device.ts";
import { deviceTarget } from "../../machine/models.ts";
import { MAX_GROUP_SIZE } from "../../machine/occupancy.ts";
import {
  countNumaNodes,
  driverNode,
  FIRMWARE_VERSION,
  HOST_ENGINES,
  NEAREST_NUMA_NODE,
  pciLocation,
  peerEngines,
  shaderEngines,
  simdsPerComputeUnit,
} from "../../machine/topology.ts";
import { type Call, type CallTable, defineValue } from "../call.ts";
import { perProcess } from "../handles.ts";
import { type Attributes, answer, chars, flags, iterate, u16, u32, u64 } from "./attributes.ts";
import { HsaFailure } from "./status.ts";

/** The handles of an agent's pools and instruction set follow its own. */
const FIRST_HANDLE = 0x5200_0000_0000;
const HANDLE_STEP = 256;
const ISA_HANDLE = 128;
const UINT_MAX = 2 ** 32 - 1;
const ROUND_TO_NEAREST = 2;
export const TICKS_PER_SECOND = 1e9;

export interface Agent {
  handle: number;
  /** As the kernel driver numbers it. */
  node: number;
  /** None for a CPU. */
  device?: Device;
}

export const agents = perProcess(({ machine, process }): Agent[] => {
  const agentAt = (node: number, device?: Device): Agent => ({
    handle: FIRST_HANDLE + HANDLE_STEP * node,
    node,
    device,
  });
  const processors = Array.from({ length: countNumaNodes() }, (_, node) => agentAt(node));
  const gpus = agentDevices(machine.devices, process.environment);
  return [...processors, ...gpus.map((device) => agentAt(driverNode(device), device))];
});

export function agentOf(call: Call, handle: number): Agent {
  const agent = agents(call).find((candidate) => candidate.handle === handle);
  if (agent) return agent;
  throw new HsaFailure("ERROR_INVALID_AGENT", `${hex(handle)} is not an agent`);
}

const ALL_AGENTS: Attributes = {
  3: u32(1), // Large machine model
  5: u32(ROUND_TO_NEAREST),
  11: u32(32), // Barriers
  15: u32(0), // Queues have many producers
  20: new Uint8Array(128), // No extensions
  21: u16(1), // Version 1.1
  22: u16(1),
  23: u32(1 << ROUND_TO_NEAREST),
  40961: u32(64), // Cache line
  40965: u32(0), // Watch points
  40974: new Uint8Array(16), // Registers that flush the host data path
  40975: u32(0), // PCI domain
  40982: u64(TICKS_PER_SECOND),
  41224: u32(0), // Firmware versions
  41225: u32(0),
  41232: u32(0), // IOMMU
};

/** What a CPU has none of. */
const GPU_COUNTS = [
  2, 6, 8, 10, 12, 13, 14, 0xa000, 0xa006, 0xa007, 0xa008, 0xa00a, 0xa00b, 0xa00c, 0xa00d, 0xa012, 0xa10a, 0xa10b,
  0xa111,
];

function cpuAttributes(call: Call): Attributes {
  const cores = cpus();
  const nodes = agents(call).filter(({ device }) => !device).length;
  const name = chars(cores[0]?.model ?? "CPU");
  return {
    ...Object.fromEntries(GPU_COUNTS.map((attribute) => [attribute, u32(0)])),
    0: name,
    1: chars("CPU"),
    4: u32(1), // Full profile
    7: u16(0, 0, 0),
    9: u32(0, 0, 0),
    17: u32(0),
    18: u32(0, 0, 0, 0),
    19: u64(0),
    24: flags(false),
    40962: u32(cores.length / nodes),
    40963: u32(cores[0]?.speed ?? 0),
    40969: name,
    40976: flags(false),
    40977: chars("CPU-XX", 7),
    40979: flags(true),
    41235: u64(0),
    41236: u64(0),
  };
}

function gpuAttributes(call: Call, handle: number, device: Device): Attributes {
  const { model } = device;
  const simds = simdsPerComputeUnit(model);
  return {
    0: chars(model.target),
    1: chars("AMD"),
    2: u32(1), // Dispatches kernels
    4: u32(0), // Base profile
    6: u32(model.waveSize),
    7: u16(MAX_GROUP_SIZE, MAX_GROUP_SIZE, MAX_GROUP_SIZE),
    8: u32(MAX_GROUP_SIZE),
    9: u32(UINT_MAX, UINT_MAX, UINT_MAX), // Grid
    10: u32(UINT_MAX),
    12: u32(128), // Queues, and their least and greatest size
    13: u32(64),
    14: u32(2 ** 17),
    17: u32(1), // A GPU
    18: u32(0, model.l2Bytes, 0, 0),
    19: u64(handle + ISA_HANDLE),
    24: flags(true), // Fast f16
    40960: u32(model.pciDeviceId),
    40962: u32(model.computeUnits),
    40963: u32(model.clockKhz / 1000),
    40966: u32(pciLocation(device)),
    40967: u32(model.memoryBusBits),
    40968: u32(model.memoryClockKhz / 1000),
    40969: chars(model.name),
    40970: u32(simds * model.wavesPerSimd),
    40971: u32(simds),
    40972: u32(shaderEngines(model)), // Shader engines, and the arrays in each
    40973: u32(1),
    40976: flags(true), // Cooperative queues
    40977: chars(`GPU-${device.uuid}`, 21),
    40978: u32(1), // Revision
    40979: flags(model.integrated),
    40980: u32(model.computeUnits),
    40981: u64(call.machine.memory.freeOn(device)),
    41224: u32(FIRMWARE_VERSION),
    41226: u32(HOST_ENGINES),
    41227: u32(peerEngines(device)),
    41233: u32(model.dies),
    41235: u64(agents(call)[NEAREST_NUMA_NODE].handle), // The nearest CPU
    41236: u64(Number(model.integrated)),
  };
}

function isaAttributes(call: Call, handle: number): Attributes {
  const device = agents(call).find((agent) => agent.handle + ISA_HANDLE === handle)?.device;
  if (!device) throw new HsaFailure("ERROR_INVALID_ISA", `${hex(handle)} is not an instruction set`);
  const name = `amdgcn-amd-amdhsa--${formatTargetId(deviceTarget(device.model, call.process.xnack))}`;
  return {
    0: u32(name.length + 1),
    1: chars(name, name.length + 1),
    5: flags(false, true), // Machine models, profiles and rounding modes
    6: flags(true, false),
    7: flags(false, false, true),
    8: flags(false, false, true),
    9: flags(true), // Fast f16
    12: u16(MAX_GROUP_SIZE, MAX_GROUP_SIZE, MAX_GROUP_SIZE),
    13: u32(MAX_GROUP_SIZE),
    14: u32(UINT_MAX, UINT_MAX, UINT_MAX),
    16: u64(UINT_MAX),
    17: u32(32), // Barriers
  };
}

const systemAttributes = ({ process: { xnack } }: Call): Attributes => ({
  0: u16(1), // Version 1.1
  1: u16(1),
  2: u64(process.hrtime.bigint()),
  3: u64(TICKS_PER_SECOND),
  4: u64(2n ** 64n - 1n), // The longest wait
  5: u32(0), // Little-endian
  6: u32(1), // Large machine model
  7: new Uint8Array(128), // No extensions
  513: flags(true), // Shared virtual memory, and whether it is open by default
  514: flags(xnack),
  515: flags(false), // MWAITX
  516: flags(false), // dma-buf
  517: flags(false), // HSA's own virtual memory calls
  518: flags(xnack),
  519: u16(1), // The version of AMD's extensions
  520: u16(0),
});

export const agentCalls: CallTable = {
  hsa_system_get_info: defineValue("uint ptr", (call, attribute, out) =>
    answer(call, systemAttributes(call), attribute, out),
  ),
  hsa_iterate_agents: defineValue("ptr ptr", (call, callback, data) =>
    iterate(
      call,
      agents(call).map(({ handle }) => handle),
      callback,
      data,
    ),
  ),
  hsa_agent_get_info: defineValue("ptr uint ptr", (call, handle, attribute, out) => {
    const { device, node } = agentOf(call, handle);
    const own = device ? gpuAttributes(call, handle, device) : cpuAttributes(call);
    answer(call, { ...ALL_AGENTS, ...own, 16: u32(node), 40964: u32(node) }, attribute, out);
  }),
  hsa_agent_iterate_isas: defineValue("ptr ptr ptr", (call, handle, callback, data) =>
    iterate(call, agentOf(call, handle).device ? [handle + ISA_HANDLE] : [], callback, data),
  ),
  hsa_isa_get_info_alt: defineValue("ptr uint ptr", (call, handle, attribute, out) =>
    answer(call, isaAttributes(call, handle), attribute, out),
  ),
};
