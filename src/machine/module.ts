import { basename } from "node:path";
import type { Bundle, BundleEntry } from "../code/bundle.ts";
import type { CodeObject, Kernel } from "../code/code-object.ts";
import type { KernelArgument } from "../code/metadata.ts";
import { bestMatch, formatTargetId } from "../code/target-id.ts";
import { variantOf } from "../exec/code-cache.ts";
import type { CodeImage } from "../exec/launch.ts";
import { usesOfLoad } from "../flow/load-uses.ts";
import { demangle } from "../os/demangle.ts";
import type { Frame } from "../report/finding.ts";
import { type Call, callSite } from "./call.ts";
import { GuestCode } from "./guest-code.ts";
import { imageParts } from "./image-layout.ts";
import { setU64 } from "./kernel-arguments.ts";
import type { BackedAllocation } from "./memory/allocation.ts";
import { READ_ONLY } from "./memory/space.ts";
import { deviceTarget, GPU_MODELS } from "./models.ts";
import type { Context } from "./process.ts";
import { ReportedRefusal, UnsupportedCall } from "./refusal.ts";

/** Demangled, without its return type and parameters. */
export function plainName(mangled: string): string {
  const name = demangle(mangled).replace(/^void /, "");
  // From the end, since template arguments can hold parentheses too.
  for (let at = name.length - 1, depth = 0; at > 0 && name.endsWith(")"); at--) {
    if (name[at] === ")") depth++;
    else if (name[at] === "(" && --depth === 0) return name.slice(0, at);
  }
  return name;
}

const LONGEST_SHORT_NAME = 48;

/** A kernel that is loaded on one device. */
export class DeviceKernel {
  readonly explicitArguments: readonly KernelArgument[];
  readonly hiddenArguments: readonly KernelArgument[];
  readonly explicitBytes: number;
  launches = 0;

  constructor(
    readonly code: LoadedCode,
    readonly metadata: Kernel,
  ) {
    this.explicitArguments = metadata.args.filter(({ kind }) => !kind.startsWith("hidden_"));
    this.hiddenArguments = metadata.args.filter(({ kind }) => kind.startsWith("hidden_"));
    this.explicitBytes = this.explicitArguments.reduce((end, { offset, size }) => Math.max(end, offset + size), 0);
  }

  get name(): string {
    return demangle(this.metadata.name);
  }

  get shortName(): string {
    const name = plainName(this.metadata.name);
    return name.length > LONGEST_SHORT_NAME ? name.replace(/<.*>$/, "<...>") : name;
  }
}

const owners = new WeakMap<object, LoadedCode>();

/** The code on a device that has instructions at the address. */
export function codeAt(context: Context, address: number): LoadedCode | undefined {
  const part = context.process.space.map.at(address);
  const code = part && owners.get(part);
  if (code?.context !== context) return undefined;
  const offset = address - code.image.address;
  const text = code.object.outline.sections.find(({ name }) => name === ".text");
  return text && offset >= text.address && offset < text.address + text.size ? code : undefined;
}

/** A code object in one device's memory, with that device's copy of its variables. */
export class LoadedCode {
  readonly image: CodeImage;
  /** The other modules whose functions its kernels call. */
  readonly guests: GuestCode<LoadedCode>;
  unloaded = false;
  private isFilled = false;
  private readonly parts: BackedAllocation[];
  private readonly kernels = new Map<string, DeviceKernel>();

  constructor(
    readonly module: Module,
    readonly object: CodeObject,
    readonly context: Context,
    call: Call,
  ) {
    const { machine, space } = context.process;
    const size = object.outline.imageSize;
    const address = space.place(size);
    const parts = imageParts(object.outline);
    // An image starts written, but a kernel may leave in a variable what it computed from unwritten memory.
    const hasShadow = parts.some(({ variable }) => variable);
    const block = machine.memory.create(size, context.device, hasShadow);
    machine.events.emit("loaded", block);
    this.parts = parts.map(({ low, high, writable, variable }) =>
      space.expose(call, block, {
        kind: variable ? "variable" : "runtime",
        name: variable ? demangle(variable) : "the code and constants of a module",
        context,
        low: address + low,
        bytes: high - low,
        offset: low,
        grants: writable ? undefined : READ_ONLY,
      }),
    );
    const arenaOffset = block.offset;
    this.image = { codeId: machine.codeIds.of(object), target: machine.model.target, address, arenaOffset, size };
    if (hasShadow || object.outline.hasRelocations) this.fill();
    this.guests = new GuestCode(this.image, machine);
    for (const part of this.parts) owners.set(part, this);
  }

  kernel(name: string): DeviceKernel | undefined {
    let kernel = this.kernels.get(name);
    if (kernel) return kernel;
    const metadata = this.object.kernel(name);
    kernel = metadata && new DeviceKernel(this, metadata);
    if (!kernel) return undefined;
    this.kernels.set(name, kernel);
    this.fill();
    return kernel;
  }

  /** Code with no data waits until a kernel is asked for: rocBLAS can load a gigabyte of it, and runs little. */
  private fill(): void {
    const { arenaOffset, size, address } = this.image;
    if (!this.isFilled) this.object.loadInto(this.context.process.machine.arena.bytes(arenaOffset, size), address);
    this.isFilled = true;
  }

  variable(name: string): { address: number; size: number } | undefined {
    const symbol = this.object.symbol(name);
    return symbol?.type === "object" ? { address: this.image.address + symbol.address, size: symbol.size } : undefined;
  }

