// Wild addresses, each made from `table`, in kernels that are given other pointers too.
#include <cstdint>
#include <string>

#include "case.h"

struct View {
  const double* data;
  size_t stride[2];
};

struct Node {
  Node* next;
};

__global__ void gather(double* out, const int64_t* indexes, const double* table) { *out = table[*indexes]; }

__global__ void sum_rows(double* out, const int64_t* indexes, const double* table, int rows) {
  for (int row = 0; row < rows; ++row, ++table) *out += table[*indexes];
}

__device__ __attribute__((noinline)) double element(const double* data, const size_t* stride, int i) {
  return data[i * stride[1]];
}

__global__ void strided(double* out, View view) { *out = element(view.data, view.stride, 3); }

__global__ void walk(double* out, const Node* node) {
  for (; node; node = node->next) *out += 1;
}

int main(int, char** argv) {
  const std::string scenario = argv[1];
  const int64_t number = std::strtoull(argv[2], nullptr, 0);
  double *out, *table;
  int64_t* indexes;
  CHECK(hipMalloc(&out, 8));
  CHECK(hipMalloc(&table, 24));
  CHECK(hipMalloc(&indexes, 16));
  CHECK(hipMemset(out, 0, 8));
  CHECK(hipMemcpy(indexes, &number, 8, hipMemcpyHostToDevice));

  if (scenario == "gather") gather<<<1, 1>>>(out, indexes, table);
  if (scenario == "loop") sum_rows<<<1, 1>>>(out, indexes, table, 3);
  if (scenario == "strided") strided<<<1, 1>>>(out, {table, {0, size_t(number)}});
  if (scenario == "list") walk<<<1, 1>>>(out, reinterpret_cast<Node*>(indexes));
  CHECK(hipDeviceSynchronize());
}
