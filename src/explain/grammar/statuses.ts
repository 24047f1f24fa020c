// Finds a hipError_t in a line, by its name or by the runtime's words for it.
import { describeStatus } from "../../hip/status.ts";

const LAST_CODE = 1100;
/** Programs expect these, and go on. */
const HARMLESS = /Success|NotReady|PeerAccessAlreadyEnabled/;
/** The longer of two descriptions that start alike comes first. */
const STATUSES = Array.from({ length: LAST_CODE }, (_, code) => describeStatus(code) ?? [])
  .flat()
  .filter(({ name }) => !HARMLESS.test(name))
  .sort((a, b) => b.description.length - a.description.length);

/** Frameworks' own words for a status. */
const PARAPHRASES: [RegExp, string][] = [
  [
    /RESOURCE_EXHAUSTED: Out of memory|HIP\w* memory space failed to allocate|unable to allocate ROCm\d* buffer/,
    "hipErrorOutOfMemory",
  ],
  [/No HIP GPUs are available|Could not initialize Tensile host: No devices found/, "hipErrorNoDevice"],
  [/out of resource: shared memory, Required|Shared memory size limit exceeded/, "OutOfResources"],
  [/Launch params \([\d, ]+\) are larger than launch bounds/, "LaunchBounds"],
  [/Duplicate GPU detected/, "ncclInvalidUsage"],
];
/** Unlike "invalid argument" or "out of memory", these can only be a GPU's, whoever prints them. */
const TELLING = STATUSES.map(({ description }) => description).filter(
  (description) =>
    /^[\w -]+$/.test(description) &&
    /ROCm|illegal memory|kernel image|device function|launch|captur|configuration/.test(description),
);
export const OWN_WORDS = new RegExp([...PARAPHRASES.map(([pattern]) => pattern.source), ...TELLING].join("|"));

export const descriptionOf = (name: string): string | undefined =>
  STATUSES.find((status) => status.name === name)?.description;

export function hipStatusIn(text: string): string | undefined {
  const number = /hipError_t\((\d{1,4})\)|\bCode: (\d{1,4}), Mess|\bHIP error (\d{1,4}): hip/
    .exec(text)
    ?.findLast(Boolean);
  const name = number ? describeStatus(Number(number))?.name : /\b(?:hipError|HIP_ERROR_)([A-Z]\w+)/.exec(text)?.[1];
  const named = STATUSES.find((status) => status.name === name || status.name === `hipError${name}`);
  const stated = named ?? STATUSES.find(({ description }) => text.includes(description));
  return stated?.name ?? PARAPHRASES.find(([pattern]) => pattern.test(text))?.[1];
}
