// Mnemonics that mean the same as another: renamed by a later generation, or the scalar twin of a vector instruction.

const RENAMED_PARTS: [RegExp, string][] = [
  [/^v_(?:dual|s)_/, "v_"],
  [/_(?:nc|num)_/, "_"],
  [/_dx9_zero_/, "_legacy_"],
  [/_not0_/, "n1_"],
  [/_not1_/, "n2_"],
  [/_pk_(norm|rtz)_/, "_pk$1_"],
  [/^(s_add|s_addk|s_sub|v_mad)_co_(?!ci)/, "$1_"],
  // A constant in the instruction stream is a source like any other.
  [/_(fma|mad)[am]k_/, "_$1_"],
  [/^s_(?=(?:add|sub|mul|fmac?|min|max|minimum|maximum|ceil|floor|trunc|rndne)_f|cvt_(?!hi))/, "v_"],
];

const RENAMED: Record<string, string | undefined> = {
  s_mov_b32: "v_mov_b32",
  s_mov_b64: "v_mov_b64",
  s_mul_i32: "v_mul_lo_u32",
  s_mul_hi_u32: "v_mul_hi_u32",
  s_mul_hi_i32: "v_mul_hi_i32",
  s_bfm_b32: "v_bfm_b32",
  s_brev_b32: "v_bfrev_b32",
  s_ff1_i32_b32: "v_ffbl_b32",
  s_flbit_i32_b32: "v_ffbh_u32",
  s_flbit_i32: "v_ffbh_i32",
  s_ctz_i32_b32: "v_ffbl_b32",
  s_clz_i32_u32: "v_ffbh_u32",
  s_cls_i32: "v_ffbh_i32",
  s_ctz_i32_b64: "s_ff1_i32_b64",
  s_clz_i32_u64: "s_flbit_i32_b64",
  s_cls_i32_i64: "s_flbit_i32_i64",
  s_add_co_ci_u32: "s_addc_u32",
  s_sub_co_ci_u32: "s_subb_u32",
  v_ctz_i32_b32: "v_ffbl_b32",
  v_clz_i32_u32: "v_ffbh_u32",
  v_cls_i32: "v_ffbh_i32",
  v_add_co_ci_u32: "v_addc_co_u32",
  v_sub_co_ci_u32: "v_subb_co_u32",
  v_subrev_co_ci_u32: "v_subbrev_co_u32",
  v_cvt_floor_i32_f32: "v_cvt_flr_i32_f32",
  v_cvt_nearest_i32_f32: "v_cvt_rpi_i32_f32",
  v_exp_legacy_f32: "v_exp_f32",
  v_log_legacy_f32: "v_log_f32",
  v_accvgpr_read_b32: "v_mov_b32",
  v_accvgpr_write_b32: "v_mov_b32",
  v_accvgpr_mov_b32: "v_mov_b32",
};

/** The name under which a mnemonic is defined. */
export function definedName(mnemonic: string): string {
  const name = RENAMED_PARTS.reduce((text, [part, replacement]) => text.replace(part, replacement), mnemonic);
  return RENAMED[name] ?? name;
}
