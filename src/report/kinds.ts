import type { FindingKind } from "./finding.ts";

export const KIND_DESCRIPTIONS: Record<FindingKind, string> = {
  "out-of-bounds": "An access or copy goes outside an allocation, a device variable, or the LDS or private segment.",
  "use-after-free": "Memory is used after it was freed, returned to a pool, unmapped, closed or unloaded.",
  "invalid-address": "An address is null, wild, or in pageable host memory with XNACK off.",
  "invalid-free": "Memory is freed twice, through an interior pointer, or with the wrong call.",
  "wrong-device": "Another device's memory is used without a grant, or created while another device is current.",
  "double-map": "A mapping overlaps one that exists.",
  "invalid-mapping": "A call breaks a rule of virtual memory management.",
  "no-access": "Memory is mapped, but this device was not granted this access.",
  uninitialized: "An unwritten value decides an address or a branch, or a result computed from one reaches the host.",
  "stream-race": "Two launches, copies or frees touch the same bytes, one writes, and nothing orders them.",
  "data-race": "Two waves of one launch touch the same bytes, one writes, and nothing orders them.",
  deadlock: "Nothing can make progress.",
  "no-code-object": "A binary has no code for the GPU.",
  unavailable: "A name does not exist in a ROCm release.",
  leak: "Something was never freed.",
  "api-error": "A HIP call failed.",
  "numa-policy": "A NUMA preference was left set.",
  advisory: "The program meets a known defect of this ROCm release.",
  "time-limit": "The program was still running when its time was up.",
  unsupported: "The program needs something that hipsan does not implement.",
};
