// Known defects of ROCm releases, from public reports. Their versions are those reported, not proven bounds.
import type { Finding, Site } from "../report/finding.ts";
import { compareVersions } from "./releases.ts";

interface Advisory {
  /** The functions and enumerators that it concerns. */
  names: string[];
  /** The first release that it was reported on, if the report gives one, and the first after those. */
  from?: string;
  before?: string;
  /** As the report words it. */
  versions: string;
  /** The processors that it was seen on, where it is thought to depend on them. */
  gpus?: string[];
  symptom: string;
  help: string;
  source: string;
  confirmed: string;
  /** It holds for every release in its range, or is meant, so it says little about one run. */
  general?: boolean;
}

const POOL = ["hipMallocAsync", "hipMallocFromPoolAsync"];
const ROCM = "https://github.com/ROCm/";
const CHANGELOG = `${ROCM}rocm-systems/blob/develop/projects/clr/CHANGELOG.md`;
const BY_AMD = "confirmed by AMD";
const OPEN = "open, and not confirmed by AMD";

// biome-ignore format: a table
const ADVISORIES: Advisory[] = [
  { names: POOL, from: "7.2", before: "7.3", versions: "7.2.2 with the driver of Linux 6.8", gpus: ["gfx1100", "gfx1101"],
    symptom: "can report no memory or crash, even for 64 bytes, where rocminfo says \"VMM Support: NO\"",
    help: "install amdgpu-dkms.", source: `${ROCM}ROCm/issues/6178`, confirmed: "AMD suggested the cure and the reporter confirmed it" },
  { names: POOL, from: "7.2", before: "7.3", versions: "7.2", gpus: ["gfx1030"],
    symptom: "can give buffers that read back as zeros when blocks are freed on a second stream",
    help: "set the pool's release threshold to UINT64_MAX, or use hipMalloc.", source: `${ROCM}rocm-systems/issues/10943`, confirmed: OPEN },
  { names: [...POOL, "hipMemMap"], from: "7.2.1", before: "7.3", versions: "7.2.1 with the in-tree driver", gpus: ["gfx1201"],
    symptom: "can give memory that reads zeros and loses stores for its first 2 ms",
    help: "for pools, set DEBUG_HIP_MEM_POOL_VMHEAP=0.", source: `${ROCM}rocm-systems/issues/11693`, confirmed: OPEN },
  { names: POOL, from: "7.2.1", versions: "7.2.4 and nightly builds of August 2026", gpus: ["gfx1100", "gfx1201"],
    symptom: "leaks device memory when it fails, and frees twice at exit",
    help: "avoid pool requests that can fail.", source: `${ROCM}rocm-systems/pull/11643`, confirmed: `${BY_AMD}; the fix is open` },
  { names: POOL, from: "6.3.3", before: "7.0", versions: "6.3.3, and fixed in 7.0 according to Kokkos",
    symptom: "can run out of memory where hipMalloc does not",
    help: "upgrade to 7.0, or use hipMalloc.", source: `${ROCM}hip/issues/3775`, confirmed: "closed; not seen confirmed by AMD" },
  { names: POOL, from: "7.0", versions: "7.0 and later, as an intended change", general: true,
    symptom: "gives memory for which hipFree no longer waits for the device",
    help: "synchronise before hipFree, or free with hipFreeAsync.", source: CHANGELOG, confirmed: BY_AMD },
  { names: ["hipFreeAsync"], before: "7.0", versions: "releases before 7.0", general: true,
    symptom: "returns hipErrorInvalidValue for a null pointer",
    help: "test for null first.", source: CHANGELOG, confirmed: BY_AMD },
  { names: POOL, before: "7.11", versions: "releases before the fix in 7.11", general: true,
    symptom: "can deadlock behind a long kernel on another stream",
    help: "upgrade to 7.11, or allocate before launching a persistent kernel.", source: CHANGELOG, confirmed: BY_AMD },
  { names: ["hipMemRelease"], from: "6.4.0", before: "6.4.2", versions: "6.4.0, and fixed in 6.4.2",
    symptom: "does not free the physical memory",
    help: "upgrade to 6.4.2.", source: `${ROCM}hip/issues/3781`, confirmed: BY_AMD },
  { names: ["hipMemRelease"], from: "7.2", versions: "the releases current in May 2026", gpus: ["gfx942"], general: true,
    symptom: "leaves the memory unusable for as long as its address range stays reserved",
    help: "free the range and reserve it again.", source: "https://github.com/vllm-project/vllm/pull/43022", confirmed: "not confirmed by AMD; vLLM merged the workaround" },
  { names: ["hipMemSetAccess"], from: "7.2", before: "7.3", versions: "7.2", gpus: ["gfx942", "gfx950"],
    symptom: "sometimes rejects a later mapping within one reservation",
    help: "no workaround is verified, so check its status.", source: `${ROCM}rocm-systems/issues/2516`, confirmed: "fixes were proposed; none was seen merged" },
  { names: ["hipMemUnmap"], from: "6.0", before: "7.0", versions: "6.x in January 2025", general: true,
    symptom: "makes hipMemAddressFree fail when one call unmaps several mappings",
    help: "unmap each mapping on its own (inferred from the report).", source: `${ROCM}ROCR-Runtime/issues/285`, confirmed: "closed; the outcome was not seen" },
  { names: ["hipMemMap", "hipMemUnmap"], before: "7.14", versions: "releases before the fix in 7.14", general: true,
    symptom: "can hang on the null stream, and unmapping does not wait for every device that has access",
    help: "upgrade to 7.14, or synchronise all peers first.", source: `${ROCM}rocm-systems/pull/6982`, confirmed: BY_AMD },
  { names: ["hipMemMap", "hipMemUnmap"], from: "7.2", versions: "the releases current in July 2026", general: true,
    symptom: "can crash when several threads make virtual memory calls at once, and unmapping leaks a descriptor",
    help: "hold one lock round all virtual memory calls.", source: `${ROCM}mori/pull/455`, confirmed: "stated by AMD's mori team" },
  { names: ["hipMemAllocationTypeUncached"], from: "7.0.2", before: "7.1", versions: "the build with git hash 7c9236b16",
    symptom: "has a known issue whose symptom is not given",
    help: "use hipMemAllocationTypePinned on that build.", source: `${ROCM}mori/pull/480`, confirmed: "stated only by a guard in AMD's mori" },
  { names: ["hipGraphExecDestroy"], from: "7.13", before: "7.14", versions: "builds between 7.13 and 7.14",
    symptom: "unmaps memory that the captured graph allocated and did not free",
    help: "upgrade to 7.14.", source: `${ROCM}rocm-libraries/issues/8105`, confirmed: BY_AMD },
  { names: ["hipIpcGetMemHandle"], from: "7.2.1", before: "7.3", versions: "7.2.1", gpus: ["gfx1201"],
    symptom: "always returns hipErrorInvalidValue when HSA_ENABLE_IPC_MODE_LEGACY=1",
    help: "unset that variable.", source: `${ROCM}rocm-systems/issues/2209`, confirmed: "one user's finding" },
];

