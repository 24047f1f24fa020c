// Textbook kernels. A comment marks each statement that the program does not need, or whose loss no check can see.
#include <algorithm>

#include "mutants.h"

constexpr int kThreads = 256, kTile = 16;

__global__ void multiply(const int* a, const int* b, int* c, int n) {
  __shared__ int left[kTile][kTile], right[kTile][kTile];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * kTile + y, column = blockIdx.x * kTile + x;
  for (int at = 0; at < n; at += kTile) {
    INIT(left[y][x] = a[row * n + at + x]);
    INIT(right[y][x] = b[(at + y) * n + column]);
    BARRIER();
    for (int k = 0; k < kTile; k++) c[row * n + column] += left[y][k] * right[k][x];
    BARRIER();
  }
}

PROGRAM(matrix_product) {
  const int n = 32;
  Values a = sample(n * n), b = sample(n * n, 7), want(n * n);
  for (int i = 0; i < n * n * n; i++) want[i / n] += a[i / n / n * n + i % n] * b[i % n * n + i / n % n];
  int* c = device_memory(n * n);
  INIT(CHECK(hipMemset(c, 0, n * n * sizeof(int))));
  multiply<<<dim3(2, 2), dim3(kTile, kTile)>>>(upload(a), upload(b), c, n);
  EXPECT(download(c, n * n) == want);
}

__global__ void flip(const int* in, int* out, int n) {
  __shared__ int tile[kTile][kTile + 1];
  int x = threadIdx.x, y = threadIdx.y, top = blockIdx.x * kTile;
  for (int left = 0; left < n; left += kTile) {
    tile[y][x] = in[(top + y) * n + left + x];
    BARRIER();
    out[(left + y) * n + top + x] = tile[x][y];
    BARRIER();
  }
}

PROGRAM(transpose) {
  const int n = 48;
  Values in = sample(n * n), want(n * n);
  for (int i = 0; i < n * n; i++) want[i] = in[i % n * n + i / n];
  int* out = device_memory(n * n);
  flip<<<n / kTile, dim3(kTile, kTile)>>>(upload(in), out, n);
  EXPECT(download(out, n * n) == want);
}

__device__ int block_sum(int value) {
  __shared__ int partial[kThreads];
  partial[threadIdx.x] = value;
  BARRIER();
  for (int step = kThreads / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    BARRIER();
  }
  int sum = partial[0];
  BARRIER();
  return sum;
}

// Each row less its mean, and then the sum of that, which is what the division left over.
__global__ void centre(const int* rows, int* rests) {
  int value = rows[blockIdx.x * kThreads + threadIdx.x];
  int rest = block_sum(value - block_sum(value) / kThreads);
  if (threadIdx.x == 0) rests[blockIdx.x] = rest;
}

PROGRAM(two_reductions) {
  Values row = sample(kThreads);
  int* rest = device_memory(1);
  centre<<<1, kThreads>>>(upload(row), rest);
  EXPECT(fetch(rest) == total(row) % kThreads);
}

__global__ void sum_by_waves(const int* in, int count, int* sum) {
  __shared__ int of_wave[32];
  if (threadIdx.x < 32) INIT(of_wave[threadIdx.x] = 0);
  BARRIER();
  int i = blockIdx.x * kThreads + threadIdx.x, value = i < count ? in[i] : 0;
  for (int step = warpSize / 2; step > 0; step /= 2) value += __shfl_down(value, step);
  if (threadIdx.x % warpSize == 0) of_wave[threadIdx.x / warpSize] = value;
  BARRIER();
  if (threadIdx.x >= 32) return;
  value = of_wave[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) value += __shfl_down(value, step, 32);
  if (threadIdx.x == 0) atomicAdd(sum, value);
}

PROGRAM(shuffle_reduction) {
  Values in = sample(1000);
  int* sum = device_memory(1);
  INIT(CHECK(hipMemset(sum, 0, sizeof(int))));
  sum_by_waves<<<4, kThreads>>>(upload(in), in.size(), sum);
  EXPECT(fetch(sum) == total(in));
}

