#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/table.hpp"
#include "pipeline/config/config.hpp"
#include "pipeline/input/gene_matching.hpp"

namespace scpipe {

// The var column that marks the genes that some shard never measured.
inline constexpr const char* kUnmeasuredColumn = "unmeasured";

// For each gene of a shard its place among the joined genes, or -1. Empty if nothing moves.
using GeneMap = std::vector<int32_t>;

struct JoinedGenes {
  Table var;                                         // with unique names
  std::vector<std::shared_ptr<const GeneMap>> maps;  // for each shard
  // Text columns of var on which the shards disagree. They hold the first shard's values, for
  // stages that look up symbols, and are not written.
  std::vector<std::string> disputed;
  GeneMatching matching;
  Strings keys;  // of var's genes
  // Why the genes that every shard has are too few to analyse, or nothing.
  std::string too_few;

  // Where a shard has a raw beside its chosen matrix: as `maps`, for raw's genes.
  std::vector<std::shared_ptr<const GeneMap>> raw_maps;
  // Where var has gained the genes that only raw has: the new place of each that `maps` lead to,
  // and the columns that say nothing of the others.
  GeneMap widened_places;
  std::vector<std::string> partial_columns;
};

// Names and joins the genes as `var_names`, `join` and `join_on` say, in anndata.concat's order.
// Without `join_on` it matches them by id, if every shard has ids and they match as well as names.
// It logs what was renamed or dropped, and calls the table `label`.
JoinedGenes join_genes(const std::vector<ShardGenes>& shards, const InputConfig& config,
                       const std::string& label = "var");

// `first` and then `second`. `stored_columns` is the length of `first` if that is empty.
GeneMap composed(GeneMap first, int64_t stored_columns, const GeneMap& second);

}  // namespace scpipe
