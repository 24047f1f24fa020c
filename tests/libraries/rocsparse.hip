// Debian's prebuilt rocSPARSE against results worked out on the host.
#include <algorithm>

#include "sparse.h"

rocsparse_handle handle;
rocsparse_mat_descr general;
constexpr auto plain = rocsparse_operation_none;
constexpr auto transpose = rocsparse_operation_transpose;
constexpr auto csr = rocsparse_format_csr;
constexpr auto coo = rocsparse_format_coo;

template <class T>
rocsparse_dnvec_descr describeVector(const DeviceArray<T>& values, int size) {
  rocsparse_dnvec_descr result;
  CALL(rocsparse_create_dnvec_descr(&result, size, values, dataType<T>));
  return result;
}

template <class T>
rocsparse_dnmat_descr describeDense(const DeviceArray<T>& values, int height, int width) {
  rocsparse_dnmat_descr result;
  CALL(rocsparse_create_dnmat_descr(&result, height, width, height, values, dataType<T>, rocsparse_order_column));
  return result;
}

// With beta 0 the output starts unwritten, as BLAS allows. NAN_OUTPUT=1 shows what a NaN left in that memory would do.
template <class T, class Multiply>
void checkProduct(const Matrix& matrix, int columns, Multiply multiply) {
  const Number alpha = randomNumber<T>();
  const Numbers b = randomNumbers<T>(matrix.width * columns), c = randomNumbers<T>(matrix.height * columns);
  for (Number beta : {randomNumber<T>(), Number(0)}) {
    const DeviceArray<T> input(narrow<T>(b));
    const auto output = beta == 0.0 ? DeviceArray<T>(c.size()) : DeviceArray<T>(narrow<T>(c));
    if (beta == 0.0 && std::getenv("NAN_OUTPUT")) CHECK(hipMemset(output, 0xff, c.size() * sizeof(T)));
    multiply(narrow<T>(alpha), input, narrow<T>(beta), output);
    expectClose(output, matrix.times(b, alpha, beta, c));
  }
}

template <class T>
void spmv(rocsparse_format format, rocsparse_spmv_alg algorithm, rocsparse_operation operation = plain) {
  for (const Matrix& matrix : {randomMatrix<T>(3, 5, 2, 4), randomMatrix<T>(701, 4099, 5, 3500), randomMatrix<T>(701, 4099, 90, 3500)}) {
    const Matrix applied = operation == plain ? matrix : matrix.transposed();
    const DeviceMatrix<T> a(matrix);
    checkProduct<T>(applied, 1, [&](T alpha, auto& x, T beta, auto& y) {
      size_t bytes;
      auto call = [&, described = a.describe(format)](void* buffer) {
        CALL(rocsparse_spmv(handle, operation, &alpha, described, describeVector(x, applied.width), &beta,
                            describeVector(y, applied.height), dataType<T>, algorithm, &bytes, buffer));
      };
      call(nullptr);
      call(DeviceArray<char>(bytes));
    });
  }
}

template <class T>
void spmm(rocsparse_format format, rocsparse_spmm_alg algorithm) {
  const Matrix matrix = randomMatrix<T>(301, 523, 20, 400);
  const DeviceMatrix<T> a(matrix);
  for (int columns : {3, 37})
    checkProduct<T>(matrix, columns, [&](T alpha, auto& b, T beta, auto& c) {
      size_t bytes;
      auto call = [&, described = a.describe(format)](rocsparse_spmm_stage stage, void* buffer) {
        CALL(rocsparse_spmm(handle, plain, plain, &alpha, described, describeDense(b, a.width, columns), &beta,
                            describeDense(c, a.height, columns), dataType<T>, algorithm, stage, &bytes, buffer));
      };
      call(rocsparse_spmm_stage_buffer_size, nullptr);
      const DeviceArray<char> buffer(bytes);
      call(rocsparse_spmm_stage_preprocess, buffer);
      call(rocsparse_spmm_stage_compute, buffer);
    });
}

