import type { AccessServices, AccessUnit } from "./contract.ts";

export function createAccessUnit(_services: AccessServices): AccessUnit {
  throw new Error("memory accesses are not implemented");
}
