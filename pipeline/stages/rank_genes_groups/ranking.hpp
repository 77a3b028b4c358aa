#pragma once

#include <span>
#include <vector>

#include "pipeline/stages/rank_genes_groups/contrast.hpp"

namespace scpipe::markers {

// What a test says of one gene in one group.
struct Evidence {
  double score = 0;
  double p_value = 1;
  float log_fold_change = 0;
};

// Of the cells on each side, those that express a gene.
struct Shares {
  double in_group = 0, in_others = 0;
};

// A group's top genes, as its column of each of scanpy's tables.
struct Ranking {
  static constexpr int64_t kBytesForAGene = 28;

  Array genes{DType::i32}, scores{DType::f32}, log_fold_changes{DType::f32};
  Array p_values, adjusted_p_values, in_group, in_others;
  int64_t up = 0, down = 0;  // the significant ones among all genes, listed or not

  // `evidence` is for each column of `of`, and so are `shares` unless there are none.
  static Ranking from(std::span<const Evidence> evidence, std::span<const Shares> shares,
                      const GeneSet& of, size_t listed, const Settings& settings);

  static auto wired(auto& self) {
    return std::tie(self.genes, self.scores, self.log_fold_changes, self.p_values,
                    self.adjusted_p_values);
  }
};

}  // namespace scpipe::markers