template <class T>
void spgemm() {
  const Matrix left = randomMatrix<T>(257, 811, 12, 700), right = randomMatrix<T>(811, 9001, 24, 1500);
  const Number factor = randomNumber<T>();
  Matrix expected(left.height, right.width);
  left.forEach([&](int row, int k, Number value) {
    for (auto [column, other] : right.rows[k]) expected.rows[row][column] += factor * value * other;
  });

  const DeviceMatrix<T> a(left), b(right), c(expected.height, expected.width, Entries(expected).values.size());
  rocsparse_spmat_descr result, nothing;
  CALL(rocsparse_create_csr_descr(&result, c.height, c.width, 0, c.starts, nullptr, nullptr, int32, int32, zeroBased, dataType<T>));
  CALL(rocsparse_create_csr_descr(&nothing, 0, 0, 0, nullptr, nullptr, nullptr, int32, int32, zeroBased, dataType<T>));
  const T alpha = narrow<T>(factor);
  size_t bytes;
  auto call = [&](rocsparse_spgemm_stage stage, void* buffer) {
    CALL(rocsparse_spgemm(handle, plain, plain, &alpha, a.describe(csr), b.describe(csr), nullptr, nothing, result,
                          dataType<T>, rocsparse_spgemm_alg_default, stage, &bytes, buffer));
  };
  call(rocsparse_spgemm_stage_buffer_size, nullptr);
  const DeviceArray<char> buffer(bytes);
  call(rocsparse_spgemm_stage_nnz, buffer);
  int64_t height, width, count;
  CALL(rocsparse_spmat_get_size(result, &height, &width, &count));
  EXPECT(count == c.count);
  CALL(rocsparse_csr_set_pointers(result, c.starts, c.columns, c.values));
  call(rocsparse_spgemm_stage_compute, buffer);
  c.expectCsrOf(expected);
}

template <class T>
void triangularSolve(rocsparse_fill_mode side) {
  const int size = 1500;
  const Matrix matrix = dominantMatrix<T>(size, 12, 300);
  const Numbers known = randomNumbers<T>(size);
  Numbers expected(size);
  const bool lower = side == rocsparse_fill_mode_lower;
  for (int turn = 0; turn < size; turn++) {
    const int row = lower ? turn : size - 1 - turn;
    Number sum = 2.0 * known[row];
    for (auto [column, value] : matrix.rows[row])
      if (lower ? column < row : column > row) sum -= value * expected[column];
    expected[row] = sum / matrix.rows[row].at(row);
  }

  const DeviceMatrix<T> a(matrix);
  const DeviceArray<T> x(narrow<T>(known)), y(size);
  const auto described = a.describe(csr);
  CALL(rocsparse_spmat_set_attribute(described, rocsparse_spmat_fill_mode, &side, sizeof side));
  const T alpha = narrow<T>(2);
  size_t bytes;
  auto call = [&](rocsparse_spsv_stage stage, void* buffer) {
    CALL(rocsparse_spsv(handle, plain, &alpha, described, describeVector(x, size), describeVector(y, size), dataType<T>,
                        rocsparse_spsv_alg_default, stage, &bytes, buffer));
  };
  call(rocsparse_spsv_stage_buffer_size, nullptr);
  const DeviceArray<char> buffer(bytes);
  call(rocsparse_spsv_stage_preprocess, buffer);
  call(rocsparse_spsv_stage_compute, buffer);
  expectClose(y, expected);
}

template <class T>
void ilu0() {
  // Short rows use a hash table, long ones a binary search.
  for (int longest : {40, 1100}) {
    Matrix matrix = dominantMatrix<T>(1201, 10, longest);
    const DeviceMatrix<T> a(matrix);
    for (int row = 0; row < a.height; row++)
      for (auto& [pivot, factor] : matrix.rows[row]) {
        if (pivot >= row) break;
        factor /= matrix.rows[pivot].at(pivot);
        for (auto [column, value] : matrix.rows[pivot])
          if (column > pivot && matrix.rows[row].count(column)) matrix.rows[row][column] -= factor * value;
      }

    rocsparse_mat_info info;
    CALL(rocsparse_create_mat_info(&info));
    auto call = [&](auto function, auto... rest) {
      CALL(function(handle, a.height, a.count, general, a.values, a.starts, a.columns, info, rest...));
    };
    size_t bytes;
    call(TYPED(csrilu0_buffer_size), &bytes);
    const DeviceArray<char> buffer(bytes);
    call(TYPED(csrilu0_analysis), rocsparse_analysis_policy_force, rocsparse_solve_policy_auto, buffer.get());
    call(TYPED(csrilu0), rocsparse_solve_policy_auto, buffer.get());
    int pivot;
    CALL(rocsparse_csrilu0_zero_pivot(handle, info, &pivot));
    a.expectCsrOf(matrix);
    CALL(rocsparse_destroy_mat_info(info));
  }
}

