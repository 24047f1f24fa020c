// The run-time linker. AMD's takes SPIR-V alone, and hipsan cannot compile that, so no link that has input completes.
import { existsSync } from "node:fs";
import { Refusal, UnsupportedCall } from "../machine/refusal.ts";
import { hipJitInputType, hipJitOption } from "./abi/types.generated.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { expect, Handles, perProcess } from "./handles.ts";
import { pathIn } from "./modules.ts";
import { readArray } from "./struct.ts";

const links = perProcess(() => new Handles<{ inputs: number }>("link", "InvalidValue"));

function addInput(call: Call, handle: number, type: number): void {
  if (!links(call).has(handle)) throw new Refusal("InvalidHandle", "the link was destroyed, or never made");
  expect(type === hipJitInputType.hipJitInputSpirv, "AMD's runtime links only SPIR-V");
  links(call).get(handle).inputs++;
}

export const linkCalls: CallTable = {
  hipLinkCreate: define("uint ptr ptr &ptr", (call, count, options, values, out) => {
    expect(count === 0 || (options !== 0 && values !== 0), "the options or their values are null");
    const given = count > 0 ? readArray(call.memory, options, "uint", count) : [];
    expect(
      given.every((option) => option > hipJitOption.hipJitOptionNumOptions),
      "an option is one that only CUDA has",
    );
    out(links(call).of({ inputs: 0 }));
  }),
  hipLinkAddData: define("ptr uint ptr size", (call, handle, type, image, bytes) => {
    if (image === 0 || bytes === 0) throw new Refusal("InvalidImage", "the image is null or empty");
    addInput(call, handle, type);
  }),
  hipLinkAddFile: define("ptr uint string", (call, handle, type, path) => {
    const isMissing = type === hipJitInputType.hipJitInputSpirv && !(path && existsSync(pathIn(call.process, path)));
    if (isMissing && handle !== 0) throw new Refusal("InvalidConfiguration", `there is no file ${path}`);
    addInput(call, handle, type);
  }),
  hipLinkComplete: define("ptr &ptr &size", (call, handle) => {
    if (links(call).get(handle).inputs === 0) throw new Refusal("InvalidConfiguration", "there is nothing to link");
    throw new UnsupportedCall("hipsan cannot compile SPIR-V; build the code for a GPU with --offload-arch");
  }),
  hipLinkDestroy: define("ptr", (call, handle) => links(call).delete(links(call).get(handle))),
};
