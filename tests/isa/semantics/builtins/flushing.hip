// Built with -fgpu-flush-denormals-to-zero, under which a division changes the mode halfway and changes it back.
#include "pairs.h"

#define FLUSH(value) flushed(true, f32(value))

PAIRS(flushing, const f32 tiny = i8(a) * 0x1p-120f * 0x1p-4f, u = b % 2 ? x : as<f32>(a & 0x81ffffff);
      PAIR(u * y, FLUSH(FLUSH(u) * FLUSH(y)));
      PAIR(u / y, FLUSH(FLUSH(u) / FLUSH(y)));
      PAIR(y / u, FLUSH(FLUSH(y) / FLUSH(u)));
      PAIR(u - z, FLUSH(FLUSH(u) - FLUSH(z)));
      PAIR(__builtin_sqrtf(__builtin_fabsf(u)) + 1, std::sqrt(std::fabs(FLUSH(u))) + 1);
      PAIR(u * y + tiny, FLUSH(FLUSH(FLUSH(u) * FLUSH(y)) + FLUSH(tiny)));
      PAIR(p / q, p / q);
      PAIR(g * h, f16(g * h));
      // Output modifiers need flushing, and before RDNA 3 also IEEE mode to be off.
      PAIR(ASM(0.f, "s_setreg_imm32_b32 hwreg(1, 9, 1), 0\nv_add_f32_e64 %0, %1, %2 mul:4\nv_mul_f32_e64 %0, %0, %3 div:2",
               f32(i16(a)), f32(i8(b)), f32(c % 99 + 1)), (i16(a) + i8(b)) * 2.f * (c % 99 + 1));)