template <class T>
void sum() {
  const Matrix left = randomMatrix<T>(333, 777, 30, 600), right = randomMatrix<T>(333, 777, 9, 300);
  Matrix expected = left;
  right.forEach([&](int row, int column, Number value) { expected.rows[row][column] += 2.0 * value; });
  const DeviceMatrix<T> a(left), b(right), c(left.height, left.width, Entries(expected).values.size());
  int count;
  CALL(rocsparse_csrgeam_nnz(handle, a.height, a.width, general, a.count, a.starts, a.columns, general, b.count, b.starts,
                             b.columns, general, c.starts, &count));
  EXPECT(count == c.count);
  const T alpha = narrow<T>(1), beta = narrow<T>(2);
  CALL(TYPED(csrgeam)(handle, a.height, a.width, &alpha, general, a.count, a.values, a.starts, a.columns, &beta, general,
                      b.count, b.values, b.starts, b.columns, general, c.values, c.starts, c.columns));
  c.expectCsrOf(expected);
}

template <class T>
void tridiagonalSolve() {
  const int size = 777;
  const Numbers below = randomNumbers<T>(size), above = randomNumbers<T>(size), expected = randomNumbers<T>(size);
  Numbers diagonal = randomNumbers<T>(size), known(size);
  for (int row = 0; row < size; row++) {
    known[row] = (diagonal[row] += 6) * expected[row];
    if (row > 0) known[row] += below[row] * expected[row - 1];
    if (row < size - 1) known[row] += above[row] * expected[row + 1];
  }
  auto lower = narrow<T>(below), upper = narrow<T>(above);
  lower.front() = upper.back() = narrow<T>(0);
  const DeviceArray<T> dl(lower), d(narrow<T>(diagonal)), du(upper), b(narrow<T>(known));
  size_t bytes;
  CALL(TYPED(gtsv_buffer_size)(handle, size, 1, dl, d, du, b, size, &bytes));
  CALL(TYPED(gtsv)(handle, size, 1, dl, d, du, b, size, DeviceArray<char>(bytes)));
  expectClose(b, expected);
}

template <class T>
void sortRows(const Matrix& matrix, const DeviceMatrix<T>& a) {
  Entries mixed(matrix);
  for (int row = 0; row < a.height; row++) {
    std::reverse(&mixed.columns[mixed.starts[row]], &mixed.columns[mixed.starts[row + 1]]);
    std::reverse(&mixed.values[mixed.starts[row]], &mixed.values[mixed.starts[row + 1]]);
  }
  const DeviceArray<int> columns(mixed.columns), order(a.count);
  const DeviceArray<T> values(narrow<T>(mixed.values)), sorted(a.count);
  size_t bytes;
  CALL(rocsparse_create_identity_permutation(handle, a.count, order));
  CALL(rocsparse_csrsort_buffer_size(handle, a.height, a.width, a.count, a.starts, columns, &bytes));
  CALL(rocsparse_csrsort(handle, a.height, a.width, a.count, general, a.starts, columns, order, DeviceArray<char>(bytes)));
  CALL(TYPED(gthr)(handle, a.count, values, sorted, order, zeroBased));
  EXPECT(columns.read() == a.columns.read());
  expectClose(sorted, Entries(matrix).values);
}