  /** Symbolises virtual addresses of the image, innermost first. */
  framesAt(stack: number[]): Frame[] {
    const places = stack.map((position): [LoadedCode, number] => this.guests.at(position) ?? [this, position]);
    if (places.some(([code]) => code !== this)) return places.flatMap(([code, address]) => code.framesAt([address]));
    const [offset, ...callers] = stack;
    const { symbolizer, arena } = this.context.process.machine;
    const module = this.module.findPath();
    const place = (address: number) => ({ binary: this.object, address, module });
    const [own, outer] = symbolizer.symbolize([[place(offset)], callers.map(place)]);
    const isExact = ([frame]: Frame[]): boolean => Boolean(frame?.line) && !frame.approximate;
    if (isExact(own) || !this.object.elf.section(".debug_line")) return [...own, ...outer];
    // A load that the compiler has hoisted has no line, but what uses its value has.
    const { offsets } = usesOfLoad(variantOf(arena, this.image, 64, false), offset);
    const uses = symbolizer.symbolize(offsets.map((use) => [place(use)]));
    return [...(uses.find(isExact) ?? own), ...outer];
  }

  unload(call: Call): void {
    const { machine, space } = this.context.process;
    const whole = { block: this.parts[0].block.id, offset: 0, bytes: this.image.size, write: true };
    machine.events.emit("hostTouched", call, "unloading of a module", [whole]);
    this.unloaded = true;
    this.guests.release();
    for (const part of this.parts) space.release(part, call);
  }

  /** Device code reaches a managed variable through a pointer of that name. */
  pointAt(name: string, address: number): void {
    const symbol = this.object.symbol(name);
    const { view } = this.context.process.machine.arena;
    if (symbol?.size === 8) setU64(view, this.image.arenaOffset + symbol.address, address);
  }
}

/** What a module is loaded for, by its mangled name. */
interface Wanted {
  kind: string;
  name: string;
}

/** One bundle of one process. Its code is read, and loaded on a device, only when that device first needs it. */
export class Module {
  private bundle: Bundle | undefined;
  private object: CodeObject | undefined;
  private readonly loaded = new Map<Context, LoadedCode>();
  /** The addresses of its managed variables. */
  readonly managed = new Map<string, number>();
  /** Whether the real runtime would wait for the device before it unloads this module. */
  unloadingWaits = false;

  constructor(
    private readonly readBundle: () => Bundle,
    /** The file that the code came from, if it is known. For findings only. */
    readonly findPath: () => string | undefined = () => undefined,
  ) {}

  on(context: Context, call: Call, wanted?: Wanted): LoadedCode {
    let code = this.loaded.get(context);
    if (code) return code;
    this.object ??= this.choose(context, call, wanted).load();
    code = new LoadedCode(this, this.object, context, call);
    for (const [name, address] of this.managed) code.pointAt(name, address);
    this.loaded.set(context, code);
    context.process.machine.events.emit("codeLoaded", code, call);
    return code;
  }

  get isLoaded(): boolean {
    return this.loaded.size > 0;
  }

  addManagedVariable(name: string, address: number): void {
    this.managed.set(name, address);
    for (const code of this.loaded.values()) code.pointAt(name, address);
  }

  /** Takes the code off its devices, once they have done all that is queued on them. */
  async unload(call: Call): Promise<void> {
    const loaded = [...this.loaded.values()];
    this.loaded.clear();
    const { machine } = call.thread.process;
    for (const code of loaded) machine.events.emit("codeUnloading", code, call);
    const pending = loaded.flatMap(({ context }) => context.outstanding());
    await machine.scheduler.wait(call, pending);
    for (const code of loaded) code.unload(call);
  }

  private choose({ process, ordinal }: Context, call: Call, wanted: Wanted | undefined): BundleEntry {
    const { machine } = process;
    this.bundle ??= this.readBundle();
    const { entries } = this.bundle;
    machine.offerTargets(() => [entries.map(({ target }) => target)]);
    const device = deviceTarget(machine.model, process.xnack);
    const entry = bestMatch(entries, device);
    if (entry) return entry;
    const held = entries.map(({ target }) => formatTargetId(target)).join(", ") || "no GPU";
    const named = wanted && demangle(wanted.name);
    const kernel = wanted?.kind === "kernel" ? named : undefined;
    const what = kernel ?? (named ? `the module that holds ${named}` : "the module");
    const file = this.findPath();
    const built = `${file ? basename(file) : "it"} was built for ${held}`;
    const absence = this.bundle.absence?.(device);
    if (!absence && entries.length > 0 && machine.lacksModelForProgram) {
      const modelled = [...new Set(GPU_MODELS.map(({ target }) => target))].join(", ");
      throw new UnsupportedCall(`${built}, and hipsan models only ${modelled}`);
    }
    const message = `${what} has no code for GPU ${ordinal} (${formatTargetId(device)}); ${absence?.reason ?? built}`;
    const otherXnack = process.xnack ? "Unset HSA_XNACK" : "Set HSA_XNACK=1";
    const rebuild = `build it with --offload-arch=${device.processor}`;
    const help = bestMatch(entries, { ...device, xnack: !device.xnack })
      ? `the code needs the other XNACK setting. ${otherXnack}, or ${rebuild}.`
      : (absence?.help ?? `${rebuild}, or run on a GPU that it has code for (--gpu).`);
    machine.findings.add({
      kind: "no-code-object",
      place: call.stack.id,
      process,
      describe: () => ({ message, kernel, sites: [callSite(call, "call")], help }),
    });
    throw new ReportedRefusal("NoBinaryForGpu", message);
  }
}
