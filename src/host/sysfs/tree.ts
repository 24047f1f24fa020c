// The files under /sys through which the amdgpu driver and the PCI bus describe the machine's GPUs.
import { cpus, totalmem } from "node:os";
import type { Device } from "../../machine/device.ts";
import {
  AMD_VENDOR_ID,
  countNumaNodes,
  DRIVER_VERSION,
  driverId,
  driverNode,
  FIRMWARE_VERSION,
  HOST_ENGINES,
  hiveId,
  type Link,
  linkToHost,
  linkToPeers,
  NEAREST_NUMA_NODE,
  PCIE_GIGATRANSFERS,
  PCIE_LANES,
  pciAddress,
  pciBusName,
  pciLocation,
  peerEngines,
  renderMinor,
  shaderEngines,
  simdsPerComputeUnit,
  uniqueId,
} from "../../machine/topology.ts";

/** A symbolic link, to a path from the root. */
export class Shortcut {
  constructor(readonly target: string) {}
}

/** A number or a string is a file of one line. A name may have slashes in it. */
export type Folder = { [name: string]: number | string | Uint8Array | Shortcut | Folder };

const KFD = "/sys/devices/virtual/kfd/kfd";
const DRIVER = "/sys/bus/pci/drivers/amdgpu";
const KFD_LINK_TYPES = { pcie: 2, xgmi: 11 };
const HEAP_OF_SYSTEM = 0;
const HEAP_OF_DEVICE = 1;
const CLASS_OF_DISPLAY = 0x030000;
const CLASS_OF_ACCELERATOR = 0x120000;

const properties = (values: Record<string, number | bigint>): string =>
  Object.entries(values)
    .map((pair) => pair.join(" "))
    .join("\n");

const numbered = (texts: string[]): Folder =>
  Object.fromEntries(texts.map((text, number) => [number, { properties: text }]));

const linkProperties = (from: number, to: number, { kind, weight, megabytesPerSecond }: Link): string =>
  properties({
    type: KFD_LINK_TYPES[kind],
    version_major: 0,
    version_minor: 0,
    node_from: from,
    node_to: to,
    weight,
    min_latency: 0,
    max_latency: 0,
    min_bandwidth: megabytesPerSecond,
    max_bandwidth: megabytesPerSecond,
    recommended_transfer_size: 0,
    flags: 1,
  });

const bankProperties = (heap: number, bytes: number, width: number, megahertz: number): string =>
  properties({ heap_type: heap, size_in_bytes: bytes, flags: 0, width, mem_clk_max: megahertz });

/** gfx90a is 90010. */
function targetVersion(target: string): number {
  const digit = (at: number): number => Number.parseInt(target.at(at) ?? "", 16);
  return 10_000 * Number(target.slice("gfx".length, -2)) + 100 * digit(-2) + digit(-1);
}

function gpuProperties(device: Device) {
  const { model } = device;
  const simds = simdsPerComputeUnit(model);
  return {
    simd_count: simds * model.computeUnits,
    max_waves_per_simd: model.wavesPerSimd,
    lds_size_in_kb: model.ldsPerGroup / 1024,
    wave_front_size: model.waveSize,
    array_count: shaderEngines(model),
    simd_arrays_per_engine: 1,
    cu_per_simd_array: Math.ceil(model.computeUnits / shaderEngines(model)),
    simd_per_cu: simds,
    gfx_target_version: targetVersion(model.target),
    vendor_id: AMD_VENDOR_ID,
    device_id: model.pciDeviceId,
    location_id: pciLocation(device),
    domain: 0,
    drm_render_minor: renderMinor(device),
    hive_id: hiveId(device),
    num_sdma_engines: HOST_ENGINES,
    num_sdma_xgmi_engines: peerEngines(device),
    max_engine_clk_fcompute: model.clockKhz / 1000,
    local_mem_size: 0,
    fw_version: FIRMWARE_VERSION,
    unique_id: uniqueId(device),
    num_xcc: model.dies,
  };
}

interface DriverNode {
  id: number;
  name: string;
  cores: number;
  gpu: Record<string, number | bigint>;
  bank: string;
  direct: string[];
  /** Links that pass through the host. */
  indirect: string[];
}

const nodeFolder = ({ id, name, cores, gpu, bank, direct, indirect }: DriverNode): Folder => ({
  gpu_id: id,
  name,
  properties: properties({
    cpu_cores_count: cores,
    mem_banks_count: 1,
    caches_count: 0,
    io_links_count: direct.length,
    p2p_links_count: indirect.length,
    ...gpu,
  }),
  mem_banks: numbered([bank]),
  caches: {},
  io_links: numbered(direct),
  p2p_links: numbered(indirect),
});