export const ADVISED_NAMES: ReadonlySet<string> = new Set(ADVISORIES.flatMap(({ names }) => names));

export interface AdviceQuery {
  releases: readonly string[];
  /** Processors; any, if absent. */
  gpus?: readonly string[];
  /** Leaves out the general ones, for a single run or log. */
  reportedOnly?: boolean;
}

export interface Advice {
  advisory: Advisory;
  /** The first of its names that is used, and the releases asked about on which it is. */
  name: string;
  releases: string[];
}

export function adviceFor(uses: (name: string, release: string) => boolean, query: AdviceQuery): Advice[] {
  return ADVISORIES.flatMap((advisory) => {
    const { from = "0", before = "999", gpus, general } = advisory;
    if (general && query.reportedOnly) return [];
    if (gpus && query.gpus && !gpus.some((gpu) => query.gpus?.includes(gpu))) return [];
    const inRange = query.releases.filter(
      (name) => compareVersions(name, from) >= 0 && compareVersions(name, before) < 0,
    );
    const name = advisory.names.find((each) => inRange.some((release) => uses(each, release)));
    return name ? [{ advisory, name, releases: inRange.filter((release) => uses(name, release)) }] : [];
  });
}

export function advisoryFinding({ advisory, name }: Advice, sites: Site[]): Finding {
  const { symptom, versions, gpus, source, confirmed, help } = advisory;
  return {
    kind: "advisory",
    severity: "warning",
    message: `${name} ${symptom}`,
    count: 1,
    sites,
    notes: [
      `reported for ROCm: ${versions}${gpus ? `, on ${gpus.join(" and ")}` : ""}.`,
      `source: ${source} (${confirmed}).`,
    ],
    help,
  };
}