template <class T>
void toCooAndCsc(const Matrix& matrix, const DeviceMatrix<T>& a) {
  const DeviceMatrix<T> back(a.height, a.width, a.count), csc(a.width, a.height, a.count);
  CALL(rocsparse_csr2coo(handle, a.starts, a.count, a.height, back.rows, zeroBased));
  EXPECT(back.rows.read() == a.rows.read());
  CALL(rocsparse_coo2csr(handle, a.rows, a.count, a.height, back.starts, zeroBased));
  EXPECT(back.starts.read() == a.starts.read());

  size_t bytes;
  CALL(rocsparse_csr2csc_buffer_size(handle, a.height, a.width, a.count, a.starts, a.columns, rocsparse_action_numeric, &bytes));
  CALL(TYPED(csr2csc)(handle, a.height, a.width, a.count, a.values, a.starts, a.columns, csc.values, csc.columns,
                      csc.starts, rocsparse_action_numeric, zeroBased, DeviceArray<char>(bytes)));
  csc.expectCsrOf(matrix.transposed());

  CALL(rocsparse_coosort_buffer_size(handle, a.height, a.width, a.count, a.rows, a.columns, &bytes));
  CALL(rocsparse_coosort_by_column(handle, a.height, a.width, a.count, a.rows, a.columns, nullptr, DeviceArray<char>(bytes)));
  const Entries byColumn(matrix.transposed());
  EXPECT(a.rows.read() == byColumn.columns && a.columns.read() == byColumn.rows);
}

template <class T>
void throughDense(const Matrix& matrix, const DeviceMatrix<T>& a) {
  Numbers expected(a.height * a.width);
  matrix.forEach([&](int row, int column, Number value) { expected[column * a.height + row] = value; });
  const DeviceArray<T> dense(expected.size());
  CALL(TYPED(csr2dense)(handle, a.height, a.width, general, a.values, a.starts, a.columns, dense, a.height));
  expectClose(dense, expected);

  const DeviceArray<int> lengths(a.height);
  int count;
  CALL(TYPED(nnz)(handle, rocsparse_direction_row, a.height, a.width, general, dense, a.height, lengths, &count));
  const DeviceMatrix<T> back(a.height, a.width, count);
  CALL(TYPED(dense2csr)(handle, a.height, a.width, general, dense, a.height, lengths, back.values, back.starts, back.columns));
  back.expectCsrOf(matrix);
}

template <class T>
void throughEll(const Matrix& matrix, const DeviceMatrix<T>& a) {
  int width, count;
  CALL(rocsparse_csr2ell_width(handle, a.height, general, a.starts, general, &width));
  const DeviceArray<int> columns(a.height * width);
  const DeviceArray<T> values(a.height * width);
  CALL(TYPED(csr2ell)(handle, a.height, general, a.values, a.starts, a.columns, general, width, values, columns));
  checkProduct<T>(matrix, 1, [&](T alpha, auto& x, T beta, auto& y) {
    CALL(TYPED(ellmv)(handle, plain, a.height, a.width, &alpha, general, values, columns, width, x, &beta, y));
  });

  const DeviceMatrix<T> back(a.height, a.width, a.count);
  CALL(rocsparse_ell2csr_nnz(handle, a.height, a.width, general, width, columns, general, back.starts, &count));
  EXPECT(count == a.count);
  CALL(TYPED(ell2csr)(handle, a.height, a.width, general, width, values, columns, general, back.values, back.starts, back.columns));
  back.expectCsrOf(matrix);
}

template <class T>
void toHyb(const Matrix& matrix, const DeviceMatrix<T>& a) {
  rocsparse_hyb_mat hybrid;
  CALL(rocsparse_create_hyb_mat(&hybrid));
  CALL(TYPED(csr2hyb)(handle, a.height, a.width, general, a.values, a.starts, a.columns, hybrid, 0, rocsparse_hyb_partition_auto));
  checkProduct<T>(matrix, 1, [&](T alpha, auto& x, T beta, auto& y) {
    CALL(TYPED(hybmv)(handle, plain, &alpha, general, hybrid, x, &beta, y));
  });
  CALL(rocsparse_destroy_hyb_mat(hybrid));
}

