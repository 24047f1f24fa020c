// Kernels that meet unwritten bytes: harmlessly, in ways that tempt a false alarm, and not.
#include "../support/memory-scenarios.h"

constexpr int kThreads = 128;

template <class T>
static std::vector<T> download(const T* from, size_t count = kThreads) {
  std::vector<T> host(count);
  CHECK(hipMemcpy(host.data(), from, count * sizeof(T), hipMemcpyDeviceToHost));  // the copy
  return host;
}

template <class T = int>
static T* zeros(size_t count = kThreads, size_t capacity = kThreads) {
  T* memory = device_memory<T>(capacity);
  CHECK(hipMemset(memory, 0, count * sizeof(T)));
  return memory;
}

struct Mixed {
  char tag;
  short level;
  char spare[3];
  unsigned low : 5, unused : 9, high : 7;
  double weight;
};

__global__ void fill_mixed(Mixed* items) {
  Mixed& item = items[threadIdx.x];
  item.tag = threadIdx.x % 3, item.level = threadIdx.x, item.low = 1, item.high = 2, item.weight = 0.5;
}

__device__ __attribute__((noinline)) Mixed raise(Mixed item) {
  if (item.tag == 1) item.level *= 3;
  item.low += item.high, item.high ^= 1, item.tag -= 1;
  return item;
}

__global__ void shuffle_mixed(Mixed* items) {
  __shared__ Mixed staged[kThreads];
  staged[threadIdx.x] = raise(items[threadIdx.x]);
  __syncthreads();
  Mixed item = staged[kThreads - 1 - threadIdx.x], other = staged[threadIdx.x];
  int words[sizeof(Mixed) / 4];
  __builtin_memcpy(words, item.level > other.level ? &item : &other, sizeof(words));
  for (int& word : words) word = __shfl_xor(word, 1);
  __builtin_memcpy(&item, words, sizeof(words));
  if (item.low == 3) items[threadIdx.x] = item;
}

SCENARIO(padding_and_bit_fields) {
  Mixed* items = device_memory<Mixed>(kThreads);
  fill_mixed<<<1, kThreads>>>(items);
  shuffle_mixed<<<1, kThreads>>>(items);
  for (Mixed item : download(items)) EXPECT(item.low == 3 && item.high == 3 && item.weight == 0.5);
}

__global__ void set_low_bit(unsigned* words) { words[blockIdx.x * 256 + threadIdx.x] |= 1; }

__global__ void test_next_bit(const unsigned* words, unsigned* out) {
  if (words[threadIdx.x] & 2) *out = 1;
}

// The table of exact bits has one entry for dwords that lie 16 MiB apart.
SCENARIO(exact_bits_lost) {
  unsigned* words = device_memory<unsigned>(1 << 23);
  set_low_bit<<<1, 256>>>(words);
  set_low_bit<<<1, 256>>>(words + (1 << 22));
  test_next_bit<<<1, 1>>>(words, words + 1000);
  CHECK(hipDeviceSynchronize());
}

using Pixel = unsigned char __attribute__((ext_vector_type(4)));
using Halves = _Float16 __attribute__((ext_vector_type(2)));

__global__ void paint(Pixel* pixels, Halves* halves) {
  for (int channel = 0; channel < 3; channel++) ((char*)&pixels[threadIdx.x])[channel] = channel + 1;
  *(_Float16*)&halves[threadIdx.x] = 1;
}

__global__ void swizzle(Pixel* pixels, Halves* halves) {
  Pixel pixel = pixels[threadIdx.x].wzxy, other = pixels[threadIdx.x ^ 1];
  pixel.y += other.x, pixel.z *= 5;
  Halves pair = halves[threadIdx.x].yx;
  pair.y += 2;
  __syncthreads();
  if (pixel.w == 2 && pair.y > 1) pixels[threadIdx.x] = pixel, halves[threadIdx.x] = pair;
}

