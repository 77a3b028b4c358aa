#include "kernels/math/lanczos.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/random.hpp"

namespace scpipe {
namespace {

constexpr int kMostSteps = 2000;

double norm(std::span<const double> vector) {
  return std::sqrt(dot(vector, vector));
}

// An orthonormal basis Q of a Krylov space, and Q'AQ.
class Krylov {
 public:
  Krylov(int64_t n, int64_t capacity, const LanczosOptions& options)
      : basis_(n, 0),
        recent_(n, 0),
        projected_(capacity, capacity),
        next_(n, options.width),
        width_(options.width),
        noise_(options.noise),
        threads_(options.threads) {
    basis_.values.reserve(n * capacity);
    orthonormalise_next();
  }

  int64_t size() const { return basis_.columns; }

  void extend(const std::function<Matrix(const Matrix&)>& times) {
    const int64_t first = size();
    for (Matrix* grown : {&basis_, &recent_}) {
      grown->values.insert(grown->values.end(), next_.values.begin(), next_.values.end());
      grown->columns += width_;
    }
    Matrix product = times(next_);
    for (int64_t j = 0; j < width_; ++j) scale_ = std::max(scale_, norm(product.column(j)));

    // But for rounding, the product overlaps only the recent vectors. A pass over all leaves
    // rounding of its own, which matters only where it took away much.
    const Matrix overlap = remove(recent_, product);
    bool again = true;
    for (int pass = 0; pass < 3 && std::exchange(again, false); ++pass) {
      const Matrix rest = remove(basis_, product);
      for (int64_t j = 0; j < width_; ++j) again |= norm(rest.column(j)) > norm(product.column(j));
    }
    const int64_t skipped = size() - recent_.columns;
    for (int64_t j = 0; j < width_; ++j) {
      for (int64_t i = skipped; i <= first + j; ++i)
        projected_(first + j, i) = overlap(i - skipped, j);
    }
    recent_ = std::exchange(next_, std::move(product));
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
    for (int64_t i = 0; i < width_; ++i) {
      double element = 0;
      for (int64_t j = i; j < width_; ++j) {
        element += coupling_(i, j) * y[size() - width_ + j];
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
    recent_ = vectors;
    std::fill(projected_.values.begin(), projected_.values.end(), 0);
    for (int64_t i = 0; i < size(); ++i) projected_(i, i) = kept.values[i];
  }

 private:
  Matrix remove(const Matrix& from, Matrix& vectors) const {
    Matrix overlap = transposed_times(from, vectors, threads_);
    add_product(vectors, -1, from, overlap, threads_);
    return overlap;
  }

  // Takes the next block's earlier columns out of `vector`, and adds their shares to `shares`.
  void remove_earlier(std::span<double> vector, int64_t earlier, std::span<double> shares) const {
    for (int64_t i = 0; i < earlier; ++i) {
      const auto other = next_.column(i);
      const double share = dot(other, vector);
      add_scaled(vector, -share, other);
      shares[i] += share;
    }
  }

  // Gram-Schmidt. A column with nothing new in it is replaced by a random one, which is how the
  // space starts, and how it goes on when the operator has low rank.
  void orthonormalise_next() {
    coupling_ = Matrix(width_, width_);
    Matrix one(next_.rows, 1);
    std::vector<double> ignored(width_);
    for (int64_t j = 0; j < width_; ++j) {
      std::copy_n(next_.column(j).begin(), one.rows, one.values.begin());
      const double before = norm(one.values);
      remove_earlier(one.values, j, coupling_.column(j));
      const bool spent = norm(one.values) <= noise_ * scale_;
      if (spent) {
        for (double& value : one.values) value = random_uniform(1, random_count_++) - 0.5;
      }
      const bool cancelled = norm(one.values) < 1e-2 * before;
      for (int again = spent ? 2 : (cancelled ? 1 : 0); again > 0; --again) {
        remove(basis_, one);
        remove_earlier(one.values, j, spent ? ignored : coupling_.column(j));
      }
      const double length = norm(one.values);
      coupling_(j, j) = spent ? 0 : length;
      std::transform(one.values.begin(), one.values.end(), next_.column(j).begin(),
                     [&](double value) { return value / length; });
    }
  }

  Matrix basis_;
  Matrix recent_;     // the last of the basis
  Matrix projected_;  // the lower triangle
  Matrix next_;
  Matrix coupling_;  // what A's last product had outside the basis is next_ times this
  double scale_ = 0;
  uint64_t random_count_ = 0;
  int64_t width_;
  double noise_;
  int threads_;
};

}  // namespace

int64_t lanczos_basis_size(int64_t count, int64_t width) {
  return 2 * count + 16 * width;
}

Eigenpairs lanczos(int64_t n, int64_t count, const std::function<Matrix(const Matrix&)>& times,
                   const LanczosOptions& options) {
  const int64_t width = options.width;
  const int64_t capacity = lanczos_basis_size(count, width);
  Krylov space(n, capacity, options);
  int next_test = 0;
  for (int step = 0; step < kMostSteps; ++step) {
    space.extend(times);
    const bool is_full = space.size() + width > capacity;
    if (space.size() < count + width || (step < next_test && !is_full)) continue;

    Eigenpairs pairs = space.ritz(is_full ? count + count / 2 + 3 * width : count);
    double excess = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double residual = space.residual(pairs.vectors.column(i));
      const double allowed =
          options.tolerance * std::abs(pairs.values[i]) + options.noise * std::abs(pairs.values[0]);
      if (!(residual <= allowed)) excess = std::max({excess, residual / allowed, 1.0});
    }
    if (excess == 0) {
      pairs.values.resize(count);
      pairs.vectors.values.resize(pairs.vectors.rows * (pairs.vectors.columns = count));
      return {pairs.values, space.combine(pairs.vectors)};
    }
    // A step gains less than a digit, as a rule.
    if (options.has_cheap_products)
      next_test = step + static_cast<int>(std::min(std::log10(excess), 10.0));
    if (is_full) space.restart_from(pairs);
  }
  throw SystemError("the PCA did not converge in {} passes; ask for fewer components", kMostSteps);
}

}  // namespace scpipe
