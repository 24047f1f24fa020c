// Code: what static constructors registered, and what the module API loads.
import { readFileSync } from "node:fs";
import { isAbsolute } from "node:path";
import { readBundle } from "../code/bundle.ts";
import { type ByteSource, bufferSource, FormatError } from "../code/source.ts";
import { type DeviceKernel, type LoadedCode, Module } from "../machine/module.ts";
import type { Context, Process } from "../machine/process.ts";
import { Absence, Refusal, UnsupportedCall } from "../machine/refusal.ts";
import { type Call, type CallTable, define, defineValue } from "./call.ts";
import { fileOf, memorySource, readFatBinary } from "./fat-binaries.ts";
import { expect, Handles, perProcess } from "./handles.ts";
import type { FatBinary, RegisteredSymbol } from "./program.ts";
import { writeArray } from "./struct.ts";

const MANAGED_SUFFIX = ".managed";

const registered = new WeakMap<FatBinary, Module>();
export const modules = perProcess(() => new Handles<LoadedCode>("module", "InvalidHandle", "NotFound"));
export const functions = perProcess(() => new Handles<DeviceKernel>("function", "InvalidHandle"));

function moduleOf({ program, process }: Call, binary: FatBinary): Module {
  let module = registered.get(binary);
  if (!module) {
    const read = () => readFatBinary(process, program, binary);
    module = new Module(read, () => fileOf(process, binary));
    module.unloadingWaits = true;
    registered.set(binary, module);
  }
  return module;
}

/** Unlike an image given to the module API, this is no argument that a program may expect to have refused. */
function builtInCode(call: Call, symbol: RegisteredSymbol, context: Context): LoadedCode {
  const module = moduleOf(call, symbol.binary);
  try {
    return module.on(context, call, symbol);
  } catch (error) {
    if (!(error instanceof FormatError)) throw error;
    throw new UnsupportedCall(`cannot read the GPU code in ${module.findPath() ?? "the program"}: ${error.message}`);
  }
}

/** The kernel that a `__global__` function's address stands for. */
export function kernelOf(call: Call, hostAddress: number, context: Context = call.thread.context): DeviceKernel {
  const symbol = call.program.registry.symbol(hostAddress);
  if (symbol?.kind !== "kernel") throw new Refusal("InvalidDeviceFunction", "the address is not that of a kernel");
  const kernel = builtInCode(call, symbol, context).kernel(symbol.name);
  if (kernel) return kernel;
  throw new Refusal("InvalidDeviceFunction", `the code for this GPU has no kernel ${symbol.name}`);
}

/** For the calls that take either a `__global__` function's address or a hipFunction_t. */
export function kernelOrFunctionOf(call: Call, pointer: number, context?: Context): DeviceKernel {
  return functions(call).has(pointer) ? functions(call).get(pointer) : kernelOf(call, pointer, context);
}

/** Where the current device keeps a `__device__` or `__constant__` variable. */
export function variableOf(
  call: Call,
  hostAddress: number,
  kind: RegisteredSymbol["kind"] = "variable",
): { address: number; size: number } {
  const managed = managedVariables(call).get(hostAddress);
  if (managed) return managed;
  const symbol = call.program.registry.symbol(hostAddress);
  const code = symbol?.kind === kind ? builtInCode(call, symbol, call.thread.context) : undefined;
  const variable = symbol && code?.variable(symbol.name);
  if (variable) return variable;
  throw new Refusal("InvalidSymbol", "the address is not that of a device variable");
}

const managedVariables = perProcess(() => new Map<number, { address: number; size: number }>());

/** Returns its address. */
function addManagedVariable(call: Call, module: Module, name: string, initial: Uint8Array): number {
  const request = { kind: "managed", context: call.thread.context, bytes: Math.max(initial.length, 1), name } as const;
  const { low: address, block } = call.process.space.allocate(call, request);
  call.machine.arena.bytes(block.offset, initial.length).set(initial);
  managedVariables(call).set(address, { address, size: initial.length });
  module.addManagedVariable(name, address);
  return address;
}

export const moduleFrom = (source: ByteSource, path?: string): Module =>
  new Module(
    () => readBundle(source),
    () => path,
  );

/** A module's code on the current device. The first value of its managed variable `name` is in `name.managed`. */
export function loadHere(call: Call, module: Module): LoadedCode {
  const isLoaded = module.isLoaded;
  const code = module.on(call.thread.context, call);
  for (const { name, address, size } of isLoaded ? [] : code.object.outline.variables) {
    if (!name.endsWith(MANAGED_SUFFIX) || !code.object.symbol(name)) continue;
    const initial = call.machine.arena.bytes(code.image.arenaOffset + address, size);
    addManagedVariable(call, module, name.slice(0, -MANAGED_SUFFIX.length), initial);
    module.unloadingWaits = true;
  }
  return code;
}

const loadModule = (call: Call, source: ByteSource, path?: string): number =>
  modules(call).of(loadHere(call, moduleFrom(source, path)));

