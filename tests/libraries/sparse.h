// Sparse matrices on the host and on the device, for rocsparse.hip.
#pragma once

#include <rocsparse/rocsparse.h>

#include <complex>

#include "device.h"

// The host works out every result in this type.
using Number = std::complex<double>;
using Numbers = std::vector<Number>;

template <class T>
constexpr bool isComplex = !std::is_floating_point_v<T>;
template <class T>
constexpr bool isSingle = sizeof(T) == (isComplex<T> ? 8 : 4);
template <class T>
constexpr rocsparse_datatype dataType = isComplex<T> ? (isSingle<T> ? rocsparse_datatype_f32_c : rocsparse_datatype_f64_c)
                                                     : (isSingle<T> ? rocsparse_datatype_f32_r : rocsparse_datatype_f64_r);

// The function's variant for the element type T.
#define TYPED(name)                                            \
  std::get<2 * isComplex<T> + !isSingle<T>>(std::make_tuple( \
      rocsparse_s##name, rocsparse_d##name, rocsparse_c##name, rocsparse_z##name))

template <class T>
T narrow(Number value) {
  if constexpr (isComplex<T>) return T(value.real(), value.imag());
  else return value.real();
}

template <class T>
std::vector<T> narrow(const Numbers& values) {
  std::vector<T> narrowed;
  for (Number value : values) narrowed.push_back(narrow<T>(value));
  return narrowed;
}

// Never zero, and exact in every type.
template <class T>
Number randomNumber() {
  auto part = [] { return (randomBelow(256) - 127.5) / 128; };
  return {part(), isComplex<T> ? part() : 0};
}

template <class T>
Numbers randomNumbers(size_t count) {
  Numbers values(count);
  for (Number& value : values) value = randomNumber<T>();
  return values;
}

template <class T>
void expectClose(const DeviceArray<T>& array, const Numbers& expected) {
  const std::vector<T> values = array.read();
  EXPECT(values.size() == expected.size());
  for (size_t at = 0; at < values.size(); at++) {
    Number value;
    if constexpr (isComplex<T>) value = {std::real(values[at]), std::imag(values[at])};
    else value = values[at];
    if (std::abs(value - expected[at]) <= (isSingle<T> ? 1e-4 : 1e-12) * (1 + std::abs(expected[at]))) continue;
    std::fprintf(stderr, "element %zu is %g%+gi, not %g%+gi\n", at, value.real(), value.imag(), expected[at].real(),
                 expected[at].imag());
    std::exit(1);
  }
}

struct Matrix {
  int height, width;
  std::vector<std::map<int, Number>> rows;

  Matrix(int height, int width) : height(height), width(width), rows(height) {}

  template <class Visit>
  void forEach(Visit visit) const {
    for (int row = 0; row < height; row++)
      for (auto [column, value] : rows[row]) visit(row, column, value);
  }

  Matrix transposed() const {
    Matrix result(width, height);
    forEach([&](int row, int column, Number value) { result.rows[column][row] = value; });
    return result;
  }

  // alpha * this * b + beta * c, for dense matrices stored by column.
  Numbers times(const Numbers& b, Number alpha, Number beta, Numbers c) const {
    for (Number& value : c) value *= beta;
    for (size_t k = 0; k < b.size() / width; k++)
      forEach([&](int row, int column, Number value) { c[k * height + row] += alpha * value * b[k * width + column]; });
    return c;
  }
};

// Rows of up to `usual` entries, some empty, and two long ones: the library picks kernels by row length.
template <class T>
Matrix randomMatrix(int height, int width, int usual, int longest) {
  Matrix matrix(height, width);
  for (int row = 0; row < height; row++) {
    const size_t length = row == height / 2 ? longest : row == height / 3 ? longest / 4 : randomBelow(usual + 1);
    while (matrix.rows[row].size() < length) matrix.rows[row][randomBelow(width)] = randomNumber<T>();
  }
  return matrix;
}

// Well conditioned, so that solves and factorisations can be compared closely.
template <class T>
Matrix dominantMatrix(int size, int usual, int longest) {
  Matrix matrix = randomMatrix<T>(size, size, usual, longest);
  for (int row = 0; row < size; row++) matrix.rows[row][row] = 2.0 * matrix.rows[row].size() + 2.0 + randomNumber<T>();
  return matrix;
}

// The arrays of the CSR and COO formats.
struct Entries {
  std::vector<int> starts{0}, rows, columns;
  Numbers values;

  Entries(const Matrix& matrix) {
    for (const auto& row : matrix.rows) starts.push_back(starts.back() + row.size());
    matrix.forEach([&](int row, int column, Number value) {
      rows.push_back(row);
      columns.push_back(column);
      values.push_back(value);
    });
  }
};

constexpr auto int32 = rocsparse_indextype_i32;
constexpr auto zeroBased = rocsparse_index_base_zero;

template <class T>
struct DeviceMatrix {
  int height, width, count;
  DeviceArray<int> starts, rows, columns;
  DeviceArray<T> values;

  DeviceMatrix(const Matrix& matrix) : DeviceMatrix(matrix, Entries(matrix)) {}
  DeviceMatrix(int height, int width, int count)
      : height(height), width(width), count(count), starts(height + 1), rows(count), columns(count), values(count) {}

  rocsparse_spmat_descr describe(rocsparse_format format) const {
    rocsparse_spmat_descr result;
    if (format == rocsparse_format_coo)
      CALL(rocsparse_create_coo_descr(&result, height, width, count, rows, columns, values, int32, zeroBased, dataType<T>));
    else
      CALL(rocsparse_create_csr_descr(&result, height, width, count, starts, columns, values, int32, int32, zeroBased,
                                      dataType<T>));
    return result;
  }

  void expectCsrOf(const Matrix& matrix) const {
    const Entries expected(matrix);
    EXPECT(starts.read() == expected.starts);
    EXPECT(columns.read() == expected.columns);
    expectClose(values, expected.values);
  }

 private:
  DeviceMatrix(const Matrix& matrix, const Entries& entries)
      : height(matrix.height), width(matrix.width), count(entries.values.size()), starts(entries.starts),
        rows(entries.rows), columns(entries.columns), values(narrow<T>(entries.values)) {}
};
