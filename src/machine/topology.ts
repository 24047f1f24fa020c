// The machine as the kernel driver describes it. HIP, HSA, the SMI libraries and sysfs all answer from here.
import { readdirSync } from "node:fs";
import type { Device } from "./device.ts";
import type { GpuModel } from "./models.ts";

export const AMD_VENDOR_ID = 0x1002;
/** Of the compute engine. RCCL refuses to start on an MI300X whose firmware is older. */
export const FIRMWARE_VERSION = 177;
export const DRIVER_VERSION = "6.16.13";
/** Engines that copy to and from the host. */
export const HOST_ENGINES = 2;
/** Every GPU hangs off the host's first NUMA node. */
export const NEAREST_NUMA_NODE = 0;
export const PCIE_LANES = 16;
export const PCIE_GIGATRANSFERS = 16;

export interface Link {
  readonly kind: "xgmi" | "pcie";
  readonly hops: number;
  /** The driver's measure of distance. */
  readonly weight: number;
  readonly megabytesPerSecond: number;
}

const XGMI: Link = { kind: "xgmi", hops: 1, weight: 15, megabytesPerSecond: 50_000 };
const pcie = (hops: number): Link => ({ kind: "pcie", hops, weight: 20 * hops, megabytesPerSecond: 32_000 });

/** Every pair of devices in a machine is joined alike. Over PCIe, two meet at the root complex. */
export const linkToPeers = ({ model }: Device): Link => (model.link === "xgmi" ? XGMI : pcie(2));

export const linkToHost = ({ model }: Device): Link => (model.integrated ? XGMI : pcie(1));

export const peerEngines = ({ model }: Device): number => (model.link === "xgmi" ? 6 : 0);

/** Equal for the devices that xGMI joins, and 0 for others. */
export const hiveId = ({ model }: Device): number => (model.link === "xgmi" ? 0x6869_7665 : 0);

export function countNumaNodes(): number {
  try {
    return readdirSync("/sys/devices/system/node").filter((name) => /^node\d+$/.test(name)).length || 1;
  } catch {
    return 1;
  }
}

/** The driver's nodes are the host's NUMA nodes, and then the GPUs. */
export const driverNode = ({ index }: Device): number => countNumaNodes() + index;

/** The driver's `gpu_id`, which is 0 only for a CPU. */
export const driverId = ({ index }: Device): number => 40_001 + index;

export const renderMinor = ({ index }: Device): number => 128 + index;

export const uniqueId = ({ uuid }: Device): bigint => BigInt(`0x${uuid}`);

/** Bus, device and function in one number. */
export const pciLocation = ({ pciBus }: Device): number => pciBus << 8;

export const pciBusName = ({ pciBus }: Device): string => `0000:${pciBus.toString(16).padStart(2, "0")}`;

export const pciAddress = (device: Device): string => `${pciBusName(device)}:00.0`;

export const simdsPerComputeUnit = (model: GpuModel): number =>
  (model.simdsPerMultiprocessor * model.multiprocessors) / model.computeUnits;

export const shaderEngines = ({ dies }: GpuModel): number => 4 * dies;