function sought<T>(call: Call, name: string, found: T | undefined): T {
  call.machine.events.emit("nameSought", call, name, found !== undefined);
  if (found === undefined) throw new Absence("NotFound", `the module has no ${name}`);
  return found;
}

export function functionIn(call: Call, code: LoadedCode, name: string | undefined): number {
  expect(name, "the name is null or empty");
  return functions(call).of(sought(call, name, code.kernel(name)));
}

/** Without the kernels that run its constructors and destructors. */
export const kernelNamesIn = ({ object }: LoadedCode): string[] =>
  object.kernelNames.filter((name) => !name.startsWith("amdgcn.device."));

export function listFunctions(call: Call, code: LoadedCode, out: number, room: number): void {
  expect(out !== 0, "there is nowhere to put the kernels");
  const handles = kernelNamesIn(code)
    .slice(0, room)
    .map((name) => functionIn(call, code, name));
  writeArray(call.memory, out, "ptr", handles);
}

export function globalIn(call: Call, code: LoadedCode, name: string | undefined): { address: number; size: number } {
  expect(name, "the name is null or empty");
  const managed = managedVariables(call).get(code.module.managed.get(name) ?? 0);
  const variable = sought(call, name, managed ?? code.variable(name));
  // The real runtime frees the variables that it has given out as hipFree does.
  code.module.unloadingWaits = true;
  return variable;
}

/** A path as the process means it. */
export const pathIn = ({ pid }: Process, path: string): string =>
  isAbsolute(path) ? path : `/proc/${pid}/cwd/${path}`;

export function readModuleFile({ process }: Call, path: string): ByteSource {
  try {
    return bufferSource(readFileSync(pathIn(process, path)));
  } catch (error) {
    throw new Refusal("FileNotFound", `cannot read ${path}: ${(error as NodeJS.ErrnoException).code}`);
  }
}

export function unloadModule(call: Call, module: Module): Promise<void> {
  call.program.revokeQueuing();
  for (const kernel of functions(call).values()) if (kernel.code.module === module) functions(call).delete(kernel);
  for (const code of modules(call).values()) if (code.module === module) modules(call).delete(code);
  return module.unload(call);
}

/** The options of hipModuleLoadDataEx are for a compiler that AMD's runtime does not have. */
const loadData = define("&ptr ptr", (call, out, image) => {
  expect(image !== 0, "the image is null");
  out(loadModule(call, memorySource(call.memory, image)));
});

export const moduleCalls: CallTable = {
  __hipUnregisterFatBinary: define("ptr", (call, handle) => {
    const binary = call.program.registry.binary(handle);
    const module = binary && registered.get(binary);
    return module && unloadModule(call, module);
  }),
  __hipRegisterManagedVar: define("ptr ptr ptr string size", (call, handle, pointer, initial, name, size) => {
    const binary = call.program.registry.binary(handle);
    expect(binary && name, "the variable belongs to no registered code");
    const address = addManagedVariable(call, moduleOf(call, binary), name, call.memory.read(initial, size));
    writeArray(call.memory, pointer, "ptr", [address]);
    managedVariables(call).set(pointer, { address, size });
  }),
  hipGetSymbolAddress: define("&ptr ptr", (call, out, symbol) => out(variableOf(call, symbol).address)),
  hipGetSymbolSize: define("&size ptr", (call, out, symbol) => out(variableOf(call, symbol).size)),
  hipGetFuncBySymbol: define("&ptr ptr", (call, out, symbol) => out(functions(call).of(kernelOf(call, symbol)))),
  hipKernelNameRef: defineValue("ptr", (call, handle) =>
    functions(call).has(handle) ? call.program.constantString(functions(call).get(handle).metadata.name) : 0,
  ),
  hipKernelNameRefByPtr: defineValue("ptr", ({ program }, hostAddress) => {
    const symbol = program.registry.symbol(hostAddress);
    return symbol?.kind === "kernel" ? program.constantString(symbol.name) : 0;
  }),

  hipModuleLoad: define("&ptr string", (call, out, path) => {
    expect(path, "the file name is null or empty");
    out(loadModule(call, readModuleFile(call, path), path));
  }),
  hipModuleLoadData: loadData,
  hipModuleLoadDataEx: loadData,
  hipModuleLoadFatBinary: loadData,
  hipModuleUnload: define("ptr", (call, handle) => unloadModule(call, modules(call).get(handle).module)),
  hipModuleGetFunction: define("&ptr ptr string", (call, out, handle, name) => {
    expect(name, "the name is null or empty");
    out(functionIn(call, modules(call).get(handle), name));
  }),
  hipModuleEnumerateFunctions: define("ptr uint ptr", (call, out, room, handle) =>
    listFunctions(call, modules(call).get(handle), out, room),
  ),
  hipModuleGetFunctionCount: define("&uint ptr", (call, out, handle) =>
    out(kernelNamesIn(modules(call).get(handle)).length),
  ),
  hipModuleGetGlobal: define("&ptr? &size? ptr string", (call, address, size, handle, name) => {
    expect(name, "the name is null or empty");
    const variable = globalIn(call, modules(call).get(handle), name);
    address(variable.address);
    size(variable.size);
  }),
};
