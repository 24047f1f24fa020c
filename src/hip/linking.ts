// The run-time linker. AMD's takes SPIR-V alone, which its hiprtcLink twins refuse, so there is no library to pass that to.
import { Refusal, UnsupportedCall } from "../machine/refusal.ts";
import { hipJitInputType, hipJitOption } from "./abi/types.generated.ts";
import { type CallTable, define } from "./call.ts";
import { expect, Handles, perProcess } from "./handles.ts";
import { readArray } from "./struct.ts";

const links = perProcess(() => new Handles<object>("link", "InvalidValue"));

const expectSpirv = (type: number): void =>
  expect(type === hipJitInputType.hipJitInputSpirv, "AMD's runtime links only SPIR-V");

const gap = (): UnsupportedCall =>
  new UnsupportedCall("linking SPIR-V is not implemented; the hiprtcLink calls can link LLVM bitcode");

export const linkCalls: CallTable = {
  hipLinkCreate: define("uint ptr ptr &ptr", (call, count, options, values, out) => {
    expect(count === 0 || (options !== 0 && values !== 0), "an argument is null");
    const given = count > 0 ? readArray(call.memory, options, "uint", count) : [];
    expect(
      given.every((option) => option > hipJitOption.hipJitOptionNumOptions),
      "an option is one that only CUDA has",
    );
    out(links(call).of({}));
  }),
  hipLinkAddData: define("ptr uint ptr size", (call, link, type, image, bytes) => {
    if (image === 0 || bytes === 0) throw new Refusal("InvalidImage", "the image is null or empty");
    expectSpirv(type);
    if (!links(call).has(link)) throw new Refusal("InvalidHandle", "the link was destroyed, or never made");
    throw gap();
  }),
  hipLinkAddFile: define("ptr uint ptr", (call, link, type, path) => {
    if (link === 0) throw new Refusal("InvalidHandle", "the link is null");
    expectSpirv(type);
    expect(path !== 0, "the path is null");
    links(call).get(link);
    throw gap();
  }),
  hipLinkComplete: define("ptr ptr ptr", (call, link, code, size) => {
    expect(code !== 0 && size !== 0, "there is nowhere to put the code or its size");
    links(call).get(link);
    throw gap();
  }),
  hipLinkDestroy: define("ptr", (call, link) => links(call).delete(links(call).get(link))),
};
