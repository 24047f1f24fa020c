import type { GpuModel } from "./models.ts";

/** One GPU of the machine. Processes number the ones that they can see in their own way: see `Context.ordinal`. */
export class Device {
  constructor(
    readonly index: number,
    private readonly machine: { readonly model: GpuModel },
  ) {}

  get model(): GpuModel {
    return this.machine.model;
  }

  get pciBus(): number {
    return 0x05 + 0x0f * this.index;
  }

  /** Sixteen hexadecimal digits, which follow "GPU-" in tools and in HIP_VISIBLE_DEVICES. */
  get uuid(): string {
    return `68697073616e00${(this.index + 1).toString(16).padStart(2, "0")}`;
  }
}

/** Applies one list such as HIP_VISIBLE_DEVICES. As in ROCm, the first entry that names no device ends it. */
function select(devices: readonly Device[], list: string | undefined): readonly Device[] {
  if (list === undefined) return devices;
  const chosen = new Set<Device>();
  for (const entry of list.split(",").map((text) => text.trim())) {
    const device = /^\d+$/.test(entry) ? devices[Number(entry)] : devices.find(({ uuid }) => entry === `GPU-${uuid}`);
    if (!device) break;
    chosen.add(device);
  }
  return [...chosen];
}

export type Environment = Readonly<Record<string, string | undefined>>;

/** What the HSA layer shows a process. */
export function agentDevices(devices: readonly Device[], environment: Environment): readonly Device[] {
  return select(devices, environment.ROCR_VISIBLE_DEVICES);
}

export function visibleDevices(devices: readonly Device[], environment: Environment): readonly Device[] {
  const list = environment.HIP_VISIBLE_DEVICES ?? environment.CUDA_VISIBLE_DEVICES;
  return select(agentDevices(devices, environment), list);
}
