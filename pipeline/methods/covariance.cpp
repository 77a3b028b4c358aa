#include "pipeline/methods/covariance.hpp"

#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "kernels/backend/gpu_overhead.hpp"
#include "kernels/math/lanczos.hpp"

namespace scpipe::pca {
namespace {

constexpr int64_t kMostDirectColumns = 4096;
constexpr double kTolerance = 1e-6;

Eigenpairs shared_from_root(Eigenpairs pairs, int64_t columns, int64_t components,
                            Communicator& ranks) {
  if (!ranks.is_root()) pairs.vectors = Matrix(columns, components);
  ranks.broadcast(pairs.values);
  ranks.broadcast(pairs.vectors.values);
  return pairs;
}

}  // namespace

bool is_direct(int64_t columns, int64_t components) {
  return columns <= kMostDirectColumns || columns < 2 * lanczos_basis_size(components);
}

Memory workspace(int64_t columns, int64_t components) {
  constexpr int64_t kDouble = sizeof(double);
  if (is_direct(columns, components)) {
    // The sums are freed before the square matrix is made, so on CPUs one takes the other's place.
    const int64_t triangle = columns * (columns + 1) / 2;
    return {.host = 3 * kDouble * triangle / 2, .device = ExactSums::bytes_for(triangle)};
  }
  const int64_t basis = lanczos_basis_size(components);
  return {.host = kDouble *
                  (columns * (basis + 2 * components + 8 * kLanczosWidth) + 3 * basis * basis),
          .device = ExactSums::bytes_for(columns * kLanczosWidth)};
}

void plan_gram_buffers(Plan& plan, int64_t columns) {
  // A Buffer grows by an eighth more than it is asked for.
  constexpr int64_t kGrownDouble = sizeof(double) + 1;
  const int64_t side = std::clamp(columns, gpu_overhead::kUsualGramColumns, kMostDirectColumns);
  // Where it is summed in integers, the slices and their products take as much again.
  plan.holds_on_gpu(2 * kGrownDouble * (gpu_overhead::kGramTileElements + side * side));
  // A tile's entries with their places, the same tile dense, and a band of the result.
  constexpr int64_t kCpuTileBytes = 36'000'000;
  plan.cpu_workers_need(kCpuTileBytes);
  plan.before_the_run([](Analysis& analysis) { analysis.backend.prepare_for_pca(); });
}

Scatter::Scatter(const Moments& moments, bool centred)
    : columns_(static_cast<int64_t>(moments.sums.size())) {
  const auto cells = static_cast<double>(moments.cells);
  Correction to_centre{-cells};
  Correction back_to_origin{cells};
  for (int64_t column = 0; column < columns_; ++column) {
    to_centre.vector.push_back(moments.sums[column] / cells);
    back_to_origin.vector.push_back(moments.mean(column));
  }
  corrections_.push_back(std::move(to_centre));
  if (!centred) corrections_.push_back(std::move(back_to_origin));
}

Eigenpairs Scatter::solve_directly(Analysis& analysis, std::optional<ExactSums>& gram,
                                   int64_t components) const {
  Stopwatch stopwatch;
  std::vector<double> triangle = gram->reduce();
  gram.reset();
  Eigenpairs pairs;
  if (analysis.ranks.is_root()) {
    Matrix scatter(columns_, columns_);
    parallel_for(columns_, analysis.threads, [&](size_t index, int) {
      const auto j = static_cast<int64_t>(index);
      std::copy_n(&triangle[triangle_offset(j, columns_)], columns_ - j, &scatter(j, j));
      for (const Correction& correction : corrections_) {
        const double factor = correction.weight * correction.vector[j];
        for (int64_t i = j; i < columns_; ++i) scatter(i, j) += factor * correction.vector[i];
      }
    });
    triangle = std::vector<double>();
    const double summing = stopwatch.lap();
    pairs = analysis.backend.top_eigenpairs(std::move(scatter), components);
    log::debug("pca: the covariance took {:.3f} s to reduce and {:.3f} s to decompose", summing,
               stopwatch.seconds());
  }
  return shared_from_root(std::move(pairs), columns_, components, analysis.ranks);
}

Matrix Scatter::times(Analysis& analysis, const BoundView& rest, const Matrix& vectors) const {
  const Buffer by_row = analysis.backend.upload(vectors.transposed().values);
  ExactSums sums(analysis.backend, vectors.values.size());
  analysis.store.for_each_block(Pass::of(rest.view()), [&](Visit& visit) {
    visit.lane().gram_times(visit.rows(rest), by_row.as<double>(), kLanczosWidth, sums.target());
  });
  Matrix product(kLanczosWidth, columns_);
  product.values = sums.reduce();
  product = product.transposed();
  for (const Correction& correction : corrections_) {
    for (int64_t j = 0; j < kLanczosWidth; ++j) {
      const double factor = correction.weight * dot(correction.vector, vectors.column(j));
      for (int64_t i = 0; i < columns_; ++i) product(i, j) += factor * correction.vector[i];
    }
  }
  return product;
}

// The root runs the iteration, and sends the others what to multiply until it sends nothing.
Eigenpairs Scatter::solve_by_iterating(Analysis& analysis, const View& rest,
                                       int64_t components) const {
  Communicator& ranks = analysis.ranks;
  const BoundView bound(rest, analysis.backend);
  Matrix request(columns_, kLanczosWidth);
  Eigenpairs pairs;
  if (ranks.is_root()) {
    int passes = 0;
    double multiplying = 0;
    const auto multiply = [&](const Matrix& vectors) {
      const Stopwatch stopwatch;
      request.values = vectors.values;
      ranks.broadcast(request.values);
      Matrix product = times(analysis, bound, request);
      ++passes;
      multiplying += stopwatch.seconds();
      return product;
    };
    pairs = lanczos(columns_, components, multiply,
                    {.tolerance = kTolerance, .threads = analysis.threads});
    request.values.clear();
    ranks.broadcast(request.values);
    log::info("pca: block Lanczos on {} genes took {} passes of {:.3f} s", with_commas(columns_),
              passes, multiplying / passes);
  } else {
    for (ranks.broadcast(request.values); !request.values.empty();
         ranks.broadcast(request.values)) {
      times(analysis, bound, request);
    }
  }
  return shared_from_root(std::move(pairs), columns_, components, ranks);
}

}  // namespace scpipe::pca
