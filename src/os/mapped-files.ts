import { readFileSync } from "node:fs";

export interface MappedFile {
  low: number;
  high: number;
  path: string;
}

/** The files in a process's address space, in order of address. None once it has ended. */
export function mappedFiles(pid: number): MappedFile[] {
  try {
    const lines = readFileSync(`/proc/${pid}/maps`, "utf8").matchAll(/^(\w+)-(\w+) [^/\n]*(\/.*)$/gm);
    return [...lines].map(([, low, high, path]) => ({
      low: Number.parseInt(low, 16),
      high: Number.parseInt(high, 16),
      path,
    }));
  } catch {
    return [];
  }
}
