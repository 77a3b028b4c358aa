#include "kernels/math/linear_algebra.hpp"

#include <cblas.h>
#include <lapacke.h>

#include <algorithm>
#include <limits>
#include <mutex>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/range.hpp"

// NOLINTNEXTLINE(readability-redundant-declaration): not every cblas.h declares it
extern "C" void openblas_set_num_threads(int);

namespace scpipe {
namespace {

void use_one_blas_thread() {
  static std::once_flag once;
  std::call_once(once, openblas_set_num_threads, 1);
}

template <typename Integer>
int size(Integer count) {
  return static_cast<int>(count);
}

void check(int status, const char* routine) {
  if (status == LAPACK_WORK_MEMORY_ERROR) throw std::bad_alloc();
  if (status != 0) throw SystemError("LAPACK's {} failed with status {}", routine, status);
}

}  // namespace

Matrix Matrix::transposed() const {
  Matrix result(columns, rows);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t index = 0; index < columns; ++index) result(index, row) = (*this)(row, index);
  }
  return result;
}

Eigenpairs Eigenpairs::from_ascending(std::span<const double> values, const Matrix& vectors) {
  Eigenpairs pairs{{values.rbegin(), values.rend()}, Matrix(vectors.rows, vectors.columns)};
  for (int64_t i = 0; i < vectors.columns; ++i) {
    const auto vector = vectors.column(vectors.columns - 1 - i);
    std::copy(vector.begin(), vector.end(), pairs.vectors.column(i).begin());
  }
  return pairs;
}

double dot(std::span<const double> a, std::span<const double> b) {
  use_one_blas_thread();
  return cblas_ddot(static_cast<int>(a.size()), a.data(), 1, b.data(), 1);
}

void add_scaled(std::span<double> to, double factor, std::span<const double> from) {
  use_one_blas_thread();
  cblas_daxpy(size(to.size()), factor, from.data(), 1, to.data(), 1);
}

Matrix transposed_times(const Matrix& a, const Matrix& b, int threads) {
  use_one_blas_thread();
  constexpr int64_t kPiece = 64;
  Matrix c(a.columns, b.columns);
  parallel_for(divide_up(a.columns, kPiece), threads, [&](size_t piece, int) {
    const int64_t first = static_cast<int64_t>(piece) * kPiece;
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, size(std::min(kPiece, a.columns - first)),
                size(b.columns), size(a.rows), 1, a.column(first).data(), size(a.rows),
                b.values.data(), size(b.rows), 0, &c(first, 0), size(c.rows));
  });
  return c;
}

void add_product(Matrix& c, double factor, const Matrix& a, const Matrix& b, int threads) {
  use_one_blas_thread();
  if (a.columns == 0) return;
  constexpr int64_t kPiece = 256;
  parallel_for(divide_up(a.rows, kPiece), threads, [&](size_t piece, int) {
    const int64_t first = static_cast<int64_t>(piece) * kPiece;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, size(std::min(kPiece, a.rows - first)),
                size(b.columns), size(a.columns), factor, &a.values[first], size(a.rows),
                b.values.data(), size(b.rows), 1, &c(first, 0), size(c.rows));
  });
}

void gram_band(const double* a, size_t rows, size_t stride, size_t height, size_t width,
               double* band) {
  use_one_blas_thread();
  cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, size(height), size(width), size(rows), 1, a,
              size(stride), a, size(stride), 0, band, size(width));
}

Eigenpairs top_eigenpairs(Matrix symmetric, int64_t count) {
  use_one_blas_thread();
  const int n = size(symmetric.rows);
  // LAPACK destroys the triangle that it reads, so the other one keeps a copy.
  std::vector<double> diagonal(n);
  for (int column = 0; column < n; ++column) {
    diagonal[column] = symmetric(column, column);
    for (int row = column + 1; row < n; ++row) symmetric(column, row) = symmetric(row, column);
  }
  std::vector<double> values(n);
  std::vector<lapack_int> support(size_t{2} * n);
  const auto solve = [&](char triangle, Matrix& vectors) {
    lapack_int found = 0;
    const int status =
        LAPACKE_dsyevr(LAPACK_COL_MAJOR, 'V', 'I', triangle, n, symmetric.values.data(), n, 0, 0,
                       n - size(vectors.columns) + 1, n, 2 * std::numeric_limits<double>::min(),
                       &found, values.data(), vectors.values.data(), n, support.data());
    check(std::min(status, 0), "dsyevr");
    return status == 0 && found == vectors.columns;
  };
  Matrix vectors(n, count);
  if (solve('L', vectors))
    return Eigenpairs::from_ascending(std::span(values).first(count), vectors);

  // Bisection can't cut through a run of equal eigenvalues. Finding all needs no cut.
  for (int column = 0; column < n; ++column) symmetric(column, column) = diagonal[column];
  Matrix all(n, n);
  if (!solve('U', all)) throw SystemError("LAPACK's dsyevr failed on {} eigenvalues", n);
  std::copy(all.values.end() - std::ssize(vectors.values), all.values.end(),
            vectors.values.begin());
  return Eigenpairs::from_ascending(std::span(values).last(count), vectors);
}

std::vector<double> least_squares(Matrix a, std::vector<double> b) {
  use_one_blas_thread();
  constexpr double kLeastSingularShare = 100 * std::numeric_limits<double>::epsilon();
  b.resize(std::max(a.rows, a.columns));
  std::vector<double> singular(std::min(a.rows, a.columns));
  lapack_int rank = 0;
  check(LAPACKE_dgelss(LAPACK_COL_MAJOR, size(a.rows), size(a.columns), 1, a.values.data(),
                       size(a.rows), b.data(), static_cast<int>(b.size()), singular.data(),
                       kLeastSingularShare, &rank),
        "dgelss");
  b.resize(a.columns);
  return b;
}

}  // namespace scpipe
