// What the compiler makes of matrix, dot-product and buffer builtins and a grid-wide barrier, against the host.
#include "case.h"

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));

constexpr int M = 48, N = 32, K = 80;

// One wave for each 16 by 16 tile of C = A * B, in the way that the target does it best. B is stored by column.
__global__ void multiply(const _Float16* a, const _Float16* b, float* c) {
  const int group = threadIdx.x / 16, line = threadIdx.x % 16;
  a += blockIdx.y * 16 * K;
  b += (blockIdx.x * 16 + line) * K;
  c += blockIdx.y * 16 * N + blockIdx.x * 16 + line;
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__) || defined(__gfx9_4_generic__)
  using Input = Vector<_Float16, 4>;
  Vector<float, 4> sum = 0;
  for (int k = 4 * group; k < K; k += 16)
    sum = __builtin_amdgcn_mfma_f32_16x16x16f16(*(Input*)(a + line * K + k), *(Input*)(b + k), sum, 0, 0, 0);
  for (int item = 0; item < 4; item++) c[(4 * group + item) * N] = sum[item];
#elif defined(__GFX11__)
  using Input = Vector<_Float16, 16>;
  Vector<float, 8> sum = 0;
  for (int k = 0; k < K; k += 16)
    sum = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(*(Input*)(a + line * K + k), *(Input*)(b + k), sum);
  for (int item = 0; item < 8; item++) c[(2 * item + group) * N] = sum[item];
#elif defined(__GFX12__)
  using Input = Vector<_Float16, 8>;
  Vector<float, 8> sum = 0;
  for (int k = 8 * group; k < K; k += 16)
    sum = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(*(Input*)(a + line * K + k), *(Input*)(b + k), sum);
  for (int item = 0; item < 8; item++) c[(8 * group + item) * N] = sum[item];
#else
  using Input = Vector<_Float16, 2>;
  for (int row = group; row < 16; row += blockDim.x / 16) {
    float sum = 0;
    for (int k = 0; k < K; k += 2) {
      const Input x = *(Input*)(a + row * K + k), y = *(Input*)(b + k);
#if defined(__gfx9_generic__)
      sum += float(x[0]) * float(y[0]) + float(x[1]) * float(y[1]);
#else
      sum = __builtin_amdgcn_fdot2(x, y, sum, false);
#endif
    }
    c[row * N] = sum;
  }
#endif
}

// The hardware's range check stands in for an `if`.
__global__ void addBounded(float* from, float* to, int count) {
#if defined(__GFX9__)
  constexpr int flags = 0x00020000;
#else
  constexpr int flags = 0x31014000;
#endif
  const auto source = __builtin_amdgcn_make_buffer_rsrc(from, 0, 4 * count, flags);
  const auto target = __builtin_amdgcn_make_buffer_rsrc(to, 0, 4 * count, flags);
  const int start = 4 * blockIdx.x * blockDim.x;
  const unsigned bits = __builtin_amdgcn_raw_buffer_load_b32(source, 4 * threadIdx.x, start, 0);
  __builtin_amdgcn_raw_buffer_store_b32(__float_as_uint(__uint_as_float(bits) + 1), target, 4 * threadIdx.x, start, 0);
}

constexpr int BLOCKS = 13, ROUNDS = 5;

// Each round hands every block's value to its neighbour. From gfx11 on there is no global wave sync.
// Without `volatile`, clang 22 moves the first load past the barrier.
__global__ void rotate(volatile int* values) {
#if defined(__GFX9__) || defined(__GFX10__)
  for (int round = 0; round < ROUNDS; round++) {
    const int value = values[(blockIdx.x + 1) % BLOCKS];
    __ockl_grid_sync();
    if (threadIdx.x == blockDim.x - 1) values[blockIdx.x] = value;
    __ockl_grid_sync();
  }
#endif
}

template <class T>
T* managed(int count, T (*value)(int)) {
  T* values;
  CHECK(hipMallocManaged(&values, count * sizeof(T)));
  for (int at = 0; at < count; at++) values[at] = value(at);
  return values;
}

int main() {
  hipDeviceProp_t device;
  CHECK(hipGetDeviceProperties(&device, 0));
  const auto a = managed<_Float16>(M * K, [](int at) { return _Float16(at * at % 11 - 5); });
  const auto b = managed<_Float16>(N * K, [](int at) { return _Float16(at * at % 7 - 3); });
  const auto c = managed<float>(M * N, [](int) { return -1.0f; });
  const auto more = managed<float>(M * N, [](int) { return -1.0f; });
  multiply<<<dim3(N / 16, M / 16), device.warpSize>>>(a, b, c);
  addBounded<<<8, 200>>>(c, more, M * N);
  CHECK(hipDeviceSynchronize());
  for (int at = 0; at < M * N; at++) {
    float sum = 0;
    for (int k = 0; k < K; k++) sum += float(a[at / N * K + k]) * float(b[at % N * K + k]);
    EXPECT(c[at] == sum && more[at] == sum + 1);
  }

  if (device.major <= 10) {
    auto values = managed<int>(BLOCKS, [](int at) { return at; });
    void* arguments[] = {&values};
    CHECK(hipLaunchCooperativeKernel((void*)rotate, BLOCKS, 128, arguments, 0, nullptr));
    CHECK(hipDeviceSynchronize());
    for (int block = 0; block < BLOCKS; block++) EXPECT(values[block] == (block + ROUNDS) % BLOCKS);
  }
  std::puts(device.gcnArchName);
}
