// Mipmapped arrays. On Linux, AMD's runtime up to ROCm 7.2 makes none, and hipsan makes none for later releases either.
import { Refusal, UnsupportedCall } from "../../machine/refusal.ts";
import { type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";

const create = define("&ptr ptr", ({ release }, _out, description) => {
  expect(description !== 0, "the description is null");
  if (release.mipmaps) throw new UnsupportedCall("mipmaps are not implemented");
  throw new Refusal("NotSupported", `ROCm ${release.name} has no mipmaps on Linux`);
});

const refuseAs = (status: string) =>
  define("", () => {
    throw new Refusal(status, "the mipmapped array is null, or was never made");
  });

export const mipmapCalls: CallTable = {
  hipMallocMipmappedArray: create,
  hipMipmappedArrayCreate: create,
  hipFreeMipmappedArray: refuseAs("InvalidValue"),
  hipMipmappedArrayDestroy: refuseAs("InvalidValue"),
  hipGetMipmappedArrayLevel: refuseAs("InvalidHandle"),
  hipMipmappedArrayGetLevel: refuseAs("InvalidHandle"),
};
