// The ROCm releases, and how their HIP runtimes differ. Struct layouts are not here: the program's soname decides those.

/** What changes from one release to another. */
export interface Behaviour {
  /** A failure stays the last error until it is read; before, every call overwrote it, successes too. */
  stickyLastError: boolean;
  /** A kernel that traps aborts its process; afterwards, its later calls fail instead, unless it asks for the abort. */
  trapAborts: boolean;
  /** hipPointerGetAttributes succeeds on a pointer that HIP does not know. */
  describesUnknownPointers: boolean;
  /** hipFreeAsync and hipPointerGetAttributes accept a null pointer. */
  acceptsNullPointers: boolean;
  /** hipFree waits for the device even when the memory came from a pool. */
  freeWaitsForPoolMemory: boolean;
  /** hipMemcpyAsync from pageable memory returns without waiting up to this size. */
  asyncPageableUploadBytes: number;
  /** hipMemAllocationTypeUncached is accepted. */
  uncachedAllocationType: boolean;
  /** hipMemImportFromShareableHandle takes the descriptor cast to a pointer, not a pointer to it. */
  importsDescriptorByValue: boolean;
  /** hipMemCreate allocates on the current device, whatever its properties ask for. */
  createsOnCurrentDevice: boolean;
  /** Handles of type hipMemHandleTypeFabric can be exported. */
  fabricHandles: boolean;
  /** What hipMemGetAllocationGranularity recommends. */
  recommendedGranularity: number;
  /** The handle 1 names the null stream. */
  legacyStreamHandle: boolean;
  /** A block that the grid's edge cuts short is refused, if the kernel was compiled for whole ones. */
  needsWholeBlocks: boolean;
  /** Waits and queries on a stream, or on its events, are refused during the capture of another. */
  capturesForbidWaits: boolean;
  /** hipEventQuery is such a query. */
  capturesForbidEventQueries: boolean;
  /** sharedMemPerBlockOptin is the size of the LDS, not 0. */
  reportsOptInLds: boolean;
  /** hipMemcpyAsync between pinned or managed buffers of one GPU waits. */
  hostCopiesWait: boolean;
  /** hipModuleLaunchKernel, and every launch on gfx12, takes no grid beyond maxGridSize. */
  limitsGridHeight: boolean;
  /** hipExtGetLastError gives the status of the latest call, and is cleared on its own. */
  separateExtLastError: boolean;
  /** HIP_POINTER_ATTRIBUTE_CONTEXT is answered. */
  pointerContexts: boolean;
  /** So is HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE. */
  pointerIpcCapability: boolean;
  /** Only the arguments within the size in a launch's `extra` are copied. */
  honoursExtraSize: boolean;
  /** hipExtHostRegisterUncached and the hipExtLimitScratch limits are accepted. */
  uncachedRegistration: boolean;
  scratchLimits: boolean;
  /** A launch on a stream of a GPU other than the current one fails. */
  launchesOnCurrentDevice: boolean;
  /** hipMemUnmap waits for every GPU with access, not for the null stream of the memory's own. */
  unmapWaitsForPeers: boolean;
  /** hipHostAlloc takes only CUDA's flags, not all of hipHostMalloc's. */
  checksHostAllocFlags: boolean;
  /** hipHostMallocUncached exists. */
  uncachedPinnedMemory: boolean;
  /** Bad limits, reservations, locations and shapes of hipExtModuleLaunchKernel get the status that CUDA gives. */
  cudaStatuses: boolean;
  /** A copy under capture is checked as one given to hipGraphAddMemcpyNode1D is. */
  checksCapturedCopies: boolean;
  /** With hipMemcpyDefault too, a blocking copy of rows within GPU memory does not wait. */
  rowCopiesGoByPointers: boolean;
  /** The properties count a whole multiprocessor's registers, and a block for each wave that it holds. */
  countsWholeMultiprocessor: boolean;
  /** Mipmapped arrays can be made on Linux. */
  mipmaps: boolean;
  /** A name that hipModuleGetFunction does not find leaves the last error alone. */
  forgetsMissingFunctions: boolean;
  /** Writes of values and waits for them are captured; before, they ran at once. */
  capturesValueOperations: boolean;
}

export interface Release extends Readonly<Behaviour> {
  /** Always three numbers: "7.0.2". */
  readonly name: string;
  /** The number after "libamdhip64.so.". */
  readonly soname: number;
  /** HIP_VERSION, which is 7.15 in ROCm 10.0. Its last five digits are a build number, which is 0 where we do not know it. */
  readonly hipVersion: number;
  /** HIP_VERSION_GITHASH, where only that tells releases apart. */
  readonly gitHash?: string;
}

const OLDEST: Behaviour = {
  stickyLastError: false,
  trapAborts: true,
  describesUnknownPointers: false,
  acceptsNullPointers: false,
  freeWaitsForPoolMemory: true,
  asyncPageableUploadBytes: 0,
  uncachedAllocationType: false,
  importsDescriptorByValue: false,
  createsOnCurrentDevice: false,
  fabricHandles: false,
  recommendedGranularity: 4096,
  legacyStreamHandle: false,
  needsWholeBlocks: false,
  capturesForbidWaits: false,
  capturesForbidEventQueries: false,
  reportsOptInLds: false,
  hostCopiesWait: false,
  limitsGridHeight: false,
  separateExtLastError: false,
  pointerContexts: false,
  pointerIpcCapability: false,
  honoursExtraSize: false,
  uncachedRegistration: false,
  scratchLimits: false,
  launchesOnCurrentDevice: false,
  unmapWaitsForPeers: false,
  checksHostAllocFlags: false,
  uncachedPinnedMemory: false,
  cudaStatuses: false,
  checksCapturedCopies: false,
  rowCopiesGoByPointers: false,
  countsWholeMultiprocessor: false,
  mipmaps: false,
  forgetsMissingFunctions: false,
  capturesValueOperations: false,
};

