// The six workloads' kernels, for HIP and, through workloads.cl, for OpenCL.
#ifndef GLOBAL
#define GLOBAL
#endif

__global__ void triad(GLOBAL float* a, GLOBAL const float* b, GLOBAL const float* c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] = b[i] + 3.0f * c[i];
}

__global__ void matmul(GLOBAL float* c, GLOBAL const float* a, GLOBAL const float* b, int n) {
  __shared__ float tileA[16][16];
  __shared__ float tileB[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, col = blockIdx.x * 16 + x;
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    tileA[y][x] = a[row * n + t + x];
    tileB[y][x] = b[(t + y) * n + col];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += tileA[y][k] * tileB[k][x];
    __syncthreads();
  }
  c[row * n + col] = sum;
}

__global__ void reduce(GLOBAL float* sums, GLOBAL const float* in) {
  __shared__ float part[256];
  int t = threadIdx.x;
  part[t] = in[blockIdx.x * 256 + t];
  __syncthreads();
  for (int step = 128; step > 0; step >>= 1) {
    if (t < step) part[t] += part[t + step];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = part[0];
}

__global__ void nbody(GLOBAL float* potential, GLOBAL const float* xyzm, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float x = xyzm[4 * i], y = xyzm[4 * i + 1], z = xyzm[4 * i + 2], sum = 0;
  for (int j = 0; j < n; j++) {
    float dx = xyzm[4 * j] - x, dy = xyzm[4 * j + 1] - y, dz = xyzm[4 * j + 2] - z;
    sum += xyzm[4 * j + 3] / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
  }
  potential[i] = sum;
}

__global__ void spmv(GLOBAL float* y, GLOBAL const int* start, GLOBAL const int* column, GLOBAL const float* value, GLOBAL const float* x, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int k = start[row]; k < start[row + 1]; k++) sum += value[k] * x[column[k]];
  y[row] = sum;
}

__global__ void mandelbrot(GLOBAL float* steps, int side) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= side * side) return;
  double cx = 2.5 * (i % side) / side - 2.0, cy = 2.5 * (i / side) / side - 1.25, x = 0, y = 0;
  int n = 0;
  for (; n < 200 && x * x + y * y < 4.0; n++) {
    double t = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = t;
  }
  steps[i] = n;
}
