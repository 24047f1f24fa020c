// Every call of the rocm-smi and amd-smi libraries, against AMD's figures for the MI300X and what HIP and sysfs say.
import { expect, test } from "vitest";
import { amdSmiCalls } from "../../src/hip/smi/amd-smi.ts";
import { rocmSmiCalls } from "../../src/hip/smi/rocm-smi.ts";
import { run } from "../support/run.ts";

// An argument is a number, or the format of an output as `struct` has it. A pair is a count that goes in and out.
const PRELUDE = `import ctypes, glob, struct
def call(name, *args):
    specs = [(it, 0) if isinstance(it, str) else it for it in args]
    outs = {at: ctypes.create_string_buffer(struct.pack("I", it[1]), 2048) for at, it in enumerate(specs) if isinstance(it, tuple)}
    status = getattr(library, name)(*[outs[at] if at in outs else ctypes.c_uint64(it) for at, it in enumerate(specs)])
    values = [value for at, out in outs.items() for value in struct.unpack_from(specs[at][0], out)]
    return status, [it.split(b"\\0")[0].decode() if isinstance(it, bytes) else it for it in values]
def check(names, args, *expected, status=0):
    for name in names.split():
        found = call(name, *args)
        print(name if found == (status, list(expected)) else f"{name} gave {found}, not {expected}")
def ask(name, *args):
    status, values = call(name, *args)
    print(name if status == 0 else f"{name} failed with {status}")
    return values
text = lambda pointer: ctypes.string_at(pointer).decode()

library = ctypes.CDLL("libamdhip64.so.5")
[uuid], [address] = call("hipDeviceGetUuid", "16s", 1)[1], call("hipDeviceGetPCIBusId", "16s", 16, 1)[1]
nodes = "/sys/class/kfd/kfd/topology/nodes"
node = len(glob.glob(nodes + "/*")) - 1
table = lambda path: {line.split()[0]: int(line.split()[1]) for line in open(f"{nodes}/{node}/{path}/properties")}
gpu, gpu_id, version = table("."), int(open(f"{nodes}/{node}/gpu_id").read()), open("/sys/module/amdgpu/version").read().strip()
[link] = [it for it in map(table, ("io_links/0", "io_links/1")) if it["type"] == 11]
location, minor, bandwidth = gpu["location_id"], gpu["drm_render_minor"], link["max_bandwidth"]
NAME, VENDOR, DEVICE, MEMORY = "AMD Instinct MI300X", "Advanced Micro Devices, Inc. [AMD/ATI]", 0x74A1, 192 << 30
TEXT, XGMI, NOT_SUPPORTED = ("256s", 256), 2, 2
`;

const ROCM_SMI = `library = ctypes.CDLL("librocm_smi64.so.7")
check("rsmi_init", [0])
check("rsmi_num_monitor_devices", ["I"], 2)
assert text(*ask("rsmi_status_string", 2, "P")).startswith("RSMI_STATUS_NOT_SUPPORTED")
check("rsmi_version_get", ["I"], 7)
check("rsmi_version_str_get", [0, "256s", 256], version)
check("rsmi_dev_id_get rsmi_dev_subsystem_id_get", [1, "H"], DEVICE)
check("rsmi_dev_revision_get", [1, "H"], 0)
check("rsmi_dev_vendor_id_get rsmi_dev_subsystem_vendor_id_get", [1, "H"], 0x1002)
check("rsmi_dev_vendor_name_get", [1, *TEXT], VENDOR)
check("rsmi_dev_name_get rsmi_dev_brand_get rsmi_dev_market_name_get rsmi_dev_subsystem_name_get", [1, *TEXT], NAME)
check("rsmi_dev_unique_id_get", [1, "Q"], int(uuid, 16))
check("rsmi_dev_guid_get", [1, "Q"], gpu_id)
check("rsmi_dev_node_id_get", [1, "I"], node)
check("rsmi_dev_drm_render_minor_get", [1, "I"], minor)
check("rsmi_dev_pci_id_get", [1, "Q"], location)
check("rsmi_dev_device_identifiers_get", [1, "IIQQII"], 1, minor, location, gpu_id, 0, 1)
check("rsmi_dev_target_graphics_version_get", [1, "Q"], 0x942)
check("rsmi_dev_metrics_xcd_counter_get", [1, "H"], 8)
check("rsmi_dev_firmware_version_get", [1, 5, "Q"], gpu["fw_version"])
check("rsmi_dev_vbios_version_get rsmi_dev_serial_number_get rsmi_dev_sku_get rsmi_dev_vram_vendor_get", [1, *TEXT], "", status=NOT_SUPPORTED)
check("rsmi_dev_memory_total_get", [1, 0, "Q"], MEMORY)
check("rsmi_dev_memory_usage_get", [1, 0, "Q"], 0)
check("rsmi_dev_compute_partition_get", [1, *TEXT], "SPX")
check("rsmi_dev_memory_partition_get", [1, *TEXT], "NPS1")
check("rsmi_dev_partition_id_get rsmi_topo_get_numa_node_number rsmi_topo_numa_affinity_get", [1, ("I", 9)], 0)
check("rsmi_dev_xgmi_hive_id_get", [1, "Q"], gpu["hive_id"])
check("rsmi_dev_xgmi_physical_id_get", [1, "H"], 1)
check("rsmi_topo_get_link_type", [1, 0, "Q", "I"], 1, XGMI)
check("rsmi_topo_get_link_weight", [1, 0, "Q"], link["weight"])
check("rsmi_minmax_bandwidth_get", [1, 0, "Q", "Q"], bandwidth, bandwidth)
check("rsmi_is_P2P_accessible", [1, 0, "?"], True)
check("rsmi_shut_down", [])`;