__global__ void sum_in_last_block(const int* in, int* sums, int* tickets, int* sum) {
  __shared__ bool last;
  sums[blockIdx.x * kThreads + threadIdx.x] = in[2 * (blockIdx.x * kThreads + threadIdx.x)];
  FENCE();  // spare on gfx1100: the barrier waits for the stores
  BARRIER();
  if (threadIdx.x == 0) last = atomicAdd(tickets, 1) == gridDim.x - 1;
  BARRIER();
  if (!last) return;
  FENCE();
  for (int block = 0; block < gridDim.x; block++) atomicAdd(sum, sums[block * kThreads + threadIdx.x]);
}

PROGRAM(last_block_done) {
  int *tickets = device_memory(1), *sum = upload({0});
  INIT(CHECK(hipMemset(tickets, 0, sizeof(int))));
  sum_in_last_block<<<4, kThreads>>>(upload(Values(8 * kThreads, 3)), device_memory(4 * kThreads), tickets, sum);
  EXPECT(fetch(sum) == 12 * kThreads);
}

__global__ void scan_in_tiles(int* values, int count) {
  __shared__ int sums[kThreads], carry;
  if (threadIdx.x == 0) INIT(carry = 0);
  BARRIER();  // spare: the loop's barriers come before the first use
  for (int t = threadIdx.x, i = t; i < count; i += kThreads) {
    sums[t] = values[i];
    for (int step = 1; step < kThreads; step *= 2) {
      BARRIER();
      int before = t >= step ? sums[t - step] : 0;
      BARRIER();
      sums[t] += before;
    }
    values[i] = carry + sums[t];
    BARRIER();
    if (t == kThreads - 1) carry += sums[t];
  }
}

__global__ void scan_by_tree(int* values) {
  __shared__ int tree[2 * kThreads];
  int t = threadIdx.x;
  tree[t] = values[t], tree[t + kThreads] = values[t + kThreads];
  for (int step = 1; step <= kThreads; step *= 2) {
    BARRIER();
    if (int at = (t + 1) * 2 * step - 1; at < 2 * kThreads) tree[at] += tree[at - step];
  }
  for (int step = kThreads / 2; step > 0; step /= 2) {
    BARRIER();
    if (int at = (t + 1) * 2 * step - 1; at + step < 2 * kThreads) tree[at + step] += tree[at];
  }
  BARRIER();
  values[t] = tree[t], values[t + kThreads] = tree[t + kThreads];
}

PROGRAM(scans) {
  Values want = sample(2 * kThreads);
  int *first = upload(want), *second = upload(want);
  std::partial_sum(want.begin(), want.end(), want.begin());
  scan_in_tiles<<<1, kThreads>>>(first, want.size());
  scan_by_tree<<<1, kThreads>>>(second);
  EXPECT(download(first, want.size()) == want && download(second, want.size()) == want);
}

