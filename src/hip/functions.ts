// What a program can ask about a kernel: its attributes and its occupancy.
import type { DeviceKernel } from "../machine/module.ts";
import { bestGroupSize, groupsPerMultiprocessor } from "../machine/occupancy.ts";
import { type CallTable, define } from "./call.ts";
import { propertiesOf } from "./device-properties.ts";
import { expect } from "./handles.ts";
import { functions, kernelOrFunctionOf } from "./modules.ts";
import { struct } from "./struct.ts";

const MAX_DYNAMIC_LDS_ATTRIBUTE = 8;
const CARVEOUT_ATTRIBUTE = 9;

const functionAttributes = struct({
  binaryVersion: "int",
  cacheModeCA: "int",
  constSizeBytes: "size",
  localSizeBytes: "size",
  maxDynamicSharedSizeBytes: "int",
  maxThreadsPerBlock: "int",
  numRegs: "int",
  preferredShmemCarveout: "int",
  ptxVersion: "int",
  sharedSizeBytes: "size",
});

/** In the order of hipFunction_attribute. */
function attributesOf({ metadata, code }: DeviceKernel) {
  const { major, minor, sharedMemPerBlock } = propertiesOf(code.context);
  return {
    maxThreadsPerBlock: metadata.maxGroupSize,
    sharedSizeBytes: metadata.ldsBytes,
    constSizeBytes: 0,
    localSizeBytes: metadata.privateBytes,
    numRegs: metadata.vgprs,
    ptxVersion: major * 10 + minor,
    binaryVersion: major * 10 + minor,
    cacheModeCA: 0,
    maxDynamicSharedSizeBytes: sharedMemPerBlock - metadata.ldsBytes,
    preferredShmemCarveout: 0,
  };
}

const activeBlocks = define("&int ptr int size", (call, out, func, groupSize, lds) => {
  expect(groupSize > 0, "the block size is not positive");
  const { code, metadata } = kernelOrFunctionOf(call, func);
  out(groupsPerMultiprocessor(code.context.device.model, metadata, groupSize, lds));
});

const bestBlock = define("&int &int ptr size int", (call, gridOut, blockOut, func, lds, limit) => {
  const { code, metadata } = kernelOrFunctionOf(call, func);
  const { groups, groupSize } = bestGroupSize(code.context.device.model, metadata, lds, limit);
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
    functionAttributes.write(call.memory, out, attributesOf(kernelOrFunctionOf(call, func)));
  }),
  hipFuncGetAttribute: define("&int uint ptr", (call, out, attribute, handle) => {
    const value = Object.values(attributesOf(functions(call).get(handle)))[attribute];
    expect(value !== undefined, `${attribute} is not a hipFunction_attribute`);
    out(value);
  }),
  hipFuncSetAttribute: define("ptr int int", (call, func, attribute, value) => {
    const { maxDynamicSharedSizeBytes } = attributesOf(kernelOrFunctionOf(call, func));
    const fits =
      attribute === MAX_DYNAMIC_LDS_ATTRIBUTE
        ? value >= 0 && value <= maxDynamicSharedSizeBytes
        : attribute === CARVEOUT_ATTRIBUTE && value >= -1 && value <= 100;
    expect(fits, `attribute ${attribute} cannot be ${value}`);
  }),
  hipFuncSetCacheConfig: hint(3),
  hipFuncSetSharedMemConfig: hint(2),

  hipOccupancyMaxActiveBlocksPerMultiprocessor: activeBlocks,
  hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags: activeBlocks,
  hipModuleOccupancyMaxActiveBlocksPerMultiprocessor: activeBlocks,
  hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags: activeBlocks,
  hipOccupancyMaxPotentialBlockSize: bestBlock,
  hipModuleOccupancyMaxPotentialBlockSize: bestBlock,
  hipModuleOccupancyMaxPotentialBlockSizeWithFlags: bestBlock,
};
