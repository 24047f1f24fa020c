// What hipDeviceProp_t holds, and the attributes that give the same figures one at a time.
import { formatTargetId } from "../code/target-id.ts";
import { deviceTarget, type GpuModel } from "../machine/models.ts";
import { MAX_GROUP_SIZE } from "../machine/occupancy.ts";
import type { Context } from "../machine/process.ts";
import { hipDeviceAttribute_t } from "./abi/types.generated.ts";
import type { Release } from "./releases.ts";

const INT_MAX = 2 ** 31 - 1;
/** Bit fields: atomics, doubles, votes, shuffles, system fences and 3D grids; no funnel shifts or surfaces. */
const ARCH_FEATURES = 0b0_1001_0111_1111_1111;
export const MAX_GRID = [INT_MAX, 65536, 65536];

/** Of textures and arrays. `slices` goes for layers too. */
export const IMAGE_LIMITS = { side: 16384, slices: 8192, linearTexels: 2 ** 27, linearBytes: INT_MAX, alignment: 256 };

function imageProperties() {
  const { side, slices, linearBytes } = IMAGE_LIMITS;
  const shapes = {
    "1D": side,
    "2D": [side, side],
    "3D": [side, side, slices],
    "1DLayered": [side, slices],
    "2DLayered": [side, side, slices],
  };
  const limits = Object.entries(shapes).flatMap(([shape, most]) =>
    ["maxTexture", "maxSurface"].map((kind) => [kind + shape, most]),
  );
  return {
    ...Object.fromEntries(limits),
    maxTexture1DLinear: linearBytes,
    maxTexture1DMipmap: linearBytes,
    imageSupport: 1,
  } as object;
}

/** gfx90a is 9, 0 and 10. */
export function processorNumbers({ target }: GpuModel): { major: number; minor: number; stepping: number } {
  const [, major, minor, stepping] = /^gfx(\d+)(\d)(.)$/.exec(target) ?? [];
  return { major: Number(major), minor: Number(minor), stepping: Number.parseInt(stepping, 16) };
}

/** Fields that are left out are zero, as they are in the real runtime. That goes for ECCEnabled too. */
function describe({ device, process }: Context, release: Release) {
  const { model } = device;
  const { major, minor, stepping } = processorNumbers(model);
  const threads = model.simdsPerMultiprocessor * model.wavesPerSimd * model.waveSize;
  const mostVgprs = Math.min(model.vgprsPerSimd, model.waveSize === 64 ? 512 : 256);
  const isWhole = release.countsWholeMultiprocessor;
  const registers = model.simdsPerMultiprocessor * (isWhole ? model.vgprsPerSimd * model.waveSize : mostVgprs * 64);
  const xnack = Number(process.xnack);
  return {
    name: model.name,
    gcnArchName: formatTargetId(deviceTarget(model, process.xnack)),
    gcnArch: 100 * major + 10 * minor + stepping,
    major,
    minor,
    uuid: { bytes: Buffer.from(device.uuid) },
    pciBusID: device.pciBus,
    totalGlobalMem: model.memoryBytes,
    totalConstMem: INT_MAX,
    memPitch: INT_MAX,
    sharedMemPerBlock: model.ldsPerGroup,
    sharedMemPerBlockOptin: release.reportsOptInLds ? model.ldsPerGroup : 0,
    sharedMemPerMultiprocessor: model.ldsPerGroup,
    maxSharedMemoryPerMultiProcessor: model.ldsPerGroup,
    regsPerBlock: registers,
    regsPerMultiprocessor: registers,
    warpSize: model.waveSize,
    maxThreadsPerBlock: MAX_GROUP_SIZE,
    maxThreadsDim: [MAX_GROUP_SIZE, MAX_GROUP_SIZE, MAX_GROUP_SIZE],
    maxGridSize: MAX_GRID,
    multiProcessorCount: model.multiprocessors,
    maxThreadsPerMultiProcessor: threads,
    maxBlocksPerMultiProcessor: Math.floor(threads / (isWhole ? model.waveSize : MAX_GROUP_SIZE)),
    clockRate: model.clockKhz,
    clockInstructionRate: 1_000_000,
    memoryClockRate: model.memoryClockKhz,
    memoryBusWidth: model.memoryBusBits,
    l2CacheSize: model.l2Bytes,
    persistingL2CacheMaxSize: model.l2Bytes,
    textureAlignment: IMAGE_LIMITS.alignment,
    texturePitchAlignment: IMAGE_LIMITS.alignment,
    surfaceAlignment: IMAGE_LIMITS.alignment,
    ...(model.hasImages && imageProperties()),
    arch: ARCH_FEATURES,
    asyncEngineCount: 8,
    asicRevision: 1,
    integrated: Number(model.integrated),
    canUseHostPointerForRegisteredMem: Number(model.integrated),
    directManagedMemAccessFromHost: Number(model.integrated),
    pageableMemoryAccess: xnack,
    memoryPoolSupportedHandleTypes: 1,
    ...flags(`deviceOverlap canMapHostMemory concurrentKernels unifiedAddressing streamPrioritiesSupported
      globalL1CacheSupported localL1CacheSupported managedMemory concurrentManagedAccess hostNativeAtomicSupported
      cooperativeLaunch cooperativeMultiDeviceLaunch cooperativeMultiDeviceUnmatchedFunc
      cooperativeMultiDeviceUnmatchedGridDim cooperativeMultiDeviceUnmatchedBlockDim
      cooperativeMultiDeviceUnmatchedSharedMem hostRegisterSupported memoryPoolsSupported ipcEventSupported isLargeBar
      virtualMemoryManagementSupported canUseStreamWaitValue fineGrainSupport dmaBufSupported`),
    // In no struct, but attributes.
    physicalMultiProcessorCount: model.multiprocessors,
    wallClockRate: 100_000,
    numberOfXccs: model.dies,
    maxAvailableVgprsPerThread: mostVgprs,
    handleTypeFabricSupported: Number(release.fabricHandles),
    pciChipId: model.pciDeviceId,
  };
}

