// hipDeviceProp_t in its two layouts, and the attributes that give the same figures one at a time.
import { formatTargetId } from "../code/target-id.ts";
import { deviceTarget } from "../machine/models.ts";
import { MAX_GROUP_SIZE } from "../machine/occupancy.ts";
import type { Context } from "../machine/process.ts";
import { array, bytes, type CType, type Struct, struct, text } from "./struct.ts";

const INT_MAX = 2 ** 31 - 1;
/** Bit fields: atomics, doubles, votes, shuffles, system fences and 3D grids; no funnel shifts or surfaces. */
const ARCH_FEATURES = 0b0_1001_0111_1111_1111;

export type Properties = Record<string, number | number[] | string | Uint8Array>;

/** Fields that are left out are zero: textures, surfaces and what only other vendors have. */
export function propertiesOf({ device, process }: Context) {
  const { model } = device;
  const [, major, minor, stepping] = /^gfx(\d+)(\d)(.)$/.exec(model.target) ?? [];
  const threads = model.simdsPerMultiprocessor * model.wavesPerSimd * model.waveSize;
  const xnack = Number(process.xnack);
  return {
    name: model.name,
    gcnArchName: formatTargetId(deviceTarget(model, process.xnack)),
    gcnArch: 100 * Number(major) + 10 * Number(minor) + Number.parseInt(stepping, 16),
    major: Number(major),
    minor: Number(minor),
    uuid: Buffer.from(device.uuid),
    pciBusID: device.pciBus,
    totalGlobalMem: model.memoryBytes,
    totalConstMem: INT_MAX,
    memPitch: INT_MAX,
    sharedMemPerBlock: model.ldsPerGroup,
    sharedMemPerMultiprocessor: model.ldsPerGroup,
    maxSharedMemoryPerMultiProcessor: model.ldsPerGroup,
    regsPerBlock: 65536,
    regsPerMultiprocessor: 65536,
    warpSize: model.waveSize,
    maxThreadsPerBlock: MAX_GROUP_SIZE,
    maxThreadsDim: [MAX_GROUP_SIZE, MAX_GROUP_SIZE, MAX_GROUP_SIZE],
    maxGridSize: [INT_MAX, 65536, 65536],
    multiProcessorCount: model.multiprocessors,
    maxThreadsPerMultiProcessor: threads,
    maxBlocksPerMultiProcessor: Math.floor(threads / MAX_GROUP_SIZE),
    clockRate: model.clockKhz,
    clockInstructionRate: 1_000_000,
    memoryClockRate: model.memoryClockKhz,
    memoryBusWidth: model.memoryBusBits,
    l2CacheSize: model.l2Bytes,
    persistingL2CacheMaxSize: model.l2Bytes,
    textureAlignment: 256,
    texturePitchAlignment: 256,
    surfaceAlignment: 256,
    arch: ARCH_FEATURES,
    asyncEngineCount: 8,
    asicRevision: 1,
    ECCEnabled: Number(model.hasSramEcc),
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
      virtualMemoryManagement streamWaitValue fineGrain`),
    // In no struct, but attributes.
    physicalMultiProcessorCount: model.computeUnits,
    wallClockRate: 100_000,
    numberOfXccs: model.dies,
    maxVgprsPerThread: Math.min(model.vgprsPerSimd, model.waveSize === 64 ? 512 : 256),
    pciChipId: model.pciDeviceId,
  };
}

const words = (list: string): string[] => list.trim().split(/\s+/);
const flags = (names: string): object => Object.fromEntries(words(names).map((name) => [name, 1]));

/** Fields are `int` unless a type follows the name: `:z` for 8 bytes, `:3` for an array of `int`. */
function layout(fields: string): Struct<Properties> {
  const named: Record<string, "int" | "size" | CType<string> | CType<Uint8Array>> = {
    "": "int",
    z: "size",
    text: text(256),
    uuid: bytes(16),
  };
  const members = words(fields).map((field) => {
    const [name, type = ""] = field.split(":");
    return [name, named[type] ?? array("int", Number(type))];
  });
  return struct(Object.fromEntries(members)) as Struct<Properties>;
}

const COOPERATIVE_FIELDS = `cooperativeMultiDeviceUnmatchedFunc cooperativeMultiDeviceUnmatchedGridDim
  cooperativeMultiDeviceUnmatchedBlockDim cooperativeMultiDeviceUnmatchedSharedMem`;

/** Before ROCm 6. */
export const oldProperties = (): Struct<Properties> =>
  layout(`name:text totalGlobalMem:z sharedMemPerBlock:z regsPerBlock warpSize maxThreadsPerBlock maxThreadsDim:3
    maxGridSize:3 clockRate memoryClockRate memoryBusWidth totalConstMem:z major minor multiProcessorCount l2CacheSize
    maxThreadsPerMultiProcessor computeMode clockInstructionRate arch concurrentKernels pciDomainID pciBusID pciDeviceID
    maxSharedMemoryPerMultiProcessor:z isMultiGpuBoard canMapHostMemory gcnArch gcnArchName:text integrated
    cooperativeLaunch cooperativeMultiDeviceLaunch textureLimits:7 hdpMemFlushCntl:z hdpRegFlushCntl:z memPitch:z
    textureAlignment:z texturePitchAlignment:z kernelExecTimeoutEnabled ECCEnabled tccDriver ${COOPERATIVE_FIELDS}
    isLargeBar asicRevision managedMemory directManagedMemAccessFromHost concurrentManagedAccess pageableMemoryAccess
    pageableMemoryAccessUsesHostPageTables`);

export const newProperties = (): Struct<Properties> =>
  layout(`name:text uuid:uuid luid:2 luidDeviceNodeMask totalGlobalMem:z sharedMemPerBlock:z regsPerBlock warpSize
    memPitch:z maxThreadsPerBlock maxThreadsDim:3 maxGridSize:3 clockRate totalConstMem:z major minor textureAlignment:z
    texturePitchAlignment:z deviceOverlap multiProcessorCount kernelExecTimeoutEnabled integrated canMapHostMemory
    computeMode textureLimits:26 surfaceLimits:14 surfaceAlignment:z concurrentKernels ECCEnabled pciBusID pciDeviceID
    pciDomainID tccDriver asyncEngineCount unifiedAddressing memoryClockRate memoryBusWidth l2CacheSize
    persistingL2CacheMaxSize maxThreadsPerMultiProcessor streamPrioritiesSupported globalL1CacheSupported
    localL1CacheSupported sharedMemPerMultiprocessor:z regsPerMultiprocessor managedMemory isMultiGpuBoard
    multiGpuBoardGroupID hostNativeAtomicSupported singleToDoublePrecisionPerfRatio pageableMemoryAccess
    concurrentManagedAccess computePreemptionSupported canUseHostPointerForRegisteredMem cooperativeLaunch
    cooperativeMultiDeviceLaunch sharedMemPerBlockOptin:z pageableMemoryAccessUsesHostPageTables
    directManagedMemAccessFromHost maxBlocksPerMultiProcessor accessPolicyMaxWindowSize reservedSharedMemPerBlock:z
    hostRegisterSupported sparseHipArraySupported hostRegisterReadOnlySupported timelineSemaphoreInteropSupported
    memoryPoolsSupported gpuDirect:3 memoryPoolSupportedHandleTypes deferredMappingHipArraySupported ipcEventSupported
    clusterLaunch unifiedFunctionPointers reserved:95 gcnArchName:text maxSharedMemoryPerMultiProcessor:z
    clockInstructionRate arch hdpMemFlushCntl:z hdpRegFlushCntl:z ${COOPERATIVE_FIELDS} isLargeBar asicRevision`);

// hipDeviceAttribute_t in order, each as the property that answers it. "0" is always zero, and "-" is refused.
const COMMON_ATTRIBUTES = `ECCEnabled 0 asyncEngineCount canMapHostMemory canUseHostPointerForRegisteredMem clockRate
  0 0 concurrentKernels concurrentManagedAccess cooperativeLaunch cooperativeMultiDeviceLaunch deviceOverlap
  directManagedMemAccessFromHost globalL1CacheSupported hostNativeAtomicSupported integrated 0 0 l2CacheSize
  localL1CacheSupported - 0 major managedMemory maxBlocksPerMultiProcessor maxThreadsDim.0 maxThreadsDim.1
  maxThreadsDim.2 maxGridSize.0 maxGridSize.1 maxGridSize.2 0 - - - - - - 0 - 0 0 0 0 - - - - 0 0 0 - 0 - -
  maxThreadsPerBlock maxThreadsPerMultiProcessor memPitch memoryBusWidth memoryClockRate minor 0 multiProcessorCount -
  pageableMemoryAccess 0 pciBusID 0 0 persistingL2CacheMaxSize regsPerBlock regsPerMultiprocessor 0 sharedMemPerBlock 0
  sharedMemPerMultiprocessor - streamPrioritiesSupported surfaceAlignment - textureAlignment texturePitchAlignment
  totalConstMem totalGlobalMem unifiedAddressing - warpSize memoryPoolsSupported virtualMemoryManagement
  hostRegisterSupported memoryPoolSupportedHandleTypes`;
const FIRST_AMD_ATTRIBUTE = 10_000;
const AMD_ATTRIBUTES = `clockInstructionRate - maxSharedMemoryPerMultiProcessor - - 0 0 ${COOPERATIVE_FIELDS}
  isLargeBar asicRevision streamWaitValue 0 physicalMultiProcessorCount fineGrain wallClockRate numberOfXccs
  maxVgprsPerThread pciChipId`;

/** The two attributes that write a pointer where the others write an `int`. */
export const POINTER_ATTRIBUTES = [FIRST_AMD_ATTRIBUTE + 5, FIRST_AMD_ATTRIBUTE + 6];

export function attributeOf(context: Context, attribute: number): number | undefined {
  const source = words(COMMON_ATTRIBUTES)[attribute] ?? words(AMD_ATTRIBUTES)[attribute - FIRST_AMD_ATTRIBUTE] ?? "-";
  if (source === "-") return undefined;
  if (source === "0") return 0;
  const [name, index] = source.split(".");
  const value = (propertiesOf(context) as Properties)[name];
  return Math.min(Array.isArray(value) ? value[Number(index)] : Number(value), INT_MAX);
}
