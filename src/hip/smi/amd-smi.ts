// libamd_smi, which names a GPU by a handle, and has each in a socket of its own.
import { hex } from "../../base/text.ts";
import type { Device } from "../../machine/device.ts";
import {
  AMD_VENDOR_ID,
  DRIVER_VERSION,
  driverId,
  driverNode,
  hiveId,
  PCIE_LANES,
  pciAddress,
  pciLocation,
  renderMinor,
  uniqueId,
} from "../../machine/topology.ts";
import { type Call, type CallTable, defineValue } from "../call.ts";
import { expect } from "../handles.ts";
import { readArray, struct, text, writeArray } from "../struct.ts";
import { writeText } from "../text-output.ts";
import {
  graphicsVersion,
  INVALID_ARGUMENTS,
  NOT_SUPPORTED,
  notSupported,
  queriesBy,
  SMI_LINK_TYPES,
  statusText,
  usedBytes,
  VENDOR_NAME,
  writeScalar,
} from "./queries.ts";

/** Handles are the same in every process, since a forked child goes on using its parent's. */
const SOCKETS = 0x5300_0000_0000;
const PROCESSORS = 0x5310_0000_0000;
const HANDLE_STEP = 64;
const TYPE_GPU = 1;
const BARE_METAL = 1;
const MIB = 2 ** 20;

// The structs end in reserved space, which differs between releases and is left alone.
const string = text(256);
const version = struct({ major: "uint", minor: "uint", release: "uint", build: "ptr" });
const enumeration = struct({ render: "uint", card: "uint", node: "uint", ordinal: "uint", uuid: string });
const driverIds = struct({ id: "size", node: "uint", partition: "uint" });
const driver = struct({ version: string, date: string, name: string });
const memoryUse = struct({ totalMib: "uint", usedMib: "uint" });
const xgmi = struct({ lanes: "u8", hive: "size", node: "u64", index: "uint" });
const asic = struct({
  name: string,
  vendorId: "uint",
  vendorName: string,
  subvendorId: "uint",
  deviceId: "size",
  revision: "uint",
  serial: string,
  slot: "uint",
  computeUnits: "uint",
  graphicsVersion: "size",
  subsystemId: "uint",
});

const handleOf = (first: number, { index }: Device): number => first + HANDLE_STEP * index;

const deviceAmong =
  (first: number, noun: string) =>
  ({ machine }: Call, handle: number): Device => {
    const device = machine.devices[(handle - first) / HANDLE_STEP];
    expect(device, `${hex(handle)} is not the handle of a ${noun}`);
    return device;
  };

/** `count` points at the array's room, and gets how many were written; or how many there are, if the array is null. */
function writeHandles(call: Call, count: number, out: number, handles: number[]): void {
  expect(count !== 0, "there is nowhere to put the count");
  const written = out === 0 ? handles : handles.slice(0, readArray(call.memory, count, "uint", 1)[0]);
  if (out !== 0) writeArray(call.memory, out, "ptr", written);
  writeScalar(call, count, "uint", written.length);
}

