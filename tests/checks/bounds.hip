// Programs at the edge of the finer bounds: correct ones that look like a bug, and bugs in other shapes than tests/cases has.
#include "case.h"

#include <hipsan.h>

#include <string>

static int* ints(int count) {
  int* memory;
  CHECK(hipMalloc(&memory, count * sizeof(int)));
  CHECK(hipMemset(memory, 0, count * sizeof(int)));
  return memory;
}

// One instruction may use several __shared__ arrays.

__global__ void swapped(int* out, int rounds) {
  __shared__ int a[128], b[128];
  int t = threadIdx.x, *from = a, *to = b;
  a[t] = b[t] = t;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    __syncthreads();
    to[t] = from[127 - t] + 1;
    int* was = from;
    from = to, to = was;
  }
  __syncthreads();
  out[t] = a[127 - t] + b[127 - t];
}

__global__ void by_parity(int* out, int rounds) {
  __shared__ int a[128], b[128];
  int t = threadIdx.x;
  a[t] = b[t] = t;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    __syncthreads();
    (round & 1 ? a : b)[t] = (round & 1 ? b : a)[127 - t] + 1;
  }
  __syncthreads();
  out[t] = a[127 - t] + b[127 - t];
}

__global__ void by_lane(int* out, int split) {
  __shared__ int a[64], b[64];
  int t = threadIdx.x;
  (t < 64 ? a : b)[t % 64] = t;
  __syncthreads();
  int* chosen;
  if (t < split) chosen = a + out[t] / split;
  else chosen = b + out[t + 1] % split;
  int sum = *chosen + (t & 1 ? a : b)[t / 2];
  __syncthreads();
  out[t + 256] = sum + a[t % 64] + b[t % 64];
}

__global__ void in_halves(int* out, int half) {
  __shared__ int a[64], b[64];
  int t = threadIdx.x;
  if (t < half) a[t] = t;
  else b[t - 64] = t;
  __syncthreads();
  out[t] = a[t % 64] + b[t % 64];
}

__global__ void strided_over(int* out, int count) {
  __shared__ int bins[256], tail[64];
  int t = threadIdx.x;
  tail[t] = t;
  __syncthreads();
  for (int at = t; at < count; at += 64) bins[at] = at;  // strided_over
  __syncthreads();
  out[t] = bins[255 - t] + tail[63 - t];
}

// Only one of many blocks overruns, among many arrays of which one is unused.
__global__ void among_many(int* out) {
#define EACH(use) use(a) use(b) use(c) use(d) use(e) use(f) use(g) use(h) use(i) use(j) use(k) use(l) use(m)
#define DECLARE(name) __shared__ int name[64];
#define FILL(name) name[t] = t;
#define ADD(name) +name[63 - t]
  __shared__ int first[128], unused[1000];
  EACH(DECLARE)
  int t = threadIdx.x;
  EACH(FILL)
  first[t] = t;
  __syncthreads();
  first[t + 64 + (blockIdx.x + 1) / 4 % 2] = t;  // among_many
  __syncthreads();
  if (blockIdx.x == 0) out[t] = first[127 - t] EACH(ADD);
}

template <int size>
__device__ int count_in(int bin) {
  __shared__ int counts[size];
  if (threadIdx.x < size) counts[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&counts[bin], 1);  // into_the_extern_array
  __syncthreads();
  return counts[threadIdx.x % size];
}

__global__ void into_the_extern_array(int* out) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = out[threadIdx.x] + threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = count_in<48>(staged[63 - threadIdx.x]);
}

// A kernel may use several marked buffers through one instruction.

__global__ void either(int* first, int* second, int* end, int split) {
  int t = threadIdx.x;
  int* chosen = t < split ? first : second;
  chosen[t] = end[-1 - t];
}

__global__ void by_table(int* const* table, int* out) { out[threadIdx.x] = table[threadIdx.x % 2][threadIdx.x]; }

__global__ void by_distance(int* first, int* second, int use) { first[(second - first) * use + threadIdx.x] = 1; }

__global__ void at_length(const int* in, int* out) {
  asm volatile(".rept 9000\ns_nop 0\n.endr");
  out[threadIdx.x % 64] = in[threadIdx.x];  // at_length
}

__global__ void scale(const int* in, int* out, int count) {
  if (int(threadIdx.x) < count) out[threadIdx.x % 64] = 2 * in[threadIdx.x];  // into_another_argument
}

__global__ void shifted(const int* in, int* out, int by) { out[threadIdx.x] = in[int(threadIdx.x) + by]; }  // before_the_start

__global__ void with_a_header(int* data, int* out) {
  out[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) data[-1] = 1;  // stored_before_the_start
}

// Each side of the border is reached from `second`, but the first by its distance.
__global__ void back_by_distance(int* first, int* second, int use) {
  second[(first - second) * use + threadIdx.x] = second[threadIdx.x];
}

