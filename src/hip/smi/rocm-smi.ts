// librocm_smi64, which names a GPU by its index. It sees them all, whatever a process's environment hides.
import {
  AMD_VENDOR_ID,
  DRIVER_VERSION,
  driverId,
  driverNode,
  FIRMWARE_VERSION,
  pciLocation,
  renderMinor,
  uniqueId,
} from "../../machine/topology.ts";
import { type CallTable, defineValue } from "../call.ts";
import { expect } from "../handles.ts";
import { struct } from "../struct.ts";
import { writeText } from "../text-output.ts";
import {
  graphicsVersion,
  INVALID_ARGUMENTS,
  NOT_SUPPORTED,
  notSupported,
  queriesBy,
  statusText,
  writeScalar,
} from "./queries.ts";

/** RSMI_FW_BLOCK_MEC and MEC2. */
const COMPUTE_FIRMWARE = [5, 6];

const version = struct({ major: "uint", minor: "uint", patch: "uint", build: "ptr" });
const identifiers = struct({
  card: "uint",
  renderMinor: "uint",
  location: "size",
  driverId: "size",
  partition: "uint",
  index: "uint",
});

const { define, scalar, record, common } = queriesBy("uint", ({ machine: { devices } }, index) => {
  expect(index < devices.length, `there is no GPU ${index}; the machine has ${devices.length}`);
  return devices[index];
});

export const rocmSmiCalls: CallTable = {
  rsmi_init: defineValue("", () => {}),
  rsmi_shut_down: defineValue("", () => {}),
  rsmi_status_string: statusText({
    0: "RSMI_STATUS_SUCCESS: the call succeeded",
    [INVALID_ARGUMENTS]: "RSMI_STATUS_INVALID_ARGS: an argument is not valid",
    [NOT_SUPPORTED]: "RSMI_STATUS_NOT_SUPPORTED: this GPU has no answer to the call",
  }),
  rsmi_version_get: defineValue("ptr", (call, out) =>
    version.write(call.memory, out, { major: 7, minor: 8, build: call.program.constantString("hipsan") }),
  ),
  rsmi_version_str_get: defineValue("uint ptr uint", (call, _component, out, room) =>
    writeText(call, out, room, DRIVER_VERSION),
  ),
  rsmi_num_monitor_devices: defineValue("&uint", ({ machine }, out) => out(machine.devices.length)),

  rsmi_dev_id_get: common.id,
  rsmi_dev_subsystem_id_get: common.id,
  rsmi_dev_revision_get: common.revision,
  rsmi_dev_vendor_id_get: scalar("u16", () => AMD_VENDOR_ID),
  rsmi_dev_subsystem_vendor_id_get: scalar("u16", () => AMD_VENDOR_ID),
  rsmi_dev_vendor_name_get: common.vendorName,
  rsmi_dev_name_get: common.productName,
  rsmi_dev_brand_get: common.productName,
  rsmi_dev_market_name_get: common.productName,
  rsmi_dev_subsystem_name_get: common.productName,
  rsmi_dev_unique_id_get: scalar("u64", uniqueId),
  rsmi_dev_guid_get: scalar("u64", driverId),
  rsmi_dev_node_id_get: scalar("uint", driverNode),
  rsmi_dev_drm_render_minor_get: scalar("uint", renderMinor),
  rsmi_dev_pci_id_get: common.location,
  rsmi_dev_device_identifiers_get: record(identifiers, (device) => ({
    card: device.index,
    renderMinor: renderMinor(device),
    location: pciLocation(device),
    driverId: driverId(device),
    index: device.index,
  })),
  rsmi_dev_target_graphics_version_get: scalar("u64", graphicsVersion),
  rsmi_dev_metrics_xcd_counter_get: common.dies,
  rsmi_dev_firmware_version_get: define("uint ptr", (call, _device, block, out) =>
    COMPUTE_FIRMWARE.includes(block) ? writeScalar(call, out, "u64", FIRMWARE_VERSION) : NOT_SUPPORTED,
  ),
  rsmi_dev_vbios_version_get: notSupported,
  rsmi_dev_serial_number_get: notSupported,
  rsmi_dev_sku_get: notSupported,
  rsmi_dev_vram_vendor_get: notSupported,

  rsmi_dev_memory_total_get: common.memoryTotal,
  rsmi_dev_memory_usage_get: common.memoryUsed,
  rsmi_dev_compute_partition_get: common.computePartition,
  rsmi_dev_memory_partition_get: common.memoryPartition,
  rsmi_dev_partition_id_get: scalar("uint", () => 0),

  rsmi_dev_xgmi_hive_id_get: common.hive,
  rsmi_dev_xgmi_physical_id_get: scalar("u16", ({ index }) => index),
  rsmi_topo_get_numa_node_number: common.numaNode,
  rsmi_topo_numa_affinity_get: common.numaNode,
  rsmi_topo_get_link_type: common.linkType,
  rsmi_topo_get_link_weight: common.linkWeight,
  rsmi_minmax_bandwidth_get: common.bandwidth,
  rsmi_is_P2P_accessible: common.isAccessible,
};
