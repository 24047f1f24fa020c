// One kernel of straight code, tens of thousands of instructions long. Prints the milliseconds of its first two launches.
#include "race.h"

#define ROUND(n) \
  a = (a ^ b >> 7) * (2 * (n) + 1) + table[(c + (n)) & 63]; \
  b += a << 3 ^ c; \
  c = c < a ? c + b : c - (n);
#define R4(n) ROUND(4 * (n)) ROUND(4 * (n) + 1) ROUND(4 * (n) + 2) ROUND(4 * (n) + 3)
#define R16(n) R4(4 * (n)) R4(4 * (n) + 1) R4(4 * (n) + 2) R4(4 * (n) + 3)
#define R64(n) R16(4 * (n)) R16(4 * (n) + 1) R16(4 * (n) + 2) R16(4 * (n) + 3)
#define R256(n) R64(4 * (n)) R64(4 * (n) + 1) R64(4 * (n) + 2) R64(4 * (n) + 3)
#define R1024(n) R256(4 * (n)) R256(4 * (n) + 1) R256(4 * (n) + 2) R256(4 * (n) + 3)

__global__ void large(unsigned* out, const unsigned* table) {
  unsigned a = threadIdx.x, b = 1, c = 2;
  R1024(0) R1024(1)
  out[threadIdx.x] = a + b + c;
}

int main() {
  std::vector<unsigned> table(64), got(64);
  for (auto& entry : table) entry = rng();
  unsigned *dtable = upload(table), *out = upload(got);
  for (int launch = 0; launch < 2; launch++) {
    double begin = nowMs(CLOCK_MONOTONIC);
    large<<<1, 64>>>(out, dtable);
    check(hipMemcpy(got.data(), out, 64 * sizeof(unsigned), hipMemcpyDeviceToHost));
    std::printf("%.3f\n", nowMs(CLOCK_MONOTONIC) - begin);
  }
  for (unsigned thread = 0; thread < 64; thread++) {
    unsigned a = thread, b = 1, c = 2;
    for (unsigned n = 0; n < 2048; n++) { ROUND(n) }
    if (got[thread] != a + b + c) return 1;
  }
}
