// Libraries: modules that are loaded on whichever GPU asks for them. A hipKernel_t is a hipFunction_t.
import { existsSync } from "node:fs";
import type { ByteSource } from "../code/source.ts";
import type { DeviceKernel, LoadedCode, Module } from "../machine/module.ts";
import { Refusal } from "../machine/refusal.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { contextAt } from "./devices.ts";
import { memorySource } from "./fat-binaries.ts";
import { attributeOfKernel, setKernelAttribute } from "./functions.ts";
import { expect, Handles, perProcess } from "./handles.ts";
import {
  functionIn,
  functions,
  globalIn,
  kernelNamesIn,
  listFunctions,
  loadHere,
  moduleFrom,
  modules,
  pathIn,
  readModuleFile,
  unloadModule,
} from "./modules.ts";

const libraries = perProcess(() => new Handles<Module>("library", "InvalidValue", "InvalidHandle"));

function kernelAt(call: Call, handle: number): DeviceKernel {
  expect(handle !== 0, "the kernel is null");
  return functions(call).get(handle);
}

const codeOf = (call: Call, handle: number): LoadedCode => loadHere(call, libraries(call).get(handle));

function load(call: Call, jitOptions: number, source: ByteSource, path?: string): number {
  expect(jitOptions === 0, "AMD's runtime takes no options for a compiler");
  return libraries(call).of(moduleFrom(source, path));
}

const getVariable = (managed: boolean) =>
  define("&ptr? &size? ptr string", (call, address, size, handle, name) => {
    const variable = globalIn(call, codeOf(call, handle), name);
    const isManaged = call.process.space.map.at(variable.address)?.kind === "managed";
    if (managed && !isManaged) throw new Refusal("NotFound", `${name} is not a managed variable`);
    address(variable.address);
    size(variable.size);
  });

export const kernelLibraryCalls: CallTable = {
  hipLibraryLoadData: define("&ptr ptr ptr ptr uint", (call, out, image, _options, _values, count) => {
    expect(image !== 0, "the image is null");
    out(load(call, count, memorySource(call.memory, image)));
  }),
  hipLibraryLoadFromFile: define("&ptr string ptr ptr uint", (call, out, path, _options, _values, count) => {
    expect(path && existsSync(pathIn(call.process, path)), `there is no file ${path}`);
    out(load(call, count, readModuleFile(call, path), path));
  }),
  hipLibraryUnload: define("ptr", (call, handle) => {
    if (handle === 0) throw new Refusal("InvalidHandle", "the library is null");
    const library = libraries(call).get(handle);
    libraries(call).delete(library);
    return unloadModule(call, library);
  }),
  hipLibraryGetKernel: define("&ptr ptr string", (call, out, handle, name) =>
    out(functionIn(call, codeOf(call, handle), name)),
  ),
  hipLibraryGetKernelCount: define("&uint ptr", (call, out, handle) => out(kernelNamesIn(codeOf(call, handle)).length)),
  hipLibraryEnumerateKernels: define("ptr uint ptr", (call, out, room, handle) =>
    listFunctions(call, codeOf(call, handle), out, room),
  ),
  hipLibraryGetGlobal: getVariable(false),
  hipLibraryGetManaged: getVariable(true),
  hipLibraryGetModule: define("&ptr ptr", (call, out, handle) => out(modules(call).of(codeOf(call, handle)))),

  hipKernelGetLibrary: define("&ptr ptr", (call, out, handle) => {
    const { module } = kernelAt(call, handle).code;
    if (![...libraries(call).values()].includes(module)) throw new Refusal("InvalidHandle", "it is in no library");
    out(libraries(call).of(module));
  }),
  hipKernelGetName: define("&ptr ptr", (call, out, handle) =>
    out(call.program.constantString(kernelAt(call, handle).metadata.name)),
  ),
  hipKernelGetFunction: define("&ptr ptr", (call, out, handle) => out(functions(call).of(kernelAt(call, handle)))),
  hipKernelGetParamInfo: define("ptr size &size &size?", (call, handle, index, offset, size) => {
    const argument = kernelAt(call, handle).explicitArguments[index];
    expect(argument, `the kernel has no argument ${index}`);
    offset(argument.offset);
    size(argument.size);
  }),
  hipKernelGetAttribute: define("&int uint ptr int", (call, out, attribute, handle, ordinal) => {
    contextAt(call, ordinal);
    out(attributeOfKernel(functions(call).get(handle), attribute));
  }),
  hipKernelSetAttribute: define("uint int ptr int", (call, attribute, value, handle, ordinal) => {
    contextAt(call, ordinal);
    setKernelAttribute(kernelAt(call, handle), attribute, value);
  }),
};
