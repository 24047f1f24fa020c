import type { Finding, Site } from "../report/finding.ts";
import type { ReleaseSet } from "./release-set.ts";

/** One of HIP's names, used by a source or imported by a binary on these releases. */
export interface Usage {
  name: string;
  releases: ReleaseSet;
  site: Site;
}

/** A finding, and the cells of the table that it marks. */
export interface Concern {
  finding: Finding;
  releases: ReleaseSet;
  /** Processors; all, if absent. */
  gpus?: readonly string[];
}
