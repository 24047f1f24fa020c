import type { Arena } from "../exec/arena.ts";
import { variantOf } from "../exec/code-cache.ts";
import { type KernelDescriptor, readKernelDescriptor } from "../exec/kernel-descriptor.ts";
import type { Launch } from "../exec/launch.ts";
import { type Listing, listFrom } from "../flow/listing.ts";

export interface KernelCode {
  listing: Listing;
  descriptor: KernelDescriptor;
}

export function kernelCodeOf(arena: Arena, launch: Launch): KernelCode {
  const { code, target } = variantOf(arena, launch.image, 64, false);
  const descriptor = readKernelDescriptor(code, launch.descriptor, target);
  return { descriptor, listing: listFrom({ code, target, waveSize: descriptor.waveSize }, descriptor.entry) };
}
