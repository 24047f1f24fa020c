// Applies a window function to a signal on each of two GPUs. With --bug, the window is cached for the process rather
// than for each device, so GPU 1 is handed GPU 0's memory.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(call)                                                     \
  if (hipError_t status = (call)) {                                     \
    std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(status)); \
    std::exit(1);                                                       \
  }

constexpr int kGpus = 2, kLength = 16;
static bool with_bug;

static float triangle(int i) { return i < kLength / 2 ? i + 1 : kLength - i; }

static const float* window_for(int gpu) {
  static float* cache[kGpus];
  float*& window = cache[with_bug ? 0 : gpu];
  if (!window) {
    float values[kLength];
    for (int i = 0; i < kLength; ++i) values[i] = triangle(i);
    CHECK(hipMalloc(&window, sizeof values));
    CHECK(hipMemcpy(window, values, sizeof values, hipMemcpyHostToDevice));
  }
  return window;
}

__global__ void apply_window(float* signal, const float* window, float level) {
  signal[threadIdx.x] = level * window[threadIdx.x];
}

int main(int argc, char** argv) {
  with_bug = argc > 1 && std::strcmp(argv[1], "--bug") == 0;
  int failures = 0;
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    float *signal, result[kLength];
    CHECK(hipSetDevice(gpu));
    CHECK(hipMalloc(&signal, sizeof result));
    apply_window<<<1, kLength>>>(signal, window_for(gpu), 0.5f);
    CHECK(hipMemcpy(result, signal, sizeof result, hipMemcpyDeviceToHost));
    CHECK(hipFree(signal));
    int right = 0;
    for (int i = 0; i < kLength; ++i) right += result[i] == 0.5f * triangle(i);
    std::printf("GPU %d: %d of %d values are right\n", gpu, right, kLength);
    std::fflush(stdout);
    failures += right != kLength;
  }
  return failures != 0;
}
