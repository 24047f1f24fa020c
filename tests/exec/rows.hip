// Kernels whose indexes and addresses are kept as rows. Most are one function, which the host runs too.
#include <string>
#include <vector>

#include "case.h"

#define BOTH __host__ __device__
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
using Words = std::vector<unsigned>;
constexpr int kGroup = 128, kThreads = 160 * kGroup;

static Words scrambled(int count) {
  Words words(count);
  for (int i = 0; i < count; i++) words[i] = (i + 1) * 2654435761u >> 3;
  return words;
}

static unsigned* upload(const Words& words) {
  unsigned* device;
  CHECK(hipMalloc(&device, 4 * words.size()));
  CHECK(hipMemcpy(device, words.data(), 4 * words.size(), hipMemcpyHostToDevice));
  return device;
}

static void compare(const char* name, const unsigned* device, const Words& expected) {
  Words got(expected.size());
  CHECK(hipMemcpy(got.data(), device, 4 * got.size(), hipMemcpyDeviceToHost));
  for (size_t i = 0; i < got.size(); i++)
    if (got[i] != expected[i]) return void(printf("%s: word %zu is %u, not %u\n", name, i, got[i], expected[i]));
}

template <class Body>
__global__ void each(Body body, unsigned* out, const unsigned* in, int count, int shift) {
  int i = INDEX;
  if (i < count) body(out, in, i, shift);
}

// The last wave is partial. With a shift, rows straddle multiples of 16, so that guards fail until they are given up.
template <class Body>
static void verify(const char* name, Body body, int threads = kThreads) {
  Words in = scrambled(4 * threads + 64);
  unsigned* input = upload(in);
  for (int shift : {0, 5, 5, 0}) {
    Words expected(in.size(), 7);
    unsigned* out = upload(expected);
    each<<<threads / kGroup, kGroup>>>(body, out, input, threads - 21, shift);
    for (int i = 0; i < threads - 21; i++) body(expected.data(), in.data(), i, shift);
    compare(name, out, expected);
  }
}
#define BODY [] BOTH(unsigned* out, const unsigned* in, int i, int shift)

template <class T>
static void moves() {
  verify("moves", BODY { ((T*)out)[i + shift] = ((const T*)in)[i]; });
  verify("one value for each row", BODY { ((T*)out)[i] = ((const T*)in)[(i + shift) >> 4]; });
}

BOTH __attribute__((noinline)) unsigned called(unsigned a, unsigned b) { return 3 * a + b; }

static auto branches = BODY {
  unsigned j = i + shift, k = j >> 4;
  if (in[i] % 3 == 0) j = 2 * i + in[k] % 2, k = in[k + 1];
  else if (i % 64 < 40) out[2 * i + 1] = in[3 * i], k += 9;
  for (unsigned turn = 0; turn < in[i] % 4; turn++) j += 4, k += in[j];
  out[2 * i] = in[j] + k;
};

static void values() {
  moves<unsigned char>(), moves<short>(), moves<unsigned>(), moves<uint2>(), moves<uint3>(), moves<uint4>();
  verify("branches", branches);
  verify("strides", BODY { out[3 * i] = in[kThreads - i + shift] + 2 * in[4 * i] + in[i] * in[i + 1]; });
  verify("halves", BODY {
    typedef short Pair __attribute__((ext_vector_type(2)));
    ((Pair*)out)[i] = Pair{((const short*)in)[i + shift], ((const signed char*)in)[i >> 4]};
  });
  verify("chase", BODY {
    unsigned j = (i + shift) >> 4;
    for (int turn = 0; turn < 2 + (i & 3); turn++) j = in[j] % 1024;
    out[i] = j;
  });
  verify("call", BODY { out[i] = called(i + shift, in[i >> 4]) + i; });
}

