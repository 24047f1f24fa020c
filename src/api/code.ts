import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { bundlesIn } from "../code/host-code.ts";
import { bufferSource } from "../code/source.ts";
import { Module, plainName } from "../machine/module.ts";
import type { Context } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import { demangle } from "../os/demangle.ts";
import type { Driver } from "./driver.ts";
import type { Code } from "./types.ts";

export interface KernelInside {
  /** Throws once the code has been unloaded. */
  module(): Module;
  name: string;
}

export function loadCode(driver: Driver, source: string | Uint8Array): Code {
  const [first] = driver.process.contexts;
  const load = driver.call("hipModuleLoad");
  const path = typeof source === "string" ? resolve(source) : undefined;
  const bundles = bundlesIn(
    bufferSource(typeof source === "string" ? readFileSync(source) : Uint8Array.from(source)),
    path,
  );
  const modules = bundles.map(
    (bundle) =>
      new Module(
        () => bundle,
        () => path,
      ),
  );
  const kernels = modules.flatMap((module) =>
    module.on(first, load).object.kernelNames.map((name) => ({ module, name })),
  );
  let unloaded = false;
  const live = (module: Module): Module => {
    if (unloaded) throw new Refusal("InvalidHandle", "the code was unloaded");
    return module;
  };
  return {
    kernel(wanted) {
      const exact = kernels.filter(({ name }) => name === wanted);
      const found = exact.length > 0 ? exact : kernels.filter(({ name }) => plainName(name) === wanted);
      const names = [...new Set(found.map(({ name }) => name))];
      if (names.length === 0) throw new Refusal("NotFound", `the code has no kernel ${wanted}`);
      if (names.length > 1) throw new Refusal("NotFound", `${wanted} could be any of ${names.join(", ")}`);
      const [{ module, name }] = found;
      return driver.give("kernel", { module: () => live(module), name } satisfies KernelInside, {
        name: demangle(name),
      });
    },
    variable(name, device) {
      const context = driver.take<Context>("device", device);
      const call = driver.call("hipModuleGetGlobal", context);
      const [variable] = modules.flatMap((module) => live(module).on(context, call).variable(name) ?? []);
      if (!variable) throw new Refusal("NotFound", `the code has no variable ${name}`);
      return variable.address;
    },
    async unload() {
      const call = driver.call("hipModuleUnload");
      modules.forEach(live);
      unloaded = true;
      for (const module of modules) await module.unload(call);
    },
  };
}
