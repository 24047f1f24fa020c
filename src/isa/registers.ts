// One numbering of registers for all targets. s0 to s105 are themselves.
export const VCC = 106;
export const TTMP0 = 108;
export const M0 = 124;
/** Ours, not the hardware's: the 0 that a shuffle gives for a lane that is off. */
export const OFF_LANE = 125;
export const EXEC = 126;
/** Holds 0 or 1. */
export const SCC = 128;
/** The hardware's MODE register, and above bit 27 the register-indexing enables. */
export const MODE = 129;
export const FLAT_SCRATCH = 130;
export const XNACK_MASK = 132;
/** Ours, not the hardware's: a pair with the address of the launch's barrier counters. */
export const WAVE_SYNC = 134;
/** Eight registers that carry values between the steps of one instruction. */
export const TEMP_SGPR = 136;
export const SGPR_COUNT = 144;

export const AGPR_BASE = 256;
/** Eight vector registers that carry values between the steps of one instruction. They lie just below v0. */
export const TEMP_VGPR = -8;

/** The bits of MODE that code is specialised on: rounding, denormals, DX10 clamp, IEEE, FP16_OVFL, register indexing. */
export const STATIC_MODE_MASK = 0xf08003ff | 0;

/** Flat addresses from these bases, 4 GiB each, reach the workgroup's LDS and the lane's private memory. */
export const LDS_APERTURE = 2 ** 48;
export const PRIVATE_APERTURE = 2 ** 49;
