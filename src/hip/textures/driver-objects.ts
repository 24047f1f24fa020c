// The driver's calls for texture objects, which say the same things in other structs.
import {
  HIP_RESOURCE_DESC,
  HIP_RESOURCE_VIEW_DESC,
  HIP_TEXTURE_DESC,
  hipResourceDesc,
  hipResourceType,
  hipTextureDesc,
} from "../abi/types.generated.ts";
import { type CallTable, define } from "../call.ts";
import { readRequired } from "../memory/layouts.ts";
import type { Some, StructValue } from "../struct.ts";
import { describedFormat, describeFormat, driverCodeOf, driverFormat } from "./formats.ts";
import {
  createTexture,
  describeTexture,
  destroyTexture,
  filledIn,
  READ_AS_FRACTION,
  type Resource,
} from "./objects.ts";

type DriverResource = StructValue<typeof HIP_RESOURCE_DESC>;
const FLAGS = { asInteger: 1, normalised: 2, sRGB: 16 };

export const settingsIn = (flags: number) => ({
  readMode: flags & FLAGS.asInteger ? 0 : READ_AS_FRACTION,
  normalized: Number((flags & FLAGS.normalised) !== 0),
  sRGB: Number((flags & FLAGS.sRGB) !== 0),
});

export const flagsOf = ({ readMode, normalized, sRGB }: ReturnType<typeof settingsIn>): number =>
  (readMode === READ_AS_FRACTION ? 0 : FLAGS.asInteger) | (normalized ? FLAGS.normalised : 0) | (sRGB ? FLAGS.sRGB : 0);

const isInMemory = (type: number): boolean => type >= hipResourceType.hipResourceTypeLinear;

/** In both structs, a linear resource's size lies where a pitched one has its width. */
function fromDriver({ resType, res }: DriverResource): Resource {
  if (!isInMemory(resType)) return filledIn(hipResourceDesc, { resType, res: { array: { array: res.array.hArray } } });
  const desc = describeFormat(driverFormat(res.pitch2D.format, res.pitch2D.numChannels));
  return filledIn(hipResourceDesc, { resType, res: { pitch2D: { ...res.pitch2D, desc } } });
}

function toDriver({ resType, res }: Resource): Some<DriverResource> {
  if (!isInMemory(resType)) return { resType, res: { array: { hArray: res.array.array } } };
  const format = describedFormat(res.pitch2D.desc);
  return { resType, res: { pitch2D: { ...res.pitch2D, format: driverCodeOf(format), numChannels: format.channels } } };
}

export const driverObjectCalls: CallTable = {
  hipTexObjectCreate: define("&ptr ptr ptr ptr", (call, out, resource, address, view) => {
    const given = readRequired(call, HIP_TEXTURE_DESC, address);
    const settings = settingsIn(given.flags);
    out(
      createTexture(call, {
        resource: fromDriver(readRequired(call, HIP_RESOURCE_DESC, resource)),
        sampling: filledIn(hipTextureDesc, { ...given, ...settings, normalizedCoords: settings.normalized }),
        view: view === 0 ? undefined : HIP_RESOURCE_VIEW_DESC.read(call.memory, view),
      }),
    );
  }),
  hipTexObjectDestroy: define("ptr", destroyTexture),
  hipTexObjectGetResourceDesc: describeTexture(HIP_RESOURCE_DESC, ({ resource }) => toDriver(resource)),
  hipTexObjectGetResourceViewDesc: describeTexture(HIP_RESOURCE_VIEW_DESC, ({ view }) => view ?? {}),
  hipTexObjectGetTextureDesc: describeTexture(HIP_TEXTURE_DESC, ({ sampling }) => ({
    ...sampling,
    flags: flagsOf({ ...sampling, normalized: sampling.normalizedCoords }),
  })),
};
