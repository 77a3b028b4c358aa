#include "kernels/backend/cpu/split_rows.hpp"

#include <algorithm>
#include <cmath>

#include "core/simd.hpp"

namespace scpipe {
namespace {

// With more terms, the background costs a Gram matrix as much as dense rows do.
constexpr size_t kMostTerms = 64;
constexpr size_t kMostTermNumbers = size_t{1} << 18;

bool keeps_zero(const ElementOp& op) {
  switch (op.kind) {
    case OpKind::divide_by_cell:
    case OpKind::multiply_by_cell:
    case OpKind::positive:
    case OpKind::log1p:
    case OpKind::expm1:
    case OpKind::divide_by_gene:
      return true;
    case OpKind::clip:
      return op.low <= 0 && op.high >= 0;
    default:
      return false;
  }
}

SCPIPE_VECTORISED void clip_line(std::span<const double> line, double low, double high,
                                 double* __restrict out) {
  const ElementOp op{.low = low, .high = high};
  for (size_t i = 0; i < line.size(); ++i) out[i] = apply(OpKind::clip, op, line[i], 0, 0);
}

}  // namespace

SCPIPE_VECTORISED void add_multiple(double factor, std::span<const double> from, double* to) {
  for (size_t i = 0; i < from.size(); ++i) to[i] += factor * from[i];
}

SplitRows::SplitRows(const Rows& rows, UnpackedRow& row) : rows_(rows), row_(row) {
  if (!rows.dense || rows.slots == 0 || !find_terms()) {
    terms_.clear();
    return;
  }
  rows_.dense = false;
  for (const std::vector<double>& numbers : terms_) {
    double& largest = largest_.emplace_back();
    for (const double number : numbers) largest = std::max(largest, std::abs(number));
  }
}

void SplitRows::add_term(const double* by_gene) {
  std::vector<double>& numbers = terms_.emplace_back(rows_.columns);
  for (int32_t i = 0; i < rows_.columns; ++i) numbers[i] = -by_gene[rows_.gene_of[i]];
}

// Follows a zero through the operations. Term 0 is the same in every row.
bool SplitRows::find_terms() {
  const std::span<const ElementOp> all(rows_.ops, rows_.op_count);
  const std::span<const ElementOp> ops(std::ranges::find_if_not(all, keeps_zero), all.end());
  const size_t columns = rows_.columns;
  terms_.emplace_back(columns);
  for (const ElementOp& op : ops) {
    if (op.kind == OpKind::subtract_gene) {
      for (size_t i = 0; i < columns; ++i) terms_[0][i] -= op.by_gene[rows_.gene_of[i]];
    } else if (op.kind == OpKind::divide_by_gene) {
      for (std::vector<double>& numbers : terms_) {
        for (size_t i = 0; i < columns; ++i) numbers[i] /= op.by_gene[rows_.gene_of[i]];
      }
    } else if (op.kind == OpKind::subtract_product) {
      sources_.push_back({op.by_cell, terms()});
      add_term(op.by_gene);
    } else if (op.kind == OpKind::subtract_group) {
      std::vector<double>& groups = sources_.emplace_back(Source{op.by_cell, terms()}).groups;
      for (const uint32_t row : std::span(rows_.row_of, rows_.slots)) {
        groups.push_back(op.by_cell[row]);
      }
      std::ranges::sort(groups);
      groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
      if (terms() + groups.size() > std::min(kMostTerms, kMostTermNumbers / columns)) return false;
      for (const double group : groups) {
        add_term(op.by_gene + static_cast<int64_t>(group) * op.genes);
      }
    } else if (op.kind == OpKind::clip && &op == &ops.back()) {
      low_ = op.low;
      high_ = op.high;
    } else {
      return false;
    }
  }
  return true;
}

void SplitRows::start_row(uint32_t slot) {
  row_.unpack(rows_, slot);
  if (terms_.empty()) return;
  factors_.assign(1, {0, 1});
  for (const Source& source : sources_) {
    const double own = source.by_cell[rows_.row_of[slot]];
    const size_t place = std::ranges::lower_bound(source.groups, own) - source.groups.begin();
    factors_.push_back({source.first_term + place, source.groups.empty() ? own : 1});
  }
}

void SplitRows::fill_row() {
  line_.assign(rows_.columns, 0);
  for (const Factor& factor : factors_)
    add_multiple(factor.weight, term(factor.term), line_.data());
  whole_.resize(line_.size());
  clip_line(line_, low_, high_, whole_.data());
  for (size_t i = 0; i < row_.size(); ++i) {
    whole_[rows_.column_of[row_.genes()[i]]] = row_.values()[i];
  }
  row_.assign(rows_.gene_of, whole_);
}

void SplitRows::unpack_whole(uint32_t slot) {
  start_row(slot);
  if (!terms_.empty()) fill_row();
}

std::span<const SplitRows::Factor> SplitRows::unpack_rest(uint32_t slot) {
  start_row(slot);
  if (terms_.empty()) return {};
  double reach = 0;
  for (const Factor& factor : factors_) reach += std::abs(factor.weight) * largest_[factor.term];
  if (reach > std::min(-low_, high_)) {  // a zero may be clipped, and then joins the entries
    fill_row();
    add_multiple(-1, line_, row_.values());
    row_.drop_zeros();
    return factors_;
  }
  for (const Factor& factor : factors_) {
    const std::span<const double> numbers = term(factor.term);
    for (size_t i = 0; i < row_.size(); ++i) {
      row_.values()[i] -= factor.weight * numbers[rows_.column_of[row_.genes()[i]]];
    }
  }
  return factors_;
}

}  // namespace scpipe
