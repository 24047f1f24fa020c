// Which code runs on which GPU, by LLVM's target IDs such as "gfx90a:xnack-".
import { hex } from "../base/text.ts";

/** In code, a feature that is left out works either way. In a device, it does not exist. */
export interface TargetId {
  processor: string;
  sramecc?: boolean;
  xnack?: boolean;
}

const FEATURES = ["sramecc", "xnack"] as const;

const GENERIC_TARGETS = new Map([
  ["gfx9-generic", /^gfx90[02469c]$/],
  ["gfx9-4-generic", /^gfx9(4[012]|50)$/],
  ["gfx10-1-generic", /^gfx101[0-3]$/],
  ["gfx10-3-generic", /^gfx103[0-6]$/],
  ["gfx11-generic", /^gfx11[05][0-3]$/],
  ["gfx12-generic", /^gfx120[01]$/],
]);

/** By EF_AMDGPU_MACH, from 0x20 up, after "gfx". */
const PROCESSORS = `600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906
  908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a
  940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950
  - 9-generic 10-1-generic 10-3-generic 11-generic 1152 - - 1153 12-generic 1251 - - - - 9-4-generic`;

export function parseTargetId(text: string): TargetId {
  const [processor, ...settings] = text.split(":");
  const target: TargetId = { processor };
  for (const feature of FEATURES) {
    if (settings.includes(`${feature}+`)) target[feature] = true;
    if (settings.includes(`${feature}-`)) target[feature] = false;
  }
  return target;
}

export function formatTargetId(target: TargetId): string {
  const features = FEATURES.filter((feature) => target[feature] !== undefined);
  return [target.processor, ...features.map((feature) => feature + (target[feature] ? "+" : "-"))].join(":");
}

export function targetOfElfFlags(flags: number): TargetId {
  const machine = flags & 0xff;
  const name = PROCESSORS.split(/\s+/)[machine - 0x20] ?? "-";
  const target: TargetId = { processor: name === "-" ? `unknown-${hex(machine)}` : `gfx${name}` };
  // Two bits a feature: absent, any, off, on.
  const settings = { xnack: (flags >> 8) & 3, sramecc: (flags >> 10) & 3 };
  for (const feature of FEATURES) if (settings[feature] >= 2) target[feature] = settings[feature] === 3;
  return target;
}

export function coversProcessor(code: TargetId, processor: string): boolean {
  return code.processor === processor || (GENERIC_TARGETS.get(code.processor)?.test(processor) ?? false);
}

export function runsOn(code: TargetId, device: TargetId): boolean {
  return (
    coversProcessor(code, device.processor) &&
    FEATURES.every((feature) => code[feature] === undefined || code[feature] === (device[feature] ?? false))
  );
}

/** Code for the very processor is preferred to generic code. */
export function bestMatch<T extends { target: TargetId }>(candidates: T[], device: TargetId): T | undefined {
  const usable = candidates.filter(({ target }) => runsOn(target, device));
  return usable.find(({ target }) => target.processor === device.processor) ?? usable[0];
}