SCENARIO(packed_bytes_and_halves) {
  auto pixels = device_memory<Pixel>(kThreads);
  auto halves = device_memory<Halves>(kThreads);
  paint<<<1, kThreads>>>(pixels, halves);
  swizzle<<<1, kThreads>>>(pixels, halves);
  for (Pixel pixel : download(pixels)) EXPECT(pixel.y == 4 && pixel.z == 5 && pixel.w == 2);
  EXPECT(download((short*)halves)[1] == 0x4200);
}

// Atomics on less than a word are loops that compare whole words.
__global__ void count_in_half(short* counts) {
  __hip_atomic_fetch_add(counts, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

SCENARIO(short_atomic_beside_unwritten) {
  short* counts = zeros<short>(1, 2);
  count_in_half<<<1, kThreads>>>(counts);
  EXPECT(download(counts, 2)[0] == kThreads);
}

__global__ void count_in_last(short* counts, char* bits) {
  __shared__ short shared[3];
  if (threadIdx.x == 0) shared[2] = 0;
  __syncthreads();
  __hip_atomic_fetch_add(&shared[2], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __hip_atomic_fetch_or(bits, 1 << threadIdx.x % 4, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  __syncthreads();
  __hip_atomic_fetch_add(counts, shared[2] / kThreads, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

SCENARIO(short_atomics_at_the_end) {
  short* counts = zeros<short>(3, 3);
  char* bits = zeros<char>(1, 1);
  count_in_last<<<2, kThreads>>>(counts + 2, bits);
  EXPECT(download(counts, 3)[2] == 2 * kThreads && download(bits, 1)[0] == 15);
}

__global__ void set_bits(unsigned* masks, int* hits) {
  atomicOr(&masks[threadIdx.x], 1);
  if (atomicAnd(&masks[threadIdx.x], ~2u) & 1) atomicAdd(hits, 1);
  atomicExch(&masks[threadIdx.x], 5);
}

SCENARIO(atomics_that_write) {
  auto masks = device_memory<unsigned>(kThreads);
  int* hits = zeros();
  set_bits<<<1, kThreads>>>(masks, hits);
  EXPECT(fetch(hits) == kThreads && download(masks)[9] == 5);
}

__global__ void partial_tile(const float* in, int count, float* out) {
  __shared__ float tile[kThreads];
  float items[4];
  for (int i = 0; i < 4; i++) {
    if (threadIdx.x * 4 + i < count) items[i] = in[threadIdx.x * 4 + i] + 1;
  }
  float sum = items[0];
  for (int i = 1; i < 4; i++) sum = threadIdx.x * 4 + i < count ? sum + items[i] : sum;
  if (threadIdx.x * 4 < count) tile[threadIdx.x] = sum;
  for (int step = kThreads / 2; step > 0; step /= 2) {
    __syncthreads();
    float mine = tile[threadIdx.x % step], other = tile[threadIdx.x % step + step];
    __syncthreads();
    if (threadIdx.x < step) tile[threadIdx.x] = (threadIdx.x + step) * 4 < count ? mine + other : mine;
  }
  if (threadIdx.x == 0) *out = tile[0];
}

SCENARIO(partial_tiles) {
  float* out = device_memory<float>(1);
  partial_tile<<<1, kThreads>>>(zeros<float>(101), 101, out);
  EXPECT(download(out, 1)[0] == 101);
}

__global__ void twice(const int* in, int* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x] + 1;  // the doubling
}

__global__ void count_positive(const int* in, int* count) {
  if (in[blockIdx.x * kThreads + threadIdx.x] > 0) atomicAdd(count, 1);  // the branch
}

SCENARIO(result_left_on_the_device) {
  int* out = device_memory(kThreads);
  twice<<<1, kThreads>>>(zeros(100), out);
  EXPECT(download(out, 100)[99] == 1);
  CHECK(hipMemset(out, 0, kThreads * sizeof(int)));
  EXPECT(download(out)[127] == 0);
}

SCENARIO(host_stores_directly) {
  int *values = device_memory(kThreads), *count = zeros();
  for (int i = 0; i < kThreads; i++) values[i] = 1;
  count_positive<<<1, kThreads>>>(values, count);
  EXPECT(fetch(count) == kThreads);
}

SCENARIO(one_word_of_many) {
  int* values = zeros(700 * kThreads + 5, 701 * kThreads);
  CHECK(hipMemset(values + 700 * kThreads + 6, 0, (kThreads - 6) * sizeof(int)));
  count_positive<<<701, kThreads>>>(values, zeros());
}

SCENARIO(through_a_peer) {
  int *source = zeros(70), *copy;
  CHECK(hipDeviceSynchronize());
  CHECK(hipSetDevice(1));
  CHECK(hipMemcpyPeer(copy = zeros(), 1, source, 0, kThreads * sizeof(int)));
  count_positive<<<1, kThreads>>>(copy, zeros());
}

// The kernel has learnt that all of the buffer is written.
SCENARIO(unwritten_again) {
  int *values = zeros(200 * kThreads, 200 * kThreads), *count = zeros();
  count_positive<<<200, kThreads>>>(values, count);
  CHECK(hipMemcpy(values + 9, device_memory(1), sizeof(int), hipMemcpyDeviceToDevice));
  count_positive<<<200, kThreads>>>(values, count);
}

SCENARIO(recycled_pool_memory) {
  int *first, *second, *count = zeros();
  CHECK(hipMallocAsync((void**)&first, kThreads * sizeof(int), 0));
  CHECK(hipMemsetAsync(first, 0, kThreads * sizeof(int), 0));
  count_positive<<<1, kThreads>>>(first, count);
  CHECK(hipFreeAsync(first, 0));
  CHECK(hipMallocAsync((void**)&second, kThreads * sizeof(int), 0));
  count_positive<<<1, kThreads>>>(second, count);
}

SCENARIO(result_copied) {
  int *out = device_memory(kThreads), *moved = device_memory(kThreads);
  twice<<<1, kThreads>>>(zeros(100), out);
  CHECK(hipMemcpy(moved, out, kThreads * sizeof(int), hipMemcpyDeviceToDevice));
  download(moved);
}

SCENARIO(result_in_pinned_memory) {
  int* out;
  CHECK(hipHostMalloc(&out, kThreads * sizeof(int)));
  twice<<<1, kThreads>>>(zeros(100), out);
}

__global__ void sum_floats(float* sum) { atomicAdd(sum, 1.0f); }

SCENARIO(float_accumulator) {
  float* sum = device_memory<float>(1);
  sum_floats<<<1, kThreads>>>(sum);
  download(sum, 1);
}

__device__ int doubled[kThreads];

SCENARIO(result_in_a_variable) {
  int *out, host[kThreads];
  CHECK(hipGetSymbolAddress((void**)&out, HIP_SYMBOL(doubled)));
  twice<<<1, kThreads>>>(zeros(100), out);
  CHECK(hipMemcpyFromSymbol(host, HIP_SYMBOL(doubled), sizeof(host)));  // the variable's copy
}

__global__ void private_table(int filled, int wanted, int* out) {
  int table[40];
  for (int i = 0; i < filled; i++) table[i] = i;
  out[table[wanted]] = 1;  // the private index
}

SCENARIO(private_array) { private_table<<<1, 1>>>(30, 30, zeros()); }

// Each block starts with unwritten LDS, although the one before it has filled the same storage.
__global__ void first_block_fills(int* out) {
  __shared__ int table[kThreads];
  if (blockIdx.x == 0 || threadIdx.x != 3) table[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[blockIdx.x * kThreads + table[threadIdx.x ^ 1]] = 1;  // the shared index
}

SCENARIO(stale_lds) { first_block_fills<<<2, kThreads>>>(zeros(0, 2 * kThreads)); }

__global__ void count_small(const double* in, int* count) {
  if (in[threadIdx.x] < 0.5) atomicAdd(count, 1);  // the wide branch
}

SCENARIO(first_thread_is_named) { count_small<<<1, kThreads>>>(zeros<double>(3), zeros()); }
