// DPP, permutes and the other ways between lanes.
#include "pairs.h"

#define LANE (thread % device.waveSize)
#define WAVE (in.integers + at - LANE)
#define A_OF(lane) u32(WAVE[lane])
// In the divergent kernels, the lanes that are on.
#define IS_ON(lane) (WAVE[(lane) + 512] % 3 != 0)

// `from` is the source lane, or -1 for none.
#define DPP(control, rows, banks, zero, from) \
  PAIR(u32(__builtin_amdgcn_update_dpp(b, a, control, rows, banks, zero)), ({ \
         const int lane = LANE, column = lane % 16, row = lane - column, source = (from); \
         const bool written = rows >> lane / 16 & banks >> column / 4 & 1; \
         !written ? b : source >= 0 && IS_ON(source) ? A_OF(source) : zero ? 0 : b; \
       }))

PAIRS(dppRows, if (IS_ON(LANE)) {
  DPP(0x1b, 15, 15, false, lane ^ 3);
  DPP(0x55, 15, 15, true, lane / 4 * 4 + 1);
  DPP(0x103, 15, 15, false, column < 13 ? lane + 3 : -1);
  DPP(0x10f, 15, 15, true, column == 0 ? lane + 15 : -1);
  DPP(0x111, 15, 15, false, column ? lane - 1 : -1);
  DPP(0x114, 5, 14, true, column >= 4 ? lane - 4 : -1);
  DPP(0x125, 10, 3, false, row + (column + 11) % 16);
  DPP(0x140, 15, 9, false, row + 15 - column);
  DPP(0x141, 15, 15, false, lane / 8 * 8 + 7 - lane % 8);
})

#if ONLY(__GFX9__)
PAIRS(dppWave, if (IS_ON(LANE)) {
  DPP(0x130, 15, 15, false, lane < 63 ? lane + 1 : -1);
  DPP(0x134, 15, 15, false, (lane + 1) % 64);
  DPP(0x138, 15, 15, true, lane - 1);
  DPP(0x13c, 15, 15, false, (lane + 63) % 64);
  DPP(0x142, 10, 15, false, row - 1);
  DPP(0x143, 12, 15, false, 31);
})
#endif

#if ONLY(!__gfx906__)
PAIRS(dppShare, if (IS_ON(LANE)) DPP(0x156, 15, 15, false, row + 6);
      PAIR(u64(__builtin_amdgcn_update_dpp(wider, in.integers[at], 0x153, 15, 15, false)), WAVE[LANE / 16 * 16 + 3]);)
#endif

#define PERMUTE(builtin, flip, fetch, zero) \
  PAIR(u32(builtin(b, a, 0x3a7f0219, 0xc4e5b68d, fetch, zero)), ({ \
         const u32 source = (LANE / 16 ^ flip) * 16 + field(0xc4e5b68d3a7f0219, LANE % 16 * 4, 4); \
         fetch || IS_ON(source) ? A_OF(source) : zero ? 0 : b; \
       }))

#if ONLY(RDNA)
PAIRS(permuteRows, PERMUTE(__builtin_amdgcn_permlane16, 0, true, false);
      PERMUTE(__builtin_amdgcn_permlanex16, 1, true, false); if (IS_ON(LANE)) {
        PERMUTE(__builtin_amdgcn_permlane16, 0, false, true);
        PERMUTE(__builtin_amdgcn_permlanex16, 1, false, false);
        DPP(0x169, 15, 15, false, lane ^ 9);
        const u32 source = LANE / 8 * 8 + field(027013654, LANE % 8 * 3, 3);
        PAIR(u32(__builtin_amdgcn_mov_dpp8(a, 027013654)), IS_ON(source) ? A_OF(source) : 0);
      })
#endif

#if ONLY(__GFX12__)
PAIRS(permuteByLane, PAIR(u32(__builtin_amdgcn_permlane16_var(b, a, c, false, false)), A_OF(LANE / 16 * 16 + c % 16));
      PAIR(u32(__builtin_amdgcn_permlanex16_var(b, a, c, false, false)), A_OF((LANE / 16 ^ 1) * 16 + c % 16));
      if (device.waveSize == 64) PAIR(u32(__builtin_amdgcn_permlane64(a)), A_OF(LANE ^ 32));)
#endif

#if ONLY(__gfx950__)
#define SWAP(builtin, distance) \
  PAIR(builtin(a, b, false, false)[0], LANE & distance ? u32(WAVE[256 + LANE - distance]) : a); \
  PAIR(builtin(a, b, false, false)[1], LANE & distance ? b : A_OF(LANE + distance))
PAIRS(swapRows, SWAP(__builtin_amdgcn_permlane16_swap, 16); SWAP(__builtin_amdgcn_permlane32_swap, 32);)
#endif

#ifdef __HIP__
extern "C" DEVICE u32 writeLane(u32 value, u32 lane, u32 old) __asm("llvm.amdgcn.writelane.i32");
#endif

PAIRS(singleLanes, const u32 chosen = in.integers[BLOCK] % device.waveSize;
      PAIR(u32(__builtin_amdgcn_readlane(a, chosen)), A_OF(chosen));
      PAIR(writeLane(BLOCK + 9, chosen, a), LANE == chosen ? BLOCK + 9 : a);
      PAIR(__builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0)), LANE);
      PAIR(__builtin_amdgcn_mbcnt_hi(wide >> 32, __builtin_amdgcn_mbcnt_lo(wide, c)),
           c + __builtin_popcountll(wide & ((1ull << LANE) - 1)));
      if (IS_ON(LANE)) {
        u64 on = 0, odd = 0;
        for (u32 lane = 0; lane < device.waveSize; lane++) {
          on |= u64(IS_ON(lane)) << lane;
          odd |= u64(A_OF(lane) & 1) << lane;
        }
        PAIR(u32(__builtin_amdgcn_readfirstlane(a)), A_OF(__builtin_ctzll(on)));
        PAIR(u64(__builtin_amdgcn_ballot_w64(a & 1)), on & odd);
      })
