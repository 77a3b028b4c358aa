#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Dense double arithmetic on the host, through BLAS and LAPACK. Each call of theirs runs on one
// thread and work is cut by shape alone, so the bits don't depend on `threads`.
namespace scpipe {

// Column-major.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<double> values;

  Matrix() = default;
  Matrix(int64_t row_count, int64_t column_count)
      : rows(row_count), columns(column_count), values(row_count * column_count) {}

  double& operator()(int64_t row, int64_t column) { return values[column * rows + row]; }
  double operator()(int64_t row, int64_t column) const { return values[column * rows + row]; }
  std::span<double> column(int64_t index) { return std::span(values).subspan(index * rows, rows); }
  std::span<const double> column(int64_t index) const {
    return std::span(values).subspan(index * rows, rows);
  }
  Matrix transposed() const;
};

// Values in descending order, and a unit vector for each.
struct Eigenpairs {
  std::vector<double> values;
  Matrix vectors;

  static Eigenpairs from_ascending(std::span<const double> values, const Matrix& vectors);
};

double dot(std::span<const double> a, std::span<const double> b);
// to += factor * from
void add_scaled(std::span<double> to, double factor, std::span<const double> from);

// A'B.
Matrix transposed_times(const Matrix& a, const Matrix& b, int threads);
// C += factor A B.
void add_product(Matrix& c, double factor, const Matrix& a, const Matrix& b, int threads);
// The first `height` rows of A'A, for A of rows x width with `stride` between rows. Row-major.
void gram_band(const double* a, size_t rows, size_t stride, size_t height, size_t width,
               double* band);

// The largest eigenvalues of a symmetric matrix, of which the lower triangle is read.
Eigenpairs top_eigenpairs(Matrix symmetric, int64_t count);
// The shortest x that minimises |A x - b|.
std::vector<double> least_squares(Matrix a, std::vector<double> b);

}  // namespace scpipe
