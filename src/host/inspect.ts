// `hipsan inspect`: a kernel's way from its instructions to WebAssembly, without running it.
import { statSync } from "node:fs";
import { UserError } from "../base/user-error.ts";
import type { CodeObject, Kernel } from "../code/code-object.ts";
import { bundlesIn } from "../code/host-code.ts";
import { withFile } from "../code/source.ts";
import { coversProcessor } from "../code/target-id.ts";
import { AccessUnit } from "../exec/access/access-unit.ts";
import type { AccessServices } from "../exec/access/contract.ts";
import { Arena } from "../exec/arena.ts";
import { createEnvironment } from "../exec/code-cache.ts";
import { readKernelDescriptor } from "../exec/kernel-descriptor.ts";
import { targetNamed } from "../isa/targets.ts";
import { describeBlock } from "../jit/describe.ts";
import { removeDeadWrites } from "../jit/liveness.ts";
import { discoverRegion, placeAt } from "../jit/region.ts";
import { buildUnit, splitIntoUnits } from "../jit/unit.ts";
import { plainName } from "../machine/module.ts";
import { disassemble } from "../wasm/text.ts";
import { settingsOf } from "./options.ts";

export interface InspectOptions {
  gpu?: string;
  wasm?: boolean;
}

/** Each bundle's code for the GPU, or without one, its first. */
function codeObjectsOf(path: string, gpu: string | undefined): CodeObject[] {
  const processor = settingsOf({ gpu }).machine.model?.target;
  const objects = withFile(path, (source) =>
    bundlesIn(source, path).flatMap(({ entries }) => {
      const entry = entries.find(({ target }) =>
        processor ? coversProcessor(target, processor) : targetNamed(target.processor),
      );
      return entry?.load() ?? [];
    }),
  );
  if (objects.length === 0) throw new UserError(`${path} has no code for ${processor ?? "a GPU that hipsan models"}`);
  return objects;
}

function* describeKernel(object: CodeObject, kernel: Kernel, withWasm: boolean): Generator<string> {
  const image = new Uint8Array(object.outline.imageSize);
  for (const { offset, fileSize, address } of object.outline.segments)
    image.set(object.bytes.subarray(offset, offset + fileSize), address);
  const code = new DataView(image.buffer);
  const target = targetNamed(object.outline.target.processor);
  if (!target) throw new UserError(`hipsan has no decoder for ${object.outline.target.processor}`);
  const { entry, mode, waveSize } = readKernelDescriptor(code, kernel.descriptor, target);
  const variant = { code, target, waveSize, tracking: false };
  const blocks = discoverRegion(variant, placeAt(entry, mode), () => false);
  removeDeadWrites(blocks);
  yield `${plainName(kernel.name)} for ${target.name}, in waves of ${waveSize}`;
  for (const block of blocks) yield* ["", ...describeBlock(block, variant)];
  if (!withWasm) return;
  const arena = new Arena();
  const environment = createEnvironment(arena, new AccessUnit({ arena, threads: 1 } as AccessServices, []));
  for (const [index, unit] of splitIntoUnits(blocks).entries()) {
    yield* ["", ...disassemble(buildUnit(unit, 1 + index, variant, environment).bytes())];
  }
  arena.close();
}

/** The lines to print. Without a kernel, they are the names of all. */
export function inspect(
  path: string,
  wanted: string | undefined,
  { gpu, wasm = false }: InspectOptions,
): Iterable<string> {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new UserError(`there is no file ${path}`);
  const kernels = codeObjectsOf(path, gpu).flatMap((object) => object.kernelNames.map((name) => ({ object, name })));
  if (wanted === undefined) return kernels.map(({ name }) => plainName(name));
  const found = kernels.find(({ name }) => name === wanted) ?? kernels.find(({ name }) => plainName(name) === wanted);
  const kernel = found?.object.kernel(found.name);
  if (!found || !kernel) throw new UserError(`${path} has no kernel ${wanted}; leave the name out for a list`);
  return describeKernel(found.object, kernel, wasm);
}