const AMD_SMI = `library = ctypes.CDLL("libamd_smi.so.26")
check("amdsmi_init", [2])
assert text(*ask("amdsmi_status_code_to_string", 2, "P")).startswith("AMDSMI_STATUS_NOT_SUPPORTED")
check("amdsmi_get_lib_version", ["I"], 26)
_, *sockets = ask("amdsmi_get_socket_handles", ("I", 2), "2P")
peer, it = [ask("amdsmi_get_processor_handles", socket, ("I", 1), "P")[1] for socket in sockets]
check("amdsmi_get_socket_info", [sockets[1], 256, "256s"], address[:-2])
check("amdsmi_get_processor_handles_by_type", [sockets[1], 1, "P", ("I", 4)], it, 1)
check("amdsmi_get_processor_handle_from_bdf", [location, "P"], it)
check("amdsmi_get_cpu_handles amdsmi_get_cpucore_handles", [("I", 4), 0], 0)
check("amdsmi_get_processor_type amdsmi_get_gpu_virtualization_mode", [it, "I"], 1)
check("amdsmi_get_gpu_id amdsmi_get_gpu_subsystem_id", [it, "H"], DEVICE)
check("amdsmi_get_gpu_revision", [it, "H"], 0)
check("amdsmi_get_gpu_vendor_name", [it, *TEXT], VENDOR)
check("amdsmi_get_gpu_subsystem_name", [it, *TEXT], NAME)
check("amdsmi_get_gpu_bdf_id amdsmi_get_gpu_device_bdf", [it, "Q"], location)
assert ask("amdsmi_get_gpu_device_uuid", it, ("I", 38), "38s")[1].replace("-", "").endswith(uuid)
check("amdsmi_get_node_handle amdsmi_get_gpu_device_cuid amdsmi_get_gpu_vbios_info amdsmi_get_gpu_vram_vendor", [it, *TEXT], "", status=NOT_SUPPORTED)
check("amdsmi_get_gpu_xcd_counter", [it, "H"], 8)
check("amdsmi_get_gpu_enumeration_info", [it, "4I256s"], minor, 1, node, 1, "GPU-" + uuid)
check("amdsmi_get_gpu_kfd_info", [it, "QII"], gpu_id, node, 0)
check("amdsmi_get_gpu_driver_info", [it, "256s256x256s"], version, "amdgpu")
check("amdsmi_get_gpu_asic_info", [it, "256sI256sIQ264xIQ"], NAME, 0x1002, VENDOR, 0x1002, DEVICE, 304, 0x942)
check("amdsmi_get_gpu_memory_total", [it, 0, "Q"], MEMORY)
check("amdsmi_get_gpu_memory_usage", [it, 0, "Q"], 0)
check("amdsmi_get_gpu_vram_usage", [it, "II"], MEMORY >> 20, 0)
check("amdsmi_get_gpu_compute_partition", [it, *TEXT], "SPX")
check("amdsmi_get_gpu_memory_partition", [it, *TEXT], "NPS1")
check("amdsmi_get_xgmi_info", [it, "BQQI"], 16, gpu["hive_id"], gpu["unique_id"], 1)
check("amdsmi_topo_get_numa_node_number amdsmi_get_gpu_topo_numa_affinity", [it, ("I", 9)], 0)
check("amdsmi_topo_get_link_type", [it, peer, "Q", "I"], 1, XGMI)
check("amdsmi_topo_get_link_weight", [it, peer, "Q"], link["weight"])
check("amdsmi_get_minmax_bandwidth_between_processors", [it, peer, "Q", "Q"], bandwidth, bandwidth)
check("amdsmi_is_P2P_accessible", [it, peer, "?"], True)
check("amdsmi_topo_get_p2p_status", [it, peer, "I", "5B"], XGMI, 1, 1, 1, 1, 1)
check("amdsmi_shut_down", [])`;

test.each([
  ["rocm-smi", ROCM_SMI, rocmSmiCalls],
  ["amd-smi", AMD_SMI, amdSmiCalls],
])("every call of %s gives the right answer", async (_, code, calls) => {
  const ran = await run(["/usr/bin/python3", "-c", PRELUDE + code], { options: ["--gpu", "mi300x", "--gpus", "2"] });
  expect(ran, ran.stderr).toMatchObject({ status: 0, findings: [] });
  expect(new Set(ran.stdout.trim().split("\n"))).toEqual(new Set(Object.keys(calls)));
});
