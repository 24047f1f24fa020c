// Where an instruction's result may differ from the hardware's, and how.
import { definedName } from "./aliases.ts";

const APPROXIMATIONS: [RegExp, string][] = [
  [
    /^v_(rcp|rcp_iflag|rsq|sqrt|exp|log|sin|cos)_f/,
    "within the documented error, but the last bits may differ from the hardware's",
  ],
  [/^v_(pk_)?(min|max|min3|max3|med3|minmax|maxmin)_f/, "a signalling NaN is treated as a quiet one"],
  [/^v_cvt_(scalef32_)?sr_/, "rounds up with the right probability, but may use other bits of the seed"],
  [/^v_cvt_pk(accum)?_u8_f32$/, "rounds to nearest, which the manuals leave open"],
  [
    /^v_(mfma|smfmac|wmma|swmmac)_(scale_)?b?f.*f(16|16_1k|p?8|4)$|^v_mfma.*xf32$/,
    "sums in double precision and rounds once",
  ],
  [/^image_(sample|gather4)/, "mixes texels in single precision, by weights in 256ths"],
  [/^v_(dual_)?dot\w*_b?f(16|p?8)$/, "sums in double precision and rounds once; only gfx90a flushes denormal inputs"],
  [/^buffer_store\w*format/, "channels are stored in order, whatever the descriptor's selectors say"],
  [/^ds_gws_barrier$/, "every use of one barrier in a launch must name the same number of waves"],
  [/^s_barrier_(signal|wait)/, "a wave arrives at the wait instead of the signal, and wave 0 counts as the first"],
  [/^s_(memtime|memrealtime|sendmsg_rtn)/, "the clock is virtual"],
  [/^s_getreg_b32$/, "identities and cycle counts are those of the virtual machine"],
];

/** Says how the instruction is approximated, or gives undefined if it is exact. */
export const approximationOf = (mnemonic: string): string | undefined =>
  APPROXIMATIONS.find(([names]) => names.test(definedName(mnemonic)))?.[1];
