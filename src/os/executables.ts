// Where programs and ROCm's tools are looked for.
import { delimiter, join } from "node:path";

export const pathFolders = (): string[] => (process.env.PATH ?? "").split(delimiter);

export const inRocm = (folder: string, { ROCM_PATH = "/opt/rocm" } = process.env): string => join(ROCM_PATH, folder);
