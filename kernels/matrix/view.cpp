#include "kernels/matrix/view.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "kernels/matrix/rows.hpp"

namespace scpipe {

GeneSet::GeneSet(std::span<const uint8_t> keep) : column_of(keep.size(), -1) {
  for (size_t gene = 0; gene < keep.size(); ++gene) {
    if (keep[gene] == 0) continue;
    column_of[gene] = static_cast<int32_t>(gene_of.size());
    gene_of.push_back(static_cast<int32_t>(gene));
  }
}

Mask GeneSet::mask() const {
  Mask keep(column_of.size());
  for (const int32_t gene : gene_of) keep[gene] = 1;
  return keep;
}

bool GeneSet::contains(const GeneSet& other) const {
  return std::includes(gene_of.begin(), gene_of.end(), other.gene_of.begin(), other.gene_of.end());
}

View::View(int64_t cells, int64_t genes)
    : cells_(std::make_shared<Mask>(cells, 1)), genes_(std::make_shared<GeneSet>(Mask(genes, 1))) {}

View View::with_cells(std::shared_ptr<const Mask> cells) const {
  View view = *this;
  view.cells_ = std::move(cells);
  return view;
}

View View::with_genes(std::shared_ptr<const GeneSet> genes) const {
  View view = *this;
  view.genes_ = std::move(genes);
  return view;
}

View View::where_gene(std::span<const uint8_t> keep) const {
  Mask both(keep.size());
  for (const int32_t gene : genes_->gene_of) both[gene] = keep[gene];
  return with_genes(std::make_shared<GeneSet>(both));
}

View View::with_values_of(const View& other) const {
  return other.with_cells(cells_).with_genes(genes_);
}

View View::of_source(int source) const {
  View view = with_values_of(View());
  view.source_ = source;
  return view;
}

View View::then(Op op, bool keeps_zero) const {
  if (ops_.size() == kMostOps) {
    throw UserError(
        "the stages transform the matrix more than {} times over; use fewer of "
        "normalize_total, log1p, scale and regress_out's keys",
        kMostOps);
  }
  View view = *this;
  if (is_sparse() && !keeps_zero) view.zeros_ = Zeros::same_in_a_gene;
  if (!view.is_sparse() && op.by_cell) view.zeros_ = Zeros::varied;
  view.ops_.push_back(std::move(op));
  return view;
}

View::Numbers View::by_gene(std::span<const double> by_column) const {
  const size_t genes = genes_->column_of.size();
  const size_t width = columns();
  auto numbers = std::make_shared<std::vector<double>>(by_column.size() / width * genes, 1.0);
  for (size_t table = 0; table * width < by_column.size(); ++table) {
    for (size_t column = 0; column < width; ++column) {
      (*numbers)[table * genes + genes_->gene_of[column]] = by_column[table * width + column];
    }
  }
  return numbers;
}

View View::divide_by_cell(Numbers divisors) const {
  return then({{.kind = OpKind::divide_by_cell}, std::move(divisors)}, true);
}

View View::multiply_by_cell(Numbers factors) const {
  return then({{.kind = OpKind::multiply_by_cell}, std::move(factors)}, true);
}

View View::exceeds_cell(Numbers totals, double share) const {
  return then({{.kind = OpKind::exceeds_cell, .factor = share}, std::move(totals)}, true);
}

View View::positive() const {
  return then({{.kind = OpKind::positive}}, true);
}

View View::log1p(double factor) const {
  return then({{.kind = OpKind::log1p, .factor = factor}}, true);
}

View View::expm1(double factor) const {
  const bool undoes_last = !ops_.empty() && ops_.back().maths.kind == OpKind::log1p &&
                           std::abs(ops_.back().maths.factor * factor - 1) < 1e-15;
  if (!undoes_last) return then({{.kind = OpKind::expm1, .factor = factor}}, true);
  View view = *this;
  view.ops_.pop_back();
  return view;
}

View View::subtract_gene(std::span<const double> amounts) const {
  return then({{.kind = OpKind::subtract_gene}, nullptr, by_gene(amounts)}, false);
}

View View::subtract_group(std::span<const double> amounts, Numbers group_of) const {
  const auto genes = static_cast<int32_t>(genes_->column_of.size());
  return then(
      {{.kind = OpKind::subtract_group, .genes = genes}, std::move(group_of), by_gene(amounts)},
      false);
}

View View::subtract_product(Numbers by_cell, std::span<const double> slopes) const {
  return then({{.kind = OpKind::subtract_product}, std::move(by_cell), by_gene(slopes)}, false);
}

View View::pearson_residual(Numbers totals, std::span<const double> shares, double theta) const {
  return then(
      {{.kind = OpKind::pearson_residual, .factor = 1 / theta}, std::move(totals), by_gene(shares)},
      false);
}

View View::divide_by_gene(std::span<const double> divisors) const {
  return then({{.kind = OpKind::divide_by_gene}, nullptr, by_gene(divisors)}, true);
}

View View::cap_by_gene(std::span<const double> caps, Numbers group_of) const {
  const bool keeps_zero = std::ranges::all_of(caps, [](double cap) { return cap >= 0; });
  const auto genes = static_cast<int32_t>(genes_->column_of.size());
  return then({{.kind = OpKind::cap_by_gene, .genes = genes}, std::move(group_of), by_gene(caps)},
              keeps_zero);
}

View View::clip(double low, double high) const {
  return then({{.kind = OpKind::clip, .low = low, .high = high}}, low <= 0 && high >= 0);
}

View::Split View::without_background() const {
  std::vector<double> background(columns());
  if (zeros_ != Zeros::same_in_a_gene) return {*this, background};
  for (const Op& op : ops_) {
    if (op.by_cell) continue;  // it came while the zeros were zero, and left them so
    ElementOp maths = op.maths;
    if (op.by_gene) maths.by_gene = op.by_gene->data();
    for (int32_t column = 0; column < columns(); ++column) {
      background[column] = apply(maths.kind, maths, background[column], 0, genes_->gene_of[column]);
    }
  }
  View rest = subtract_gene(background);
  rest.zeros_ = Zeros::zero;
  return {rest, background};
}

}  // namespace scpipe
