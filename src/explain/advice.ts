// What to do next, given what the logs already hold and what they say of the machine.
import { findRelease, releaseBefore } from "../hip/releases.ts";
import { findModel, MAX_GPUS } from "../machine/models.ts";
import type { Framework, Setting } from "./grammar/setting.ts";

export interface Evidence {
  setting: Setting;
  hasDmesg: boolean;
  hasTrace: boolean;
  /** The least number of GPUs that the faults and ranks show. */
  gpus: number;
  /** The GPU that failed. */
  device?: number;
}

/** Joins sentences that each start in lower case, as a finding's help does. */
export const sentences = (...parts: (string | undefined | false)[]): string | undefined =>
  parts
    .filter((part) => typeof part === "string")
    .map((part, index) => (index > 0 && !part.startsWith("hipsan") ? part[0].toUpperCase() + part.slice(1) : part))
    .join(" ") || undefined;

const GRAPHS_OFF: Partial<Record<Framework, string>> = {
  vLLM: "--enforce-eager",
  SGLang: "--disable-cuda-graph",
  JAX: "XLA_FLAGS=--xla_gpu_enable_command_buffer=",
  "llama.cpp": "GGML_CUDA_DISABLE_GRAPHS=1",
};
const graphsOff = ({ frameworks }: Setting): string | undefined =>
  frameworks.map((name) => GRAPHS_OFF[name]).find(Boolean);

export function withoutGraphs({ setting }: Evidence): string {
  const option = graphsOff(setting);
  return `a run without graphs${option ? ` (${option})` : ""} shows whether the work itself is sound.`;
}

export function ownChecks({ setting }: Evidence): string | undefined {
  if (!setting.frameworks.includes("Kokkos")) return undefined;
  return "a build with Kokkos_ENABLE_DEBUG_BOUNDS_CHECK=ON names a View whose index is out of range.";
}

/** The settings that would show what these logs do not. */
export function moreEvidence(
  { setting, hasDmesg, hasTrace }: Evidence,
  isAccess: boolean,
  namesKernel = false,
): string {
  const { frameworks } = setting;
  const isServer = frameworks.includes("vLLM") || frameworks.includes("SGLang");
  const variables = [
    !hasTrace && "AMD_LOG_LEVEL=4",
    "AMD_SERIALIZE_KERNEL=3 AMD_SERIALIZE_COPY=3 AMD_LOG_ASYNC=0",
    isAccess && "HSA_DISABLE_FRAGMENT_ALLOCATOR=1",
    isAccess && (isServer || frameworks.includes("PyTorch")) && "PYTORCH_NO_CUDA_MEMORY_CACHING=1",
  ];
  const eager = graphsOff(setting) ? ` and ${graphsOff(setting)}` : "";
  const dmesg = hasDmesg ? "" : ", and add dmesg";
  const goal = namesKernel ? "to see the launch's arguments" : "to find the launch";
  return `${goal}, run again with ${variables.filter(Boolean).join(" ")}${eager}${dmesg}.`;
}

/** Made of hipsan's own names and numbers alone, never of a log's text. */
export function runCommand({ setting, gpus, device }: Evidence): string {
  const model = findModel(setting.product ?? "") ?? findModel(setting.targetOf(device) ?? "");
  const count = Math.min(Math.max(gpus, setting.count ?? 0), MAX_GPUS);
  const release = setting.release && (findRelease(setting.release) ?? releaseBefore(setting.release));
  const options = [
    model && `--gpu ${model.id}`,
    (count > 1 || setting.count === 1) && `--gpus ${count}`,
    release && `--rocm ${release.name}`,
  ];
  return `to look for the bug without a GPU, run a small case: ${["hipsan run", ...options, "-- COMMAND"].filter(Boolean).join(" ")}`;
}
