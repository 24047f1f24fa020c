// Other common kinds of kernel, timed as workloads.hip times its own.
// Usage: patterns NAME
#include "race.h"

__global__ void stencil(float* out, const float* in, int side) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  if (x == 0 || y == 0 || x >= side - 1 || y >= side - 1) return;
  size_t i = size_t(y) * side + x;
  out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
}

__global__ void transpose(float* out, const float* in, int side) {
  __shared__ float tile[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * side + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) out[(y + j) * side + x] = tile[threadIdx.x][threadIdx.y + j];
}

__global__ void histogram(float* out, const unsigned char* in, int perGroup) {
  __shared__ unsigned bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < perGroup; i += 256) atomicAdd(&bins[in[blockIdx.x * perGroup + i]], 1u);
  __syncthreads();
  out[blockIdx.x * 256 + threadIdx.x] = bins[threadIdx.x];
}

__global__ void softmax(float* out, const float* in, int width) {
  const float* row = in + blockIdx.x * width;
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += warpSize) sum += expf(row[i]);
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor(sum, step);
  for (int i = threadIdx.x; i < width; i += warpSize) out[blockIdx.x * width + i] = expf(row[i]) / sum;
}

__global__ void scan(float* out, const float* in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  float sum = in[i];
  for (int step = 1; step < 32; step *= 2) {
    float below = __shfl_up(sum, step, 32);
    if (lane >= step) sum += below;
  }
  out[i] = sum;
}

__host__ __device__ float mixed(unsigned long long state) {
  for (int round = 0; round < 32; round++) state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9ull + round;
  return state >> 40;
}
__global__ void hash(float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = mixed(i);
}

__host__ __device__ float priced(double x) { return 3 + std::log(1 + x) * std::exp(-x) + std::sin(5 * x); }
__global__ void maths(float* out, const float* in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = priced(in[i]);
}

__host__ __device__ float medianOf(const float* in) {
  float kept[15];
  for (int i = 0; i < 15; i++) {
    int j = i;
    for (; j > 0 && kept[j - 1] > in[i]; j--) kept[j] = kept[j - 1];
    kept[j] = in[i];
  }
  return kept[7];
}
__global__ void median(float* out, const float* in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = medianOf(in + i);
}

__global__ void axpy(float4* out, const float4* x, const float4* y, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = 2.0f * x[i] + y[i];
}

int main(int argc, char** argv) {
  std::string name = argc > 1 ? argv[1] : "";
  const int side = 2048, n = side * side;
  auto in = noise(n + 16);
  const float* din = upload(in);

  if (name == "stencil")
    return race(name, n, [&](float* out) { stencil<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(out, din, side); },
                [&](float* out) {
                  for (int y = 1; y < side - 1; y++)
                    for (int i = y * side + 1; i < (y + 1) * side - 1; i++)
                      out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - side] + in[i + side]);
                });
  if (name == "transpose")
    return race(name, n, [&](float* out) { transpose<<<dim3(side / 32, side / 32), dim3(32, 8)>>>(out, din, side); },
                [&](float* out) {
                  for (int y = 0; y < side; y++)
                    for (int x = 0; x < side; x++) out[x * side + y] = in[y * side + x];
                });
  if (name == "histogram") {
    const int groups = 512, perGroup = 16384;
    std::vector<unsigned char> bytes(groups * perGroup);
    for (auto& byte : bytes) byte = rng();
    const unsigned char* dbytes = upload(bytes);
    return race(name, groups * 256, [&](float* out) { histogram<<<groups, 256>>>(out, dbytes, perGroup); },
                [&](float* out) {
                  for (int g = 0; g < groups; g++) {
                    unsigned bins[256] = {};
                    for (int i = 0; i < perGroup; i++) bins[bytes[g * perGroup + i]]++;
                    std::copy(bins, bins + 256, out + g * 256);
                  }
                });
  }
  if (name == "softmax") {
    hipDeviceProp_t device;
    check(hipGetDeviceProperties(&device, 0));
    return race(name, n, [&](float* out) { softmax<<<side, device.warpSize>>>(out, din, side); },
                [&](float* out) {
                  for (int row = 0; row < n; row += side) {
                    float sum = 0;
                    for (int i = row; i < row + side; i++) sum += std::exp(in[i]);
                    for (int i = row; i < row + side; i++) out[i] = std::exp(in[i]) / sum;
                  }
                });
  }
  if (name == "scan")
    return race(name, n, [&](float* out) { scan<<<blocks(n), 256>>>(out, din); },
                [&](float* out) { for (int i = 0; i < n; i++) out[i] = in[i] + (i % 32 ? out[i - 1] : 0); });
  if (name == "hash")
    return race(name, n / 4, [&](float* out) { hash<<<blocks(n / 4), 256>>>(out); },
                [&](float* out) { for (int i = 0; i < n / 4; i++) out[i] = mixed(i); });
  if (name == "maths")
    return race(name, n / 4, [&](float* out) { maths<<<blocks(n / 4), 256>>>(out, din); },
                [&](float* out) { for (int i = 0; i < n / 4; i++) out[i] = priced(in[i]); });
  if (name == "median")
    return race(name, n / 16, [&](float* out) { median<<<blocks(n / 16), 256>>>(out, din); },
                [&](float* out) { for (int i = 0; i < n / 16; i++) out[i] = medianOf(&in[i]); });
  if (name == "axpy") {
    auto y = noise(n);
    const float* dy = upload(y);
    return race(name, n, [&](float* out) { axpy<<<128, 256>>>((float4*)out, (float4*)din, (float4*)dy, n / 4); },
                [&](float* out) { for (int i = 0; i < n; i++) out[i] = 2.0f * in[i] + y[i]; });
  }
  std::fprintf(stderr, "usage: patterns stencil|transpose|histogram|softmax|scan|hash|maths|median|axpy\n");
  return 2;
}
