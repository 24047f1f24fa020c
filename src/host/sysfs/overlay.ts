// Lays the virtual GPUs over the host's /sys, without root: native/audit/sysfs.c asks where a path really lies, and a
// temporary folder holds the files.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import type { Machine } from "../../machine/machine.ts";
import type { GpuModel } from "../../machine/models.ts";
import { type Folder, Shortcut, sysfsTree } from "./tree.ts";

/** Folders that list the host's devices as well as the virtual ones. */
const SHARED_FOLDERS = ["/sys/bus/pci/devices", "/sys/class/pci_bus", "/sys/class/drm"];

const FOLDER_PREFIX = `hipsan-sysfs-${process.pid}-`;

/** For a process that has taken the place of one that had no time to close its overlay. */
export function removeOverlays(): void {
  const names = existsSync(tmpdir()) ? readdirSync(tmpdir()).filter((name) => name.startsWith(FOLDER_PREFIX)) : [];
  for (const name of names) rmSync(join(tmpdir(), name), { recursive: true, force: true });
}

function write(root: string, path: string, entry: Folder[string]): void {
  const place = join(root, path);
  mkdirSync(dirname(place), { recursive: true });
  if (entry instanceof Shortcut) symlinkSync(relative(dirname(path), entry.target), place);
  else if (entry instanceof Uint8Array) writeFileSync(place, entry, { mode: 0o444 });
  else if (typeof entry !== "object") writeFileSync(place, `${entry}\n`, { mode: 0o444 });
  else {
    mkdirSync(place, { recursive: true });
    for (const [name, child] of Object.entries(entry)) write(root, join(path, name), child);
  }
}

function writeTree(tree: Folder): string {
  const root = mkdtempSync(join(resolve(tmpdir()), FOLDER_PREFIX));
  write(root, "/", tree);
  for (const folder of SHARED_FOLDERS.filter(existsSync)) {
    const paths = readdirSync(folder).map((name) => join(folder, name));
    for (const path of paths) if (!(path in tree)) symlinkSync(path, join(root, path));
  }
  return root;
}

/** Nothing is written until a program asks. */
export class SysfsOverlay {
  private readonly listener = createServer({ allowHalfOpen: true }, (socket) => this.answer(socket));
  /** The model may change between the programs of a script. */
  private readonly views = new Map<GpuModel, { tree: Folder; root?: string }>();

  constructor(
    private readonly machine: Machine,
    socketName: string,
    private readonly fail: (error: unknown) => void,
  ) {
    this.listener.on("error", fail).listen({ path: `\0${socketName.slice(0, -1)}+`, exclusive: true });
  }

  close(): void {
    this.listener.close();
    for (const { root } of this.views.values()) if (root) rmSync(root, { recursive: true, force: true });
  }

  /** The question is a path. The answer is the folder to put before it, or nothing. */
  private answer(socket: Socket): void {
    let path = "";
    socket.on("error", () => {}).unref();
    socket.on("data", (piece) => {
      path += piece;
    });
    socket.on("end", () => {
      try {
        socket.end(this.listener.listening ? this.rootOf(path) : "");
      } catch (error) {
        socket.destroy();
        this.fail(error);
      }
    });
  }

  private rootOf(asked: string): string {
    const { model, devices } = this.machine;
    const view = this.views.get(model) ?? { tree: sysfsTree(devices) };
    this.views.set(model, view);
    const path = `${asked}/`.replace(/\/(\.?\/)+/g, "/");
    const isVirtual = Object.keys(view.tree).some((entry) => path.startsWith(`${entry}/`));
    if (!isVirtual && !SHARED_FOLDERS.includes(path.slice(0, -1))) return "";
    view.root ??= writeTree(view.tree);
    return view.root;
  }
}