interface Description {
  release: Release;
  properties: ReturnType<typeof describe>;
  byLowerCaseName: Map<string, unknown>;
}

/** Libraries ask before every launch. */
const descriptions = new WeakMap<Context, Description>();

function descriptionOf(context: Context, release: Release): Description {
  let description = descriptions.get(context);
  if (description?.release !== release) {
    const properties = describe(context, release);
    const byLowerCaseName = new Map(Object.entries(properties).map(([name, value]) => [name.toLowerCase(), value]));
    description = { release, properties, byLowerCaseName };
    descriptions.set(context, description);
  }
  return description;
}

/** The same object each time. */
export const propertiesOf = (context: Context, release: Release) => descriptionOf(context, release).properties;

const words = (list: string): string[] => list.trim().split(/\s+/);
const flags = (names: string): object => Object.fromEntries(words(names).map((name) => [name, 1]));

/** An attribute is the property of the same name, in whatever case, unless it is here. */
const RENAMED: Record<string, string> = {
  ComputeCapabilityMajor: "major",
  ComputeCapabilityMinor: "minor",
  MaxBlockDimX: "maxThreadsDim.0",
  MaxBlockDimY: "maxThreadsDim.1",
  MaxBlockDimZ: "maxThreadsDim.2",
  MaxGridDimX: "maxGridSize.0",
  MaxGridDimY: "maxGridSize.1",
  MaxGridDimZ: "maxGridSize.2",
  MaxPitch: "memPitch",
  MaxRegistersPerBlock: "regsPerBlock",
  MaxRegistersPerMultiprocessor: "regsPerMultiprocessor",
  MaxSharedMemoryPerBlock: "sharedMemPerBlock",
  MaxTexture1DWidth: "maxTexture1D",
  MaxTexture2DWidth: "maxTexture2D.0",
  MaxTexture2DHeight: "maxTexture2D.1",
  MaxTexture3DWidth: "maxTexture3D.0",
  MaxTexture3DHeight: "maxTexture3D.1",
  MaxTexture3DDepth: "maxTexture3D.2",
  TotalConstantMemory: "totalConstMem",
};
/** The header has these for other vendors' GPUs. */
const REFUSED =
  /^(Unused|Luid$|MaxThreadsDim|TccDriver|SingleToDouble|MaxSurface(?!1D$)|MaxTexture(2D(Gather|Linear|Mipmap)|3DAlt|\w+Layered))/;

/** These two write a pointer where the others write an `int`. */
export const POINTER_ATTRIBUTES: number[] = [
  hipDeviceAttribute_t.hipDeviceAttributeHdpMemFlushCntl,
  hipDeviceAttribute_t.hipDeviceAttributeHdpRegFlushCntl,
];

const ATTRIBUTE_NAMES = new Map<number, string>(
  Object.entries(hipDeviceAttribute_t).map(([name, value]) => [value, name.slice("hipDeviceAttribute".length)]),
);

export function attributeOf(context: Context, release: Release, attribute: number): number | undefined {
  const attributeName = ATTRIBUTE_NAMES.get(attribute);
  if (!attributeName || REFUSED.test(attributeName)) return undefined;
  const [name, index] = (RENAMED[attributeName] ?? attributeName).toLowerCase().split(".");
  const value = descriptionOf(context, release).byLowerCaseName.get(name) ?? 0;
  return Math.min(Array.isArray(value) ? value[Number(index)] : Number(value), INT_MAX);
}
