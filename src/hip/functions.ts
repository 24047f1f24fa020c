// What a program can ask about a kernel: its attributes and its occupancy.
import type { DeviceKernel } from "../machine/module.ts";
import { asRuntimeCounts, bestGroupSize, groupsPerMultiprocessor } from "../machine/occupancy.ts";
import { hipFuncAttributes } from "./abi/types.generated.ts";
import { type CallTable, define } from "./call.ts";
import { processorNumbers } from "./device-properties.ts";
import { expect } from "./handles.ts";
import { functions, kernelOrFunctionOf } from "./modules.ts";

const MAX_DYNAMIC_LDS_ATTRIBUTE = 8;
const CARVEOUT_ATTRIBUTE = 9;
const LAST_ATTRIBUTE = 10;

/** In the order of hipFunction_attribute. */
function attributesOf({ metadata, code }: DeviceKernel) {
  const { model } = code.context.device;
  const { major, minor } = processorNumbers(model);
  return {
    maxThreadsPerBlock: metadata.maxGroupSize,
    sharedSizeBytes: metadata.ldsBytes,
    constSizeBytes: 0,
    localSizeBytes: metadata.privateBytes,
    numRegs: metadata.vgprs,
    ptxVersion: major * 10 + minor,
    binaryVersion: major * 10 + minor,
    cacheModeCA: 0,
    maxDynamicSharedSizeBytes: model.ldsPerGroup - metadata.ldsBytes,
    preferredShmemCarveout: 0,
  };
}

export function attributeOfKernel(kernel: DeviceKernel, attribute: number): number {
  const value = Object.values(attributesOf(kernel))[attribute];
  expect(value !== undefined, `${attribute} is not a hipFunction_attribute`);
  return value;
}

/** The setting is checked, and then has no effect on launches, on AMD GPUs as here. */
export function setKernelAttribute(kernel: DeviceKernel, attribute: number, value: number): void {
  const fits =
    attribute === MAX_DYNAMIC_LDS_ATTRIBUTE
      ? value >= 0 && value <= attributesOf(kernel).maxDynamicSharedSizeBytes
      : attribute === CARVEOUT_ATTRIBUTE && value >= -1 && value <= 100;
  expect(fits, `attribute ${attribute} cannot be ${value}`);
}

const activeBlocks = define("&int ptr int size", (call, out, func, groupSize, lds) => {
  expect(groupSize > 0, "the block size is not positive");
  const { code, metadata } = kernelOrFunctionOf(call, func);
  out(groupsPerMultiprocessor(asRuntimeCounts(code.context.device.model), metadata, groupSize, lds));
});

const bestBlock = define("&int &int ptr size int", (call, gridOut, blockOut, func, lds, limit) => {
  const { code, metadata } = kernelOrFunctionOf(call, func);
  const { groups, groupSize } = bestGroupSize(asRuntimeCounts(code.context.device.model), metadata, lds, limit);
  gridOut(groups);
  blockOut(groupSize);
});

/** The setting is checked, and then has no effect, on AMD GPUs as here. */
const hint = (most: number) =>
  define("ptr uint", (call, func, config) => {
    kernelOrFunctionOf(call, func);
    expect(config <= most, `${config} is not one of the settings`);
  });

export const functionCalls: CallTable = {
  hipFuncGetAttributes: define("ptr ptr", (call, out, func) => {
    expect(out !== 0, "there is nowhere to put the attributes");
    hipFuncAttributes.write(call.memory, out, attributesOf(kernelOrFunctionOf(call, func)));
  }),
  hipFuncGetAttribute: define("&int uint ptr", (call, out, attribute, handle) =>
    out(attributeOfKernel(functions(call).get(handle), attribute)),
  ),
  hipFuncSetAttribute: define("ptr int int", (call, func, attribute, value) => {
    const kernel = kernelOrFunctionOf(call, func);
    const isIgnored = (attribute >= 0 && attribute < MAX_DYNAMIC_LDS_ATTRIBUTE) || attribute === LAST_ATTRIBUTE;
    if (!isIgnored) setKernelAttribute(kernel, attribute, value);
  }),
  hipFuncSetCacheConfig: hint(3),
  hipFuncSetSharedMemConfig: hint(2),

  hipOccupancyMaxActiveBlocksPerMultiprocessor: activeBlocks,
  hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags: activeBlocks,
  hipModuleOccupancyMaxActiveBlocksPerMultiprocessor: activeBlocks,
  hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags: activeBlocks,
  hipOccupancyAvailableDynamicSMemPerBlock: define("&size ptr int int", (call, out, func, groups, groupSize) => {
    const { code, metadata } = kernelOrFunctionOf(call, func);
    expect(groups > 0 && groupSize > 0, "the number of blocks or their size is not positive");
    const model = asRuntimeCounts(code.context.device.model);
    const resident = Math.min(groups, groupsPerMultiprocessor(model, metadata, groupSize, 0));
    out(resident && Math.floor(model.ldsPerMultiprocessor / resident) - metadata.ldsBytes);
  }),
  hipOccupancyMaxPotentialBlockSize: bestBlock,
  hipModuleOccupancyMaxPotentialBlockSize: bestBlock,
  hipModuleOccupancyMaxPotentialBlockSizeWithFlags: bestBlock,
};
