// Drives the JIT over every function of a library, as far as valid WebAssembly, without running any of it.
import { init, streams } from "../../src/checks/all.ts";
import { AccessUnit } from "../../src/exec/access/access-unit.ts";
import type { AccessServices } from "../../src/exec/access/contract.ts";
import { Arena } from "../../src/exec/arena.ts";
import { createEnvironment } from "../../src/exec/code-cache.ts";
import { readKernelDescriptor } from "../../src/exec/kernel-descriptor.ts";
import { STATIC_MODE_MASK } from "../../src/isa/registers.ts";
import { targetNamed } from "../../src/isa/targets.ts";
import type { Environment } from "../../src/jit/environment.ts";
import { removeDeadWrites } from "../../src/jit/liveness.ts";
import { discoverRegion, type Place, placeAt, type Variant } from "../../src/jit/region.ts";
import { buildColdUnit } from "../../src/jit/templates/cold-unit.ts";
import { Templates } from "../../src/jit/templates/library.ts";
import { buildUnit, splitIntoUnits } from "../../src/jit/unit.ts";
import { codeObjectsIn } from "./listing.ts";

/** Gives `use` what the JIT needs, with the default checks. Each `environment()` forgets the code compiled before. */
export function withJit<Result>(use: (environment: () => Environment) => Result): Result {
  const arena = new Arena();
  const instruments = [init.instrument, streams.instrument];
  const launch = { image: { codeId: 1, target: "gfx942" }, descriptor: 0 };
  const environment = () => {
    const access = new AccessUnit({ arena, threads: 1 } as AccessServices, instruments);
    for (const instrument of access.instruments) instrument.study?.({ lines: [], leaves: false }, launch, true);
    return createEnvironment(arena, access);
  };
  try {
    return use(environment);
  } finally {
    arena.close();
  }
}

const WARMING = { counter: 0, visits: 0, onHot() {} };
const templatesOf = new WeakMap<Environment, Templates>();

/** Translates all that `start` reaches without a call. Throws if V8 refuses any of it. */
export function translate(variant: Variant, start: Place, environment: Environment, hot: boolean) {
  const region = discoverRegion(variant, start, () => false);
  if (hot) removeDeadWrites(region);
  const templates = templatesOf.get(environment) ?? new Templates(environment);
  templatesOf.set(environment, templates);
  for (const blocks of splitIntoUnits(region)) {
    const unit = [blocks, 1, variant, environment];
    const bytes = (hot ? buildUnit(...unit) : buildColdUnit(...unit, templates, WARMING)).bytes();
    // Compiling is slower, but says what is wrong.
    if (!WebAssembly.validate(bytes)) new WebAssembly.Module(bytes);
  }
  // A template is otherwise compiled only when it runs.
  for (const due of templates.compilations) due.shift()?.();
  return {
    instructions: region.reduce((sum, block) => sum + block.instructions, 0),
    unsupported: region.flatMap(({ exit }) => (exit?.kind === "unsupported" ? [exit.what] : [])),
  };
}

/** Each kernel as it first runs; one in twenty also as hot code, and another in the variant that follows unwritten bits. */
export function translateLibrary(path: string, processor: string) {
  const target = targetNamed(processor);
  const totals = { kernels: 0, functions: 0, instructions: 0, unsupported: new Set<string>() };
  withJit((freshEnvironment) => {
    for (const object of codeObjectsIn(path, processor)) {
      const image = new Uint8Array(object.outline.imageSize);
      object.loadInto(image, 0);
      const code = new DataView(image.buffer);
      const environment = freshEnvironment();
      const add = ({ entry, mode, waveSize }, { tracking = false, hot = false } = {}) => {
        const start = placeAt(entry, mode & STATIC_MODE_MASK);
        const { instructions, unsupported } = translate({ code, target, waveSize, tracking }, start, environment, hot);
        totals.instructions += instructions;
        for (const what of unsupported) totals.unsupported.add(what);
      };
      const kernels = object.kernelNames.map((name) =>
        readKernelDescriptor(code, object.kernel(name).descriptor, target),
      );
      for (const kernel of kernels) {
        add(kernel);
        if (totals.kernels % 10 === 0) add(kernel, totals.kernels % 20 === 0 ? { hot: true } : { tracking: true });
        totals.kernels++;
      }
      const entries = new Set(kernels.map(({ entry }) => entry));
      for (const { address } of object.elf.symbols("function")) {
        if (entries.has(address)) continue;
        totals.functions++;
        add({ ...kernels[0], entry: address });
      }
    }
  });
  return totals;
}
