import type { CallTable } from "../call.ts";
import { arrayCopyCalls } from "./array-copies.ts";
import { arrayCalls } from "./arrays.ts";
import { driverObjectCalls } from "./driver-objects.ts";
import { mipmapCalls } from "./mipmaps.ts";
import { objectCalls } from "./objects.ts";
import { referenceCalls } from "./references.ts";

export const textureCalls: CallTable = {
  ...arrayCalls,
  ...arrayCopyCalls,
  ...mipmapCalls,
  ...objectCalls,
  ...driverObjectCalls,
  ...referenceCalls,
};
