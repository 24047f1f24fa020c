import type { Hash } from "node:crypto";
import { createRequire } from "node:module";

/** node:crypto is loaded at the first call, since most runs hash nothing and every start would pay for it. */
export const createHash = (algorithm: "md5" | "sha256"): Hash =>
  createRequire(import.meta.url)("node:crypto").createHash(algorithm);