__global__ void ids(unsigned* out) {
  unsigned i = ((blockIdx.x * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[i] = threadIdx.x + 1000 * threadIdx.y + 1000000 * threadIdx.z;
}

__global__ void across(unsigned* out) {
  unsigned i = INDEX, high;
  asm volatile("v_mov_b32 v200, %1\n v_not_b32 %0, v200" : "=v"(high) : "v"(i) : "v200");
  unsigned left = __builtin_amdgcn_update_dpp(3 * i, i, 0x111, 15, 15, false);
  out[i] = -high + 3 * left + 5 * __builtin_amdgcn_ds_bpermute(4 * ((threadIdx.x ^ 17) % warpSize), 2 * i);
}

// The lane that is read is overwritten in the same run, and what was read outlives the run.
__global__ void reread(unsigned* out) {
  unsigned i = INDEX, square = i * i, read, sum;
  asm volatile("s_sleep 0\n v_readlane_b32 %1, %0, 3\n s_add_u32 %1, %1, 1\n v_add3_u32 %2, %1, %3, 0\n"
               "v_mul_lo_u32 %0, %0, %0\n s_sleep 0"
               : "+v"(square), "=&s"(read), "=&v"(sum) : "v"(i) : "scc");
  out[i] = square + 3 * read + sum;
}

__global__ void product(unsigned* out) {
  unsigned i = INDEX;
  float __attribute__((ext_vector_type(4))) sums = 5;
#ifdef __gfx942__
  sums = __builtin_amdgcn_mfma_f32_4x4x1f32(3, i >> 4, sums, 0, 0, 0);
#else
  sums += 3.f * (i >> 4);
#endif
  out[i] = sums[0] + sums[3];
}

__global__ void tiles(unsigned* out, int shift) {
  __shared__ unsigned tile[kGroup];
  tile[threadIdx.x] = INDEX;
  __syncthreads();
  out[INDEX] = tile[threadIdx.x + shift] + tile[kGroup - 1 - threadIdx.x] + 3 * tile[threadIdx.x >> 4];
}

// Loads that replace some lanes, or half, of a register that is kept as rows, and a store of some lanes.
__global__ void overlays(unsigned* out) {
  __shared__ unsigned tile[kGroup];
  unsigned i = INDEX, lanes = 3 * i, halves = 5 * i, at = (size_t)&tile[threadIdx.x];
  tile[threadIdx.x] = 9;
  __syncthreads();
#ifdef __gfx942__  // It clears the other half.
  halves |= 9 << 16;
#else
  asm volatile("ds_read_u16_d16_hi %0, %1\n s_waitcnt 0" : "+v"(halves) : "v"(at) : "memory");
#endif
  if (i % 3 == 0) asm volatile("ds_read_b32 %0, %1\n s_waitcnt 0" : "+v"(lanes) : "v"(at) : "memory");
  __syncthreads();
  if (i % 5 == 0) tile[threadIdx.x] = 1;
  __syncthreads();
  out[i] = lanes + halves + tile[threadIdx.x];
}

__global__ void prints(unsigned* out) {
  if (INDEX == 77) printf("thread %u\n", INDEX);
  out[INDEX] = INDEX;
}

template <class Expected, class... Arguments>
static void expect(const char* name, void (*kernel)(unsigned*, Arguments...), dim3 group, Expected at) {
  Words expected(6 * group.x * group.y * group.z);
  unsigned* out = upload(expected);
  kernel<<<6, group>>>(out, Arguments{}...);
  for (unsigned i = 0; i < expected.size(); i++) expected[i] = at(i);
  compare(name, out, expected);
}

static void waves() {
  for (dim3 g : {dim3(1024), dim3(40), dim3(16, 3), dim3(48, 2, 3), dim3(10, 7), dim3(8, 1, 4)})
    expect("ids", ids, g, [=](unsigned i) { return i % g.x + i / g.x % g.y * 1000 + i / g.x / g.y % g.z * 1000000; });
  expect("across", across, kGroup, [](unsigned i) { return i + 1 + 3 * (i % 16 ? i - 1 : 3 * i) + 10 * (i ^ 17); });
  expect("reread", reread, 32, [](unsigned i) { return i * i * i * i + 4 * ((i & -32 | 3) * (i & -32 | 3) + 1) + i; });
  expect("product", product, kGroup, [](unsigned i) { return 10 + 6 * (i >> 4); });
  expect("tiles", tiles, kGroup, [](unsigned i) { return 5 * (i & -kGroup) + kGroup - 1 + 3 * (i % kGroup >> 4); });
  expect("overlays", overlays, kGroup,
         [](unsigned i) { return (i % 3 ? 3 * i : 9) + (5 * i | 9 << 16) + (i % 5 ? 9 : 1); });
  expect("prints", prints, kGroup, [](unsigned i) { return i; });
}

// A row carries into its address's high word; its 32-bit offset wraps; its address's low word wraps.
__global__ void carries(unsigned* out, const unsigned* in, int shift) { out[INDEX] = in[(int)threadIdx.x + shift]; }
__global__ void wraps(unsigned* out, const char* in, unsigned shift) {
  out[INDEX] = *(const unsigned*)(in + (4 * threadIdx.x + shift));
}

__global__ void wrapsLow(unsigned* out, const char* in, unsigned shift) {
  size_t address = (size_t)in & -(1ull << 32) | (4 * threadIdx.x + shift);
  asm("" : "+v"(address));
  out[INDEX] = *(const __attribute__((address_space(1))) unsigned*)address;
}

static void boundaries() {
  constexpr size_t kFar = 1ull << 32;
  char* huge;
  CHECK(hipMalloc(&huge, 2 * kFar + 16384));
  Words in = scrambled(1024), expected(kThreads);
  unsigned* out = upload(expected);
  auto fill = [&](char* at, int from) { CHECK(hipMemcpy(at, &in[from], 2048, hipMemcpyHostToDevice)); };
  char* boundary = (char*)((size_t)huge + 4096 + kFar - 1 & -kFar);
  for (int before : {5, 16, 64}) {
    for (int i = 0; i < kThreads; i++) expected[i] = in[512 + i % kGroup - before];
    fill(boundary - 2048, 0), fill(boundary, 512);
    carries<<<kThreads / kGroup, kGroup>>>(out, (unsigned*)boundary, -before);
    compare("carries", out, expected);
    fill(huge + kFar - 2048, 0), fill(huge + kFar, 0), fill(huge, 512);
    wraps<<<kThreads / kGroup, kGroup>>>(out, huge, -4 * before);
    compare("wraps", out, expected);
    fill(boundary + kFar - 2048, 0), fill(boundary + kFar, 0), fill(boundary, 512);
    wrapsLow<<<kThreads / kGroup, kGroup>>>(out, boundary, -4 * before);
    compare("wraps low", out, expected);
  }
}

template <int stride>
__global__ void reads(unsigned* out, const unsigned* in) { out[INDEX] = in[stride * threadIdx.x]; }
__global__ void rows(unsigned* out, const unsigned* in) { out[INDEX] = in[threadIdx.x >> 4]; }
__global__ void writes(unsigned* out) { out[threadIdx.x] = 1; }
template <int sharers>
__global__ void decides(unsigned* out, const unsigned* in) {
  if (in[threadIdx.x / sharers] != 12345) out[INDEX] += INDEX;
}
__global__ void waits(volatile unsigned* flags) {
  while (flags[threadIdx.x >> 4] != threadIdx.x / 16 + 1) {}
}

// Most waves come after their site has learnt that all is written.
static void faults() {
  Words expected(kThreads);
  unsigned *out = upload(expected), *freed = upload(Words(kGroup)), *partial;
  constexpr int kGroups = kThreads / kGroup;
  reads<1><<<kGroups, kGroup>>>(out, upload(Words(kGroup - 1)));
  reads<2><<<kGroups, kGroup>>>(out, upload(Words(2 * kGroup)) - 1);
  reads<3><<<kGroups, kGroup>>>(out, upload(Words(3 * kGroup - 3)));
  rows<<<kGroups, kGroup>>>(out, upload(Words(kGroup / 16 - 1)));
  writes<<<kGroups, kGroup>>>(upload(Words(kGroup - 1)));
  tiles<<<kGroups, kGroup>>>(out, 1);
  reads<1><<<kGroups, kGroup>>>(out, freed);
  CHECK(hipFree(freed));
  reads<1><<<kGroups, kGroup>>>(out, freed);
  CHECK(hipMalloc(&partial, 4 * kGroup));
  CHECK(hipMemset(partial, 0, 4 * 7));
  out = upload(expected);
  decides<1><<<kGroups, kGroup>>>(out, partial);
  decides<16><<<kGroups, kGroup>>>(out, partial);
  for (int i = 0; i < kThreads; i++) expected[i] = 2 * i;
  compare("decides", out, expected);
}

// Only the last word that the kernel writes is shared.
static void race() {
  unsigned* out = upload(Words(2 * kGroup));
  hipStream_t streams[3];
  for (auto& stream : streams) CHECK(hipStreamCreate(&stream));
  writes<<<1, kGroup, 0, streams[0]>>>(out);
  CHECK(hipMemsetAsync(out + kGroup, 0, 4, streams[1]));
  CHECK(hipMemsetAsync(out + kGroup - 1, 0, 4, streams[2]));
}

int main(int, char** argv) {
  std::string mode = argv[1];
  if (mode == "right") values(), waves();
  if (mode == "long") verify("branches", branches, 32 * kThreads);
  if (mode == "boundaries") boundaries();
  if (mode == "faults") faults();
  if (mode == "race") race();
  if (mode == "deadlock") waits<<<1, kGroup>>>(upload({1, 2, 3, 4, 5, 0, 7, 8}));
  CHECK(hipDeviceSynchronize());
}