/** Each change holds from its release on. */
const HISTORY: [name: string, hipVersion: number, changes?: Partial<Behaviour>, gitHash?: string][] = [
  ["5.0.0", 50013601],
  ["5.1.0", 50120531],
  ["5.2.0", 50221151],
  ["5.3.0", 50322061],
  ["5.4.0", 50422801],
  ["5.5.0", 50530201],
  ["5.5.1", 50530202],
  ["5.6.0", 50631061],
  ["5.6.1", 50631062],
  ["5.7.0", 50731921, { needsWholeBlocks: true }],
  ["5.7.1", 50731921],
  ["6.0.0", 60032830, { describesUnknownPointers: true }],
  ["6.0.2", 60032831],
  ["6.1.0", 60140091],
  ["6.1.1", 60140092],
  ["6.1.2", 60140093],
  ["6.2.0", 60241133, { legacyStreamHandle: true, capturesForbidWaits: true }],
  ["6.2.1", 60241134],
  ["6.2.2", 60241134],
  ["6.2.4", 60241134],
  ["6.3.0", 60342131, { reportsOptInLds: true, checksHostAllocFlags: true }],
  ["6.3.1", 60342133],
  ["6.3.2", 60342134],
  ["6.3.3", 60342134],
  [
    "6.4.0",
    60443482,
    { asyncPageableUploadBytes: 2 ** 20, hostCopiesWait: true, limitsGridHeight: true, separateExtLastError: true },
  ],
  ["6.4.1", 60443483],
  ["6.4.2", 60443484, { pointerContexts: true }],
  ["6.4.3", 60443484],
  ["6.4.4", 60443484],
  [
    "7.0.0",
    70051831,
    {
      stickyLastError: true,
      trapAborts: false,
      acceptsNullPointers: true,
      freeWaitsForPoolMemory: false,
      capturesForbidEventQueries: true,
      honoursExtraSize: true,
      uncachedRegistration: true,
      scratchLimits: true,
      uncachedPinnedMemory: true,
      cudaStatuses: true,
    },
    "a3e329ad8",
  ],
  ["7.0.1", 70051831, {}, "a3e329ad8"],
  ["7.0.2", 70051831, { uncachedAllocationType: true }, "7c9236b16"],
  ["7.1.0", 70125424, { importsDescriptorByValue: true }],
  ["7.1.1", 70152802],
  [
    "7.2.0",
    70226015,
    {
      createsOnCurrentDevice: true,
      launchesOnCurrentDevice: true,
      checksCapturedCopies: true,
      rowCopiesGoByPointers: true,
      countsWholeMultiprocessor: true,
      pointerIpcCapability: true,
    },
  ],
  ["7.2.1", 70253211],
  ["7.2.2", 70253211],
  ["7.2.3", 70253211],
  ["7.2.4", 70253211],
  ["7.11.0", 71100000, { recommendedGranularity: 2 ** 21, mipmaps: true }],
  ["7.12.0", 71200000],
  ["7.13.0", 71300000],
  ["7.14.0", 71460850, { fabricHandles: true, unmapWaitsForPeers: true, forgetsMissingFunctions: true }],
  ["10.0.0", 71526333, { capturesValueOperations: true }],
  ["10.1.0", 71600000],
  ["10.2.0", 71700000],
];

/** The major, minor and build numbers of a HIP_VERSION. */
export const hipNumbers = (version: number): number[] => [
  Math.floor(version / 10_000_000),
  Math.floor(version / 100_000) % 100,
  version % 100_000,
];

export const hipVersionOf = (major: number, minor: number, build = 0): number =>
  major * 10_000_000 + minor * 100_000 + build;

function listReleases(): Release[] {
  let behaviour = OLDEST;
  return HISTORY.map(([name, hipVersion, changes, gitHash]) => {
    behaviour = { ...behaviour, ...changes };
    return { ...behaviour, name, soname: hipNumbers(hipVersion)[0], hipVersion, gitHash };
  });
}

/** Oldest first. */
export const RELEASES: readonly Release[] = listReleases();

/** Orders versions such as "6.4" and "7.0.2"; a missing number counts as 0. */
export function compareVersions(a: string, b: string): number {
  const [left, right] = [a, b].map((version) => version.split(".").map(Number));
  return [0, 1, 2].reduce((order, at) => order || (left[at] ?? 0) - (right[at] ?? 0), 0);
}

/** "6.4" and "6" name the newest release that starts so. */
export function findRelease(version: string): Release | undefined {
  return RELEASES.findLast(({ name }) => `${name}.`.startsWith(`${version}.`));
}

/** The release that stands for one that hipsan does not list: the newest before it with the same first number. */
export function releaseBefore(version: string): Release | undefined {
  if (!/^\d+(\.\d+){1,2}$/.test(version)) return undefined;
  const major = `${Number.parseInt(version, 10)}.`;
  return RELEASES.findLast(({ name }) => name.startsWith(major) && compareVersions(name, version) <= 0);
}

/** The newest release with this HIP_VERSION, or else with its major and minor numbers. */
export function releaseWithHip(version: number): Release | undefined {
  const series = RELEASES.filter(({ hipVersion }) => Math.floor(hipVersion / 1e5) === Math.floor(version / 1e5));
  return series.findLast(({ hipVersion }) => hipVersion === version) ?? series.at(-1);
}

export function newestRelease(soname: number): Release {
  return RELEASES.findLast((release) => release.soname === soname) ?? RELEASES[RELEASES.length - 1];
}