function cpuNode(node: number, devices: readonly Device[]): DriverNode {
  const nodes = countNumaNodes();
  const nearGpus = node === NEAREST_NUMA_NODE ? devices : [];
  return {
    id: 0,
    name: "",
    cores: Math.ceil(cpus().length / nodes),
    gpu: Object.fromEntries(Object.keys(gpuProperties(devices[0])).map((name) => [name, 0])),
    bank: bankProperties(HEAP_OF_SYSTEM, Math.floor(totalmem() / nodes), 64, 0),
    direct: nearGpus.map((device) => linkProperties(node, driverNode(device), linkToHost(device))),
    indirect: [],
  };
}

function gpuNode(device: Device, devices: readonly Device[]): DriverNode {
  const { model } = device;
  const node = driverNode(device);
  const link = linkToPeers(device);
  const toPeers = devices.filter((peer) => peer !== device).map((peer) => linkProperties(node, driverNode(peer), link));
  return {
    id: driverId(device),
    name: model.target,
    cores: 0,
    gpu: gpuProperties(device),
    bank: bankProperties(HEAP_OF_DEVICE, model.memoryBytes, model.memoryBusBits, model.memoryClockKhz / 1000),
    direct: [linkProperties(node, NEAREST_NUMA_NODE, linkToHost(device)), ...(link.hops === 1 ? toPeers : [])],
    indirect: link.hops === 1 ? [] : toPeers,
  };
}

const busPath = (device: Device): string => `/sys/devices/pci${pciBusName(device)}`;
const shortcutTo = (device: Device, part = ""): Shortcut =>
  new Shortcut(`${busPath(device)}/${pciAddress(device)}/${part}`);
const drmNames = (device: Device): string[] => [`card${device.index}`, `renderD${renderMinor(device)}`];

function pciFolder(device: Device): Folder {
  const { model } = device;
  const deviceClass = model.link === "xgmi" ? CLASS_OF_ACCELERATOR : CLASS_OF_DISPLAY;
  const padded = (value: number, digits: number): string => `0x${value.toString(16).padStart(digits, "0")}`;
  const ids = (model.pciDeviceId << 16) | AMD_VENDOR_ID;
  const header = new Uint32Array(16);
  header.set([ids, 0, deviceClass << 8]);
  header[11] = ids;
  const speed = `${PCIE_GIGATRANSFERS}.0 GT/s PCIe`;
  return {
    class: padded(deviceClass, 6),
    vendor: padded(AMD_VENDOR_ID, 4),
    device: padded(model.pciDeviceId, 4),
    subsystem_vendor: padded(AMD_VENDOR_ID, 4),
    subsystem_device: padded(model.pciDeviceId, 4),
    revision: padded(0, 2),
    config: new Uint8Array(header.buffer),
    resource: new Uint8Array(),
    irq: 0,
    max_link_speed: speed,
    current_link_speed: speed,
    max_link_width: PCIE_LANES,
    current_link_width: PCIE_LANES,
    numa_node: NEAREST_NUMA_NODE,
    unique_id: device.uuid,
    product_name: model.name,
    mem_info_vram_total: model.memoryBytes,
    power: { runtime_status: "active" },
    driver: new Shortcut(DRIVER),
    drm: Object.fromEntries(drmNames(device).map((name) => [name, { device: shortcutTo(device) }])),
  };
}

/** Each entry takes the place of whatever the host has at that path. */
export function sysfsTree(devices: readonly Device[]): Folder {
  const processors = Array.from({ length: countNumaNodes() }, (_, node) => cpuNode(node, devices));
  const nodes = [...processors, ...devices.map((device) => gpuNode(device, devices))];
  const onBuses = devices.flatMap((device) => {
    const bus = pciBusName(device);
    return [
      [busPath(device), { [pciAddress(device)]: pciFolder(device), [`pci_bus/${bus}`]: {} }],
      [`/sys/class/pci_bus/${bus}`, new Shortcut(`${busPath(device)}/pci_bus/${bus}`)],
      [`/sys/bus/pci/devices/${pciAddress(device)}`, shortcutTo(device)],
      ...drmNames(device).map((name) => [`/sys/class/drm/${name}`, shortcutTo(device, `drm/${name}`)]),
    ];
  });
  return {
    "/sys/devices/virtual/kfd": {
      "kfd/topology": { generation_id: 1, nodes: Object.fromEntries(nodes.map(nodeFolder).entries()) },
    },
    "/sys/class/kfd": { kfd: new Shortcut(KFD) },
    "/sys/module/amdgpu": {
      initstate: "live",
      version: DRIVER_VERSION,
      "drivers/pci:amdgpu": new Shortcut(DRIVER),
    },
    [DRIVER]: Object.fromEntries(devices.map((device) => [pciAddress(device), shortcutTo(device)])),
    ...Object.fromEntries(onBuses),
  };
}
