// The run-time linker, which takes SPIR-V alone. In AMD's runtime these calls check their arguments and then run the
// code of their hiprtcLink twins, which compiles through comgr. So they do here, with the program's own libhiprtc.
import { Refusal, UnsupportedCall } from "../machine/refusal.ts";
import { hipJitInputType, hipJitOption } from "./abi/types.generated.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { expect } from "./handles.ts";
import { readArray } from "./struct.ts";

const HIPRTC_INVALID_INPUT = 3;

/** `whenUnknown` is the status for a link that was destroyed, or never made. */
async function forward(call: Call, args: number[], whenUnknown = "InvalidValue"): Promise<void> {
  const twin = call.name.replace("hip", "hiprtc");
  const status = await call.callHiprtc(twin, args);
  if (status === undefined) {
    throw new UnsupportedCall(`${call.name} needs ROCm's own libhiprtc, which is not on the program's library path`);
  }
  if (status === HIPRTC_INVALID_INPUT) throw new Refusal(whenUnknown, "the link was destroyed, or never made");
  if (status !== 0) throw new Refusal("InvalidConfiguration", `${twin} of ROCm's libhiprtc returned ${status}`);
}

const expectSpirv = (type: number): void =>
  expect(type === hipJitInputType.hipJitInputSpirv, "AMD's runtime links only SPIR-V");

export const linkCalls: CallTable = {
  hipLinkCreate: define("uint ptr ptr ptr", (call, ...args) => {
    const [count, options, values, out] = args;
    expect(out !== 0 && (count === 0 || (options !== 0 && values !== 0)), "an argument is null");
    const given = count > 0 ? readArray(call.memory, options, "uint", count) : [];
    expect(
      given.every((option) => option > hipJitOption.hipJitOptionNumOptions),
      "an option is one that only CUDA has",
    );
    return forward(call, args);
  }),
  hipLinkAddData: define("ptr uint ptr size ptr uint ptr ptr", (call, ...args) => {
    const [, type, image, bytes] = args;
    if (image === 0 || bytes === 0) throw new Refusal("InvalidImage", "the image is null or empty");
    expectSpirv(type);
    return forward(call, args, "InvalidHandle");
  }),
  hipLinkAddFile: define("ptr uint ptr uint ptr ptr", (call, ...args) => {
    const [link, type, path] = args;
    if (link === 0) throw new Refusal("InvalidHandle", "the link is null");
    expectSpirv(type);
    expect(path !== 0, "the path is null");
    return forward(call, args);
  }),
  hipLinkComplete: define("ptr ptr ptr", (call, ...args) => {
    expect(args[1] !== 0 && args[2] !== 0, "there is nowhere to put the code or its size");
    return forward(call, args);
  }),
  hipLinkDestroy: define("ptr", (call, link) => forward(call, [link])),
};