function formatUuid({ model, uuid }: Device): string {
  const digits = `0000${model.pciDeviceId.toString(16).padStart(4, "0")}00001000${uuid}`;
  return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

const sockets = queriesBy("ptr", deviceAmong(SOCKETS, "socket"));
const { define, scalar, record, link, common } = queriesBy("ptr", deviceAmong(PROCESSORS, "GPU"));
const noProcessors = defineValue("&uint", (_call, count) => count(0));

export const amdSmiCalls: CallTable = {
  amdsmi_init: defineValue("", () => {}),
  amdsmi_shut_down: defineValue("", () => {}),
  amdsmi_status_code_to_string: statusText({
    0: "AMDSMI_STATUS_SUCCESS: the call succeeded",
    [INVALID_ARGUMENTS]: "AMDSMI_STATUS_INVAL: an argument is not valid",
    [NOT_SUPPORTED]: "AMDSMI_STATUS_NOT_SUPPORTED: this GPU has no answer to the call",
  }),
  amdsmi_get_lib_version: defineValue("ptr", (call, out) =>
    version.write(call.memory, out, { major: 26, build: call.program.constantString("hipsan") }),
  ),

  amdsmi_get_socket_handles: defineValue("ptr ptr", (call, count, out) => {
    const handles = call.machine.devices.map((device) => handleOf(SOCKETS, device));
    writeHandles(call, count, out, handles);
  }),
  amdsmi_get_socket_info: sockets.define("size ptr", (call, device, room, out) =>
    writeText(call, out, room, pciAddress(device).slice(0, -".0".length)),
  ),
  amdsmi_get_processor_handles: sockets.define("ptr ptr", (call, device, count, out) =>
    writeHandles(call, count, out, [handleOf(PROCESSORS, device)]),
  ),
  amdsmi_get_processor_handles_by_type: sockets.define("uint ptr ptr", (call, device, type, out, count) =>
    writeHandles(call, count, out, type === TYPE_GPU ? [handleOf(PROCESSORS, device)] : []),
  ),
  amdsmi_get_processor_handle_from_bdf: defineValue("size &ptr", ({ machine }, location, out) => {
    const device = machine.devices.find((candidate) => pciLocation(candidate) === location);
    expect(device, "no GPU has this PCI address");
    out(handleOf(PROCESSORS, device));
  }),
  amdsmi_get_cpu_handles: noProcessors,
  amdsmi_get_cpucore_handles: noProcessors,
  amdsmi_get_node_handle: notSupported,
  amdsmi_get_processor_type: scalar("uint", () => TYPE_GPU),

  amdsmi_get_gpu_id: common.id,
  amdsmi_get_gpu_subsystem_id: common.id,
  amdsmi_get_gpu_revision: common.revision,
  amdsmi_get_gpu_vendor_name: common.vendorName,
  amdsmi_get_gpu_subsystem_name: common.productName,
  amdsmi_get_gpu_bdf_id: common.location,
  amdsmi_get_gpu_device_bdf: common.location,
  amdsmi_get_gpu_device_uuid: define("ptr ptr", (call, device, length, out) => {
    writeText(call, out, readArray(call.memory, length, "uint", 1)[0], formatUuid(device));
  }),
  amdsmi_get_gpu_device_cuid: notSupported,
  amdsmi_get_gpu_vbios_info: notSupported,
  amdsmi_get_gpu_vram_vendor: notSupported,
  amdsmi_get_gpu_virtualization_mode: scalar("uint", () => BARE_METAL),
  amdsmi_get_gpu_xcd_counter: common.dies,
  amdsmi_get_gpu_enumeration_info: record(enumeration, (device) => ({
    render: renderMinor(device),
    card: device.index,
    node: driverNode(device),
    ordinal: device.index,
    uuid: `GPU-${device.uuid}`,
  })),
  amdsmi_get_gpu_kfd_info: record(driverIds, (device) => ({ id: driverId(device), node: driverNode(device) })),
  amdsmi_get_gpu_driver_info: record(driver, () => ({ version: DRIVER_VERSION, name: "amdgpu" })),
  amdsmi_get_gpu_asic_info: record(asic, (device) => ({
    name: device.model.name,
    vendorId: AMD_VENDOR_ID,
    vendorName: VENDOR_NAME,
    subvendorId: AMD_VENDOR_ID,
    deviceId: device.model.pciDeviceId,
    serial: `0x${device.uuid.toUpperCase()}`,
    slot: device.index,
    computeUnits: device.model.computeUnits,
    graphicsVersion: graphicsVersion(device),
    subsystemId: device.model.pciDeviceId,
  })),

  amdsmi_get_gpu_memory_total: common.memoryTotal,
  amdsmi_get_gpu_memory_usage: common.memoryUsed,
  amdsmi_get_gpu_vram_usage: record(memoryUse, (device, call) => ({
    totalMib: device.model.memoryBytes / MIB,
    usedMib: usedBytes(device, call) / MIB,
  })),
  amdsmi_get_gpu_compute_partition: common.computePartition,
  amdsmi_get_gpu_memory_partition: common.memoryPartition,

  amdsmi_get_xgmi_info: record(xgmi, (device) => ({
    lanes: hiveId(device) && PCIE_LANES,
    hive: hiveId(device),
    node: uniqueId(device),
    index: device.index,
  })),
  amdsmi_topo_get_numa_node_number: common.numaNode,
  amdsmi_get_gpu_topo_numa_affinity: common.numaNode,
  amdsmi_topo_get_link_type: common.linkType,
  amdsmi_topo_get_link_weight: common.linkWeight,
  amdsmi_get_minmax_bandwidth_between_processors: common.bandwidth,
  amdsmi_is_P2P_accessible: common.isAccessible,
  amdsmi_topo_get_p2p_status: link((call, { kind }, type, abilities) => {
    writeScalar(call, type, "uint", SMI_LINK_TYPES[kind]);
    // Coherent, atomics of 32 and of 64 bits, DMA, in both directions.
    writeArray(call.memory, abilities, "u8", [Number(kind === "xgmi"), 1, 1, 1, 1]);
  }),
};
