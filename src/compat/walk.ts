// Lists the files under the paths that the user named.
import { type Dirent, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/user-error.ts";
import { systemReason } from "../os/text-file.ts";

export interface FoundFile {
  path: string;
  /** The user named it, and not a folder above it. */
  named: boolean;
}

/** Each file comes once, however many links lead to it. Links to folders are followed only where they are named. */
export function walk(paths: readonly string[], note: (text: string) => void): FoundFile[] {
  const files = new Map<string, FoundFile>();
  const visit = (folder: string, real: string, named: boolean): void => {
    let entries: Dirent[];
    try {
      entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
    } catch (error) {
      if (named) throw error;
      note(`cannot read ${folder}: ${systemReason(error)}`);
      return;
    }
    const has = (wanted: string): boolean => entries.some(({ name }) => name === wanted);
    if (!named && has("hip_runtime_api.h") && has("hip_common.h")) {
      note(`${folder} is a copy of HIP's own headers, and was left out`);
      return;
    }
    for (const entry of entries) {
      if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
      const [path, realPath] = [join(folder, entry.name), join(real, entry.name)];
      if (entry.isDirectory()) visit(path, realPath, false);
      const target = entry.isFile() ? realPath : entry.isSymbolicLink() ? linkedFile(path) : undefined;
      if (target && (entry.isFile() ? !files.get(target)?.named : !files.has(target))) {
        files.set(target, { path, named: false });
      }
    }
  };
  for (const path of paths) {
    try {
      const status = statSync(path);
      if (status.isDirectory()) visit(path, realpathSync(path), true);
      else if (status.isFile()) files.set(realpathSync(path), { path, named: true });
      else throw new Error("it is neither a file nor a folder");
    } catch (error) {
      throw new UserError(`cannot read ${path}: ${systemReason(error)}`);
    }
  }
  return [...files.values()];
}

function linkedFile(link: string): string | undefined {
  try {
    return statSync(link).isFile() ? realpathSync(link) : undefined;
  } catch {
    // It dangles or loops.
    return undefined;
  }
}
