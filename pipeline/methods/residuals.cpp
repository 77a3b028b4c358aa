#include "pipeline/methods/residuals.hpp"

#include <algorithm>
#include <cmath>

namespace scpipe {
namespace {

bool only_zeroes_genes(const View::Op& op) {
  return op.maths.kind == OpKind::divide_by_gene &&
         std::ranges::all_of(*op.by_gene, [](double by) { return by == 1 || std::isinf(by); });
}

std::vector<int64_t> group_sizes(const View::Op& op, const Mask& kept, Communicator& ranks) {
  std::vector<int64_t> sizes(op.by_gene->size() / op.maths.genes);
  for (size_t cell = 0; cell < kept.size(); ++cell) {
    if (kept[cell] != 0) ++sizes[static_cast<size_t>((*op.by_cell)[cell])];
  }
  ranks.all_reduce(sizes, Communicator::Reduction::sum);
  return sizes;
}

// Whether analysis.view is the unscaled view, with the same cells, less one least-squares fit.
bool is_residual_of_unscaled(const Analysis& analysis) {
  if (!analysis.unscaled || analysis.unscaled->cells() != analysis.view.cells()) return false;
  auto fit = std::span(analysis.view.ops());
  fit = fit.subspan(std::min(fit.size(), analysis.unscaled->ops().size()));
  if (!fit.empty() && only_zeroes_genes(fit.back())) fit = fit.first(fit.size() - 1);
  if (fit.empty()) return false;
  if (fit[0].maths.kind == OpKind::subtract_group) return fit.size() == 1;
  return fit[0].maths.kind == OpKind::subtract_gene &&
         std::ranges::all_of(fit.subspan(1), [](const View::Op& op) {
           return op.maths.kind == OpKind::subtract_product;
         });
}

}  // namespace

PresentMoments::PresentMoments(Analysis& analysis)
    : follows_fit_(is_residual_of_unscaled(analysis)),
      summed_(analysis, analysis.view_of({.before_scaling = follows_fit_})) {}

Moments PresentMoments::reduce(const Analysis& analysis) {
  Moments moments = std::move(summed_.reduce(analysis.ranks).front());
  if (!follows_fit_) return moments;
  return residual_moments(analysis.view, analysis.unscaled->ops().size(), moments, analysis.ranks);
}

Moments residual_moments(const View& residuals, size_t first_op, const Moments& before,
                         Communicator& ranks) {
  const std::vector<int32_t>& gene_of = residuals.genes()->gene_of;
  const auto cells = static_cast<double>(before.cells);
  const std::vector<double> zeros(gene_of.size());
  Moments left{before.cells, zeros, zeros, zeros};
  for (size_t column = 0; column < gene_of.size(); ++column) {
    left.squares[column] = before.variance(column) * (cells - 1);
  }

  for (const View::Op& op : std::span(residuals.ops()).subspan(first_op)) {
    if (op.maths.kind == OpKind::subtract_product) {  // of a key with mean square 1
      for (size_t column = 0; column < gene_of.size(); ++column) {
        const double slope = (*op.by_gene)[gene_of[column]];
        left.squares[column] -= cells * slope * slope;
      }
    } else if (op.maths.kind == OpKind::subtract_group) {
      const double* means = op.by_gene->data();
      for (const int64_t size : group_sizes(op, *residuals.cells(), ranks)) {
        for (size_t column = 0; column < gene_of.size(); ++column) {
          const double effect = means[gene_of[column]] - before.mean(column);
          left.squares[column] -= static_cast<double>(size) * effect * effect;
        }
        means += op.maths.genes;
      }
    }
  }
  for (size_t column = 0; column < gene_of.size(); ++column) {
    if (left.squares[column] <= kSumRounding * before.squares[column]) left.squares[column] = 0;
  }
  return left;
}

}  // namespace scpipe
