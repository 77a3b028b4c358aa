#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/array.hpp"
#include "kernels/math/element_maths.hpp"

namespace scpipe {

// Some of var's genes, in their order.
struct GeneSet {
  explicit GeneSet(std::span<const uint8_t> keep);

  Mask mask() const;
  bool contains(const GeneSet& other) const;

  std::vector<int32_t> column_of;  // for each gene, or -1
  std::vector<int32_t> gene_of;    // for each column
};

// A matrix as a stage sees it: some cells, some genes, and a chain of operations that kernels
// apply as they read. A view never changes; its methods return new ones that share its parts.
// What it holds for each cell may be filled in later, block by block, by an earlier step of the
// same pass.
class View {
 public:
  using Numbers = std::shared_ptr<const std::vector<double>>;
  struct Op {
    ElementOp maths;  // without its pointers
    Numbers by_cell;
    Numbers by_gene;
  };

  View() = default;
  // All of this rank's cells and all genes, untransformed.
  View(int64_t cells, int64_t genes);

  const std::shared_ptr<const Mask>& cells() const { return cells_; }
  const std::shared_ptr<const GeneSet>& genes() const { return genes_; }
  const std::vector<Op>& ops() const { return ops_; }
  int32_t columns() const { return static_cast<int32_t>(genes_->gene_of.size()); }
  // Whether the counts' zeros are still zeros.
  bool is_sparse() const { return zeros_ == Zeros::zero; }
  // Which of the input's matrices it reads.
  int source() const { return source_; }

  View with_cells(std::shared_ptr<const Mask> cells) const;
  View with_genes(std::shared_ptr<const GeneSet> genes) const;
  // Those of its genes that `keep`, with a byte for each gene of var, marks.
  View where_gene(std::span<const uint8_t> keep) const;
  // Its cells and genes with the values of `other`.
  View with_values_of(const View& other) const;
  // Its cells and genes with the values of that matrix, as they are stored.
  View of_source(int source) const;

  // The operations of kernels/math/element_maths.hpp. Numbers by gene are given for each column.
  View divide_by_cell(Numbers divisors) const;
  View multiply_by_cell(Numbers factors) const;
  View exceeds_cell(Numbers totals, double share) const;
  View positive() const;
  View log1p(double factor) const;
  View expm1(double factor) const;
  View subtract_gene(std::span<const double> amounts) const;
  View subtract_product(Numbers by_cell, std::span<const double> slopes) const;
  View divide_by_gene(std::span<const double> divisors) const;
  View pearson_residual(Numbers totals, std::span<const double> shares, double theta) const;
  // With each cell's group, the numbers are those of every group, one after another.
  View subtract_group(std::span<const double> amounts, Numbers group_of) const;
  View cap_by_gene(std::span<const double> caps, Numbers group_of = nullptr) const;
  View clip(double low, double high) const;

  // Where all zeros of a gene have become one value, the view is a sparse one plus that value in
  // every row. Otherwise `rest` is the view itself and `background` is zero.
  struct Split;
  Split without_background() const;

 private:
  enum class Zeros { zero, same_in_a_gene, varied };

  View then(Op op, bool keeps_zero) const;
  Numbers by_gene(std::span<const double> by_column) const;

  std::shared_ptr<const Mask> cells_;
  std::shared_ptr<const GeneSet> genes_;
  std::vector<Op> ops_;
  Zeros zeros_ = Zeros::zero;
  int source_ = 0;
};

struct View::Split {
  View rest;
  std::vector<double> background;  // for each column
};

}  // namespace scpipe