template <class T, int... sides>
void throughBsr(const Matrix& matrix, const DeviceMatrix<T>& a) {
  constexpr auto byRow = rocsparse_direction_row;
  for (int side : {sides...}) {
    const int height = a.height / side, width = a.width / side;
    const DeviceArray<int> starts(height + 1);
    int blocks;
    CALL(rocsparse_csr2bsr_nnz(handle, byRow, a.height, a.width, general, a.starts, a.columns, side, general, starts, &blocks));
    const DeviceArray<int> columns(blocks);
    const DeviceArray<T> values(blocks * side * side);
    CALL(TYPED(csr2bsr)(handle, byRow, a.height, a.width, general, a.values, a.starts, a.columns, side, general, values, starts, columns));
    checkProduct<T>(matrix, 1, [&](T alpha, auto& x, T beta, auto& y) {
      CALL(TYPED(bsrmv)(handle, byRow, plain, height, width, blocks, &alpha, general, values, starts, columns, side, x, &beta, y));
    });

    Matrix filled = matrix;
    matrix.forEach([&](int row, int column, Number) {
      for (int at = 0; at < side * side; at++) filled.rows[row / side * side + at / side][column / side * side + at % side];
    });
    const DeviceMatrix<T> back(a.height, a.width, blocks * side * side);
    CALL(TYPED(bsr2csr)(handle, byRow, height, width, general, values, starts, columns, side, general, back.values, back.starts, back.columns));
    back.expectCsrOf(filled);
  }
}

template <class T>
void addScenarios(Scenarios& scenarios, const std::string& type) {
  auto add = [&](const char* name, std::function<void()> scenario) { scenarios[name + ("/" + type)] = scenario; };
  add("spmv-csr-adaptive", [] { spmv<T>(csr, rocsparse_spmv_alg_csr_adaptive); });
  add("spmv-csr-stream", [] { spmv<T>(csr, rocsparse_spmv_alg_csr_stream); });
  add("spmv-csr-transposed", [] { spmv<T>(csr, rocsparse_spmv_alg_csr_stream, transpose); });
  add("spmv-coo-segmented", [] { spmv<T>(coo, rocsparse_spmv_alg_coo); });
  add("spmv-coo-atomic", [] { spmv<T>(coo, rocsparse_spmv_alg_coo_atomic); });
  add("spmm-csr", [] { spmm<T>(csr, rocsparse_spmm_alg_csr); });
  add("spmm-csr-row-split", [] { spmm<T>(csr, rocsparse_spmm_alg_csr_row_split); });
  add("spmm-csr-merge", [] { spmm<T>(csr, rocsparse_spmm_alg_csr_merge); });
  add("spmm-coo-segmented", [] { spmm<T>(coo, rocsparse_spmm_alg_coo_segmented); });
  add("spmm-coo-atomic", [] { spmm<T>(coo, rocsparse_spmm_alg_coo_atomic); });
  add("spgemm", spgemm<T>);
  add("solve-lower", [] { triangularSolve<T>(rocsparse_fill_mode_lower); });
  add("solve-upper", [] { triangularSolve<T>(rocsparse_fill_mode_upper); });
  add("solve-tridiagonal", tridiagonalSolve<T>);
  add("sum", sum<T>);
  add("ilu0", ilu0<T>);
  auto addConversion = [&](const char* name, auto convert) {
    add(name, [=] {
      for (const Matrix& matrix : {randomMatrix<T>(90, 90, 1, 5), randomMatrix<T>(270, 450, 16, 200)})
        convert(matrix, DeviceMatrix<T>(matrix));
    });
  };
  addConversion("sort-rows", sortRows<T>);
  addConversion("convert-coo-csc", toCooAndCsc<T>);
  addConversion("convert-dense", throughDense<T>);
  addConversion("convert-ell", throughEll<T>);
  addConversion("convert-hyb", toHyb<T>);
  addConversion("convert-bsr", throughBsr<T, 2, 3, 18>);
  addConversion("convert-bsr-5", throughBsr<T, 5>);
}

int main(int argc, char** argv) {
  Scenarios scenarios;
  addScenarios<float>(scenarios, "float");
  addScenarios<double>(scenarios, "double");
  addScenarios<rocsparse_float_complex>(scenarios, "complex-float");
  addScenarios<rocsparse_double_complex>(scenarios, "complex-double");
  if (argc > 1) CALL(rocsparse_create_handle(&handle));
  CALL(rocsparse_create_mat_descr(&general));
  return runScenarios(argc, argv, scenarios);
}