__global__ void meeting(const int* end, int* start) { start[threadIdx.x] = end[-1 - int(threadIdx.x)]; }

static int* marked(int buffers) {
  int* block = ints(1024);
  for (int at = 0; at < buffers; ++at) hipsanMarkAllocated(block + 64 * at, 64 * sizeof(int));
  for (int at = 0; at < buffers; ++at) CHECK(hipMemset(block + 64 * at, 0, 64 * sizeof(int)));
  return block;
}

// A shuffle may name a lane that is off, if its value is not used.

__global__ void sum_of_some(int* out, int count, bool guarded) {
  int t = threadIdx.x, sum = t;
  if (t >= count) return;
  for (int distance = 16; distance > 0; distance /= 2) {
    int other = __shfl_down(sum, distance, 32);  // never_launched
    sum += !guarded || t + distance < count ? other : 0;
  }
  if (t == 0) *out = sum;
}

// A graph may copy a local variable that lives.

static hipGraphExec_t upload(int* target, const int* source, hipStream_t stream) {
  hipGraph_t graph;
  hipGraphExec_t exec;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMemcpyAsync(target, source, sizeof(int), hipMemcpyHostToDevice, stream));  // replayed_from_deeper
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  return exec;
}

__attribute__((noinline)) static hipGraphExec_t upload_a_local(int* target, hipStream_t stream) {
  int local = 1;
  return upload(target, &local, stream);
}

__attribute__((noinline)) static void replay(hipGraphExec_t exec, hipStream_t stream) {
  volatile char large[4096];
  large[0] = 1;
  CHECK(hipGraphLaunch(exec, stream));
  CHECK(hipStreamSynchronize(stream));
}

struct Grid {
  int* cells;
  short sizes[2];
  long pitch;
};

__global__ void corner(float weight, Grid grid, int rows) {
  if (int(threadIdx.x) < rows) grid.cells[threadIdx.x * grid.pitch] = weight;  // named_arguments
}

int main(int, char** argv) {
  int* out = ints(512);
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  const std::string name = argv[1];
  if (name == "correct") {
    swapped<<<1, 128>>>(out, 3);
    by_parity<<<1, 128>>>(out, 3);
    CHECK(hipMemset(out, 0, 1024));
    by_lane<<<1, 128>>>(out, 40);
    in_halves<<<1, 128>>>(out, 64);
    strided_over<<<1, 64>>>(out, 256);
    among_many<<<3, 64>>>(out);
    int* block = marked(4);
    int* host_table[] = {block, block + 64};
    CHECK(hipMemcpy(out, host_table, sizeof host_table, hipMemcpyHostToDevice));
    either<<<1, 64>>>(block, block + 64, block + 192, 20);
    by_table<<<1, 64>>>((int* const*)out, block + 192);
    by_distance<<<1, 64>>>(block, block + 128, 1);
    back_by_distance<<<1, 64>>>(block, block + 64, 1);
    meeting<<<1, 64>>>(block + 64, block + 64);
    for (int by : {-64, 0}) shifted<<<1, 64>>>(block + 64, block + 128, by);
    scale<<<1, 128>>>(block, block + 64, 64);
    sum_of_some<<<1, 64>>>(out, 20, true);
    sum_of_some<<<1, 32>>>(out + 1, 32, false);
    int alive = 3;
    replay(upload(out + 2, &alive, stream), stream);
  }
  if (name == "strided_over") strided_over<<<1, 64>>>(out, 260);
  if (name == "among_many") among_many<<<8, 64>>>(out);
  if (name == "into_the_extern_array") into_the_extern_array<<<1, 64, 256>>>(out);
  if (name == "into_another_argument") {
    int* block = marked(2);
    scale<<<1, 128>>>(block, block + 64, 65);
  }
  if (name == "at_length") {
    int* block = marked(2);
    at_length<<<1, 65>>>(block, out);
  }
  if (name == "before_the_start") {
    int* block = marked(3);
    shifted<<<1, 64>>>(block + 64, block + 128, -1);
  }
  if (name == "stored_before_the_start") with_a_header<<<1, 64>>>(marked(2) + 64, out);
  if (name == "never_launched") sum_of_some<<<1, 20>>>(out, 20, false);
  if (name == "replayed_from_deeper") replay(upload_a_local(out, stream), stream);
  if (name == "named_arguments") corner<<<1, 64>>>(0.5f, Grid{out, {8, 8}, 100}, 7);
  int host[512];
  CHECK(hipMemcpy(host, out, sizeof host, hipMemcpyDeviceToHost));
  // As on hardware, the missing lanes give 0.
  if (name == "never_launched") std::printf("%d\n", host[0]);
  return 0;
}
