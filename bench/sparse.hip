// A sparse matrix times a vector through rocSPARSE, beside a plain loop.
// Usage: sparse ROWS
#include <rocsparse/rocsparse.h>

#include "race.h"

int main(int argc, char** argv) {
  int rows = argc > 1 ? std::atoi(argv[1]) : 1 << 18;
  std::vector<int> start{0}, column;
  for (int r = 0; r < rows; r++) {
    for (int k = rng() % 32; k >= 0; k--) column.push_back(rng() % rows);
    start.push_back(column.size());
  }
  auto value = noise(column.size()), x = noise(rows);
  const int *ds = upload(start), *dc = upload(column);
  const float *dv = upload(value), *dx = upload(x), one = 1, zero = 0;

  rocsparse_handle handle;
  rocsparse_mat_descr matrix;
  if (rocsparse_create_handle(&handle) || rocsparse_create_mat_descr(&matrix)) return 1;
  return race("rocsparse_scsrmv", rows,
              [&](float* y) {
                rocsparse_scsrmv(handle, rocsparse_operation_none, rows, rows, column.size(), &one, matrix, dv, ds, dc,
                                 nullptr, dx, &zero, y);
              },
              [&](float* y) {
                for (int r = 0; r < rows; r++) {
                  float sum = 0;
                  for (int k = start[r]; k < start[r + 1]; k++) sum += value[k] * x[column[k]];
                  y[r] = sum;
                }
              });
}