__global__ void count_bins(const int* in, int* bins) {
  __shared__ int own[kTile];
  if (threadIdx.x < kTile) INIT(own[threadIdx.x] = 0);
  BARRIER();
  atomicAdd(&own[in[blockIdx.x * kThreads + threadIdx.x]], 1);
  BARRIER();
  if (threadIdx.x < kTile) atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

PROGRAM(histogram) {
  Values in = sample(3 * kThreads, kTile), want(kTile);
  for (int value : in) want[value]++;
  int* bins = device_memory(kTile);
  INIT(CHECK(hipMemset(bins, 0, kTile * sizeof(int))));
  count_bins<<<3, kThreads>>>(upload(in), bins);
  EXPECT(download(bins, kTile) == want);
}

__global__ void keep_odd(const int* in, int* kept, int* count) {
  __shared__ int queue[kThreads], length, start;
  if (threadIdx.x == 0) INIT(length = 0);
  BARRIER();
  if (int value = in[blockIdx.x * kThreads + threadIdx.x]; value % 2) queue[atomicAdd(&length, 1)] = value;
  BARRIER();
  if (threadIdx.x == 0) start = atomicAdd(count, length);
  BARRIER();
  if (threadIdx.x < length) kept[start + threadIdx.x] = queue[threadIdx.x];
}

PROGRAM(compaction) {
  Values in = sample(3 * kThreads), want;
  std::copy_if(in.begin(), in.end(), std::back_inserter(want), [](int value) { return value % 2; });
  int *kept = device_memory(in.size()), *count = device_memory(1);
  INIT(CHECK(hipMemset(count, 0, sizeof(int))));
  INIT(CHECK(hipMemset(kept, 0, in.size() * sizeof(int))));  // spare: only what was kept is read
  keep_odd<<<3, kThreads>>>(upload(in), kept, count);
  EXPECT(total(download(kept, want.size())) == total(want));
}

__global__ void smooth(int* values, int rounds) {
  __shared__ int line[kThreads + 2];
  int t = threadIdx.x + 1;
  if (t == 1) INIT(line[0] = 0);
  if (t == kThreads) INIT(line[t + 1] = 0);
  line[t] = values[t - 1];
  for (int round = 0; round < rounds; round++) {
    BARRIER();
    int mean = (line[t - 1] + line[t] + line[t + 1]) / 3;
    BARRIER();
    line[t] = mean;
  }
  BARRIER();  // spare: each thread reads its own element
  values[t - 1] = line[t];
}

PROGRAM(stencil) {
  Values want = sample(kThreads);
  int* values = upload(want);
  for (int round = 0; round < 3; round++) {
    Values old = want;
    for (int i = 0; i < kThreads; i++) want[i] = ((i ? old[i - 1] : 0) + old[i] + (i < 255 ? old[i + 1] : 0)) / 3;
  }
  smooth<<<1, kThreads>>>(values, 3);
  EXPECT(download(values, kThreads) == want);
}

__global__ void sort_padded(int* values, int count) {
  __shared__ int keys[kThreads];
  int t = threadIdx.x;
  if (t < count) keys[t] = values[t];
  else INIT(keys[t] = 1 << 30);
  BARRIER();  // spare: the first round compares neighbours in one wave
  for (int size = 2; size <= kThreads; size *= 2) {
    for (int step = size / 2; step > 0; step /= 2) {
      if (int other = t ^ step; other > t && (keys[t] > keys[other]) == !(t & size)) {
        int mine = keys[t];
        keys[t] = keys[other], keys[other] = mine;
      }
      BARRIER();
    }
  }
  if (t < count) values[t] = keys[t];
}

PROGRAM(bitonic_sort) {
  Values want = sample(200);
  int* values = upload(want);
  std::sort(want.begin(), want.end());
  sort_padded<<<1, kThreads>>>(values, want.size());
  EXPECT(download(values, want.size()) == want);
}

// One block walks a ring in global memory, a level at a time.
__global__ void search(int* levels, int* digits) {
  int t = threadIdx.x, seen[10];
  for (int digit = 0; digit < 10; digit++) INIT(seen[digit] = 0);  // unseen: the compiler keeps the array in registers
  INIT(levels[t] = t == 0 ? 0 : -1);
  for (int level = 0; level < 8; level++) {
    BARRIER();
    bool reached = t > 0 && levels[t] < 0 && levels[t / 2] == level;
    BARRIER();
    if (reached) levels[t] = level + 1;
  }
  for (int rest = t; rest > 0; rest /= 10) seen[rest % 10]++;
  digits[t] = seen[levels[t]];
}

PROGRAM(levels_of_a_tree) {
  int *levels = device_memory(kThreads), *digits = device_memory(kThreads);
  search<<<1, kThreads>>>(levels, digits);
  EXPECT(download(levels, kThreads)[188] == 8 && download(digits, kThreads)[188] == 2);
}
