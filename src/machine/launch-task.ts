import { groupCount } from "../exec/grid.ts";
import type { Dim3, Execution } from "../exec/launch.ts";
import type { GridInfo } from "./kernel-arguments.ts";
import { shapeComplaint } from "./launch-shape.ts";
import type { DeviceKernel } from "./module.ts";
import { asRuntimeCounts, groupsPerMultiprocessor } from "./occupancy.ts";
import type { Operation, Task } from "./operation.ts";
import { Refusal } from "./refusal.ts";

/** A kernel with its geometry and a copy of its arguments. The constructor refuses what a device would. */
export class LaunchTask implements Task {
  readonly kind = "launch";
  parameters: object | undefined;
  /** Set for a cooperative launch. */
  gridInfo: GridInfo | undefined;
  readonly argumentBytes: Uint8Array;
  readonly residentGroups: number;

  constructor(
    readonly kernel: DeviceKernel,
    /** In work-items. */
    readonly grid: Dim3,
    readonly group: Dim3,
    readonly dynamicLds: number,
    argumentBytes: Uint8Array,
  ) {
    const { metadata, code, explicitBytes } = kernel;
    const { model } = code.context.device;
    const groupSize = group[0] * group[1] * group[2];
    const badShape = shapeComplaint(grid, group);
    if (badShape) throw new Refusal("InvalidConfiguration", badShape);
    if (groupSize > metadata.maxGroupSize) {
      const bounds = `the kernel's launch bounds allow ${metadata.maxGroupSize}`;
      throw new Refusal("LaunchFailure", `a block has ${groupSize} threads; ${bounds}`);
    }
    if (metadata.ldsBytes + dynamicLds > model.ldsPerGroup) {
      const needed = `a block needs ${metadata.ldsBytes + dynamicLds} bytes of shared memory`;
      throw new Refusal("InvalidValue", `${needed}; the limit is ${model.ldsPerGroup}`);
    }
    // Node's pool makes this far cheaper than a typed array of its own.
    this.argumentBytes = Buffer.from(
      argumentBytes.length > explicitBytes ? argumentBytes.subarray(0, explicitBytes) : argumentBytes,
    );
    this.residentGroups =
      Math.max(1, groupsPerMultiprocessor(model, metadata, groupSize, dynamicLds)) * model.multiprocessors;
  }

  get items(): number {
    return this.grid[0] * this.grid[1] * this.grid[2];
  }

  /** The most that are under way at once. */
  get residentWaves(): number {
    const { group, kernel } = this;
    const waves = Math.ceil((group[0] * group[1] * group[2]) / kernel.metadata.waveSize);
    return waves * Math.min(groupCount(this), this.residentGroups);
  }

  /** A grid that synchronises as a whole must fit on the device at once. */
  makeCooperative(info: GridInfo = { index: 0, count: 1, itemsBefore: 0, itemsInAll: this.items, sharedBarrier: 0 }) {
    const { kernel, group, dynamicLds } = this;
    const model = asRuntimeCounts(kernel.code.context.device.model);
    const groupSize = group[0] * group[1] * group[2];
    const most = groupsPerMultiprocessor(model, kernel.metadata, groupSize, dynamicLds) * model.multiprocessors;
    if (groupCount(this) > most) {
      const fit = `${most} fit on the GPU at once`;
      throw new Refusal("CooperativeLaunchTooLarge", `the grid has ${groupCount(this)} blocks; ${fit}`);
    }
    this.gridInfo = info;
  }

  describe(): string {
    return this.kernel.name;
  }

  start(operation: Operation): Execution | undefined {
    return operation.stream.process.machine.launches.start(this, operation);
  }
}
