#include "kernels/math/lanczos.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/random.hpp"

namespace scpipe {
namespace {

// Relative to the largest eigenvalue, what is smaller than this is rounding error.
constexpr double kNoise = 1e-11;
constexpr int kMostSteps = 2000;

double norm(std::span<const double> vector) {
  return std::sqrt(dot(vector, vector));
}

// An orthonormal basis Q of a Krylov space, and Q'AQ.
class Krylov {
 public:
  Krylov(int64_t n, int64_t capacity, int threads)
      : basis_(n, 0), projected_(capacity, capacity), next_(n, kLanczosWidth), threads_(threads) {
    basis_.values.reserve(n * capacity);
    orthonormalise_next();
  }

  int64_t size() const { return basis_.columns; }

  void extend(const std::function<Matrix(const Matrix&)>& times) {
    const int64_t first = size();
    basis_.values.insert(basis_.values.end(), next_.values.begin(), next_.values.end());
    basis_.columns += kLanczosWidth;
    next_ = times(next_);
    for (int64_t j = 0; j < kLanczosWidth; ++j) scale_ = std::max(scale_, norm(next_.column(j)));
    const Matrix overlap = remove_basis(next_);
    remove_basis(next_);  // once more, for what rounding left
    for (int64_t j = 0; j < kLanczosWidth; ++j) {
      for (int64_t i = 0; i <= first + j; ++i) projected_(first + j, i) = overlap(i, j);
    }
    orthonormalise_next();
  }

  // Eigenpairs of Q'AQ.
  Eigenpairs ritz(int64_t count) const {
    Matrix used(size(), size());
    for (int64_t j = 0; j < size(); ++j) {
      std::copy_n(projected_.column(j).begin(), size(), used.column(j).begin());
    }
    return top_eigenpairs(std::move(used), count);
  }

  // A Q y leaves the space only through the last block, so the residual needs no product.
  double residual(std::span<const double> y) const {
    double squares = 0;
    for (int64_t i = 0; i < kLanczosWidth; ++i) {
      double element = 0;
      for (int64_t j = i; j < kLanczosWidth; ++j) {
        element += coupling_(i, j) * y[size() - kLanczosWidth + j];
      }
      squares += element * element;
    }
    return std::sqrt(squares);
  }

  Matrix combine(const Matrix& weights) const {
    Matrix vectors(basis_.rows, weights.columns);
    add_product(vectors, 1, basis_, weights, threads_);
    return vectors;
  }

  void restart_from(const Eigenpairs& kept) {
    const Matrix vectors = combine(kept.vectors);
    basis_.values.assign(vectors.values.begin(), vectors.values.end());
    basis_.columns = vectors.columns;
    std::fill(projected_.values.begin(), projected_.values.end(), 0);
    for (int64_t i = 0; i < size(); ++i) projected_(i, i) = kept.values[i];
  }

 private:
  Matrix remove_basis(Matrix& vectors) const {
    Matrix overlap = transposed_times(basis_, vectors, threads_);
    add_product(vectors, -1, basis_, overlap, threads_);
    return overlap;
  }

  // Takes the next block's earlier columns out of `vector`, and adds their shares to `shares`.
  void remove_earlier(std::span<double> vector, int64_t earlier, std::span<double> shares) const {
    for (int64_t i = 0; i < earlier; ++i) {
      const auto other = next_.column(i);
      const double share = dot(other, vector);
      for (size_t row = 0; row < vector.size(); ++row) vector[row] -= share * other[row];
      shares[i] += share;
    }
  }

  // Gram-Schmidt. A column with nothing new in it is replaced by a random one, which is how the
  // space starts, and how it goes on when the operator has low rank.
  void orthonormalise_next() {
    coupling_ = Matrix(kLanczosWidth, kLanczosWidth);
    Matrix one(next_.rows, 1);
    std::vector<double> ignored(kLanczosWidth);
    for (int64_t j = 0; j < kLanczosWidth; ++j) {
      std::copy_n(next_.column(j).begin(), one.rows, one.values.begin());
      const double before = norm(one.values);
      remove_earlier(one.values, j, coupling_.column(j));
      const bool spent = norm(one.values) <= kNoise * scale_;
      if (spent) {
        for (double& value : one.values) value = random_uniform(1, random_count_++) - 0.5;
      }
      const bool cancelled = norm(one.values) < 1e-2 * before;
      for (int again = spent ? 2 : (cancelled ? 1 : 0); again > 0; --again) {
        remove_basis(one);
        remove_earlier(one.values, j, spent ? ignored : coupling_.column(j));
      }
      const double length = norm(one.values);
      coupling_(j, j) = spent ? 0 : length;
      std::transform(one.values.begin(), one.values.end(), next_.column(j).begin(),
                     [&](double value) { return value / length; });
    }
  }

  Matrix basis_;
  Matrix projected_;  // the lower triangle
  Matrix next_;
  Matrix coupling_;  // what A's last product had outside the basis is next_ times this
  double scale_ = 0;
  uint64_t random_count_ = 0;
  int threads_;
};

}  // namespace

int64_t lanczos_basis_size(int64_t count) {
  return 2 * count + int64_t{16} * kLanczosWidth;
}

Eigenpairs lanczos(int64_t n, int64_t count, double tolerance,
                   const std::function<Matrix(const Matrix&)>& times, int threads) {
  const int64_t capacity = lanczos_basis_size(count);
  Krylov space(n, capacity, threads);
  for (int step = 0; step < kMostSteps; ++step) {
    space.extend(times);
    if (space.size() < count + kLanczosWidth) continue;
    Eigenpairs pairs = space.ritz(count);
    bool converged = true;
    for (int64_t i = 0; i < count && converged; ++i) {
      converged = space.residual(pairs.vectors.column(i)) <=
                  tolerance * std::abs(pairs.values[i]) + kNoise * std::abs(pairs.values[0]);
    }
    if (converged) return {pairs.values, space.combine(pairs.vectors)};
    if (space.size() + kLanczosWidth > capacity) {
      space.restart_from(space.ritz(count + count / 2 + int64_t{3} * kLanczosWidth));
    }
  }
  throw SystemError("the PCA did not converge in {} passes; ask for fewer components", kMostSteps);
}

}  // namespace scpipe
