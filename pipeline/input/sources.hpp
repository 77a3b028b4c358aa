#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/input/gene_join.hpp"
#include "pipeline/input/survey.hpp"

namespace scpipe {

// A matrix of all the input's cells, which each shard may keep under another key.
struct Source {
  std::vector<std::string> keys;  // for each shard; empty for one without cells
  Content content;
  // For messages: "layers/counts", and "X of b.h5ad holds logged values", of the shard that has
  // been processed furthest.
  std::string place, example;
  bool has_raw_genes = false;  // those that only raw has, too
  double size = 1;             // the most entries that a shard has for each of the chosen matrix
};

// The matrices that a run can read. The first is the one that input.matrix chose.
struct Sources {
  static constexpr int kMost = 4;

  std::vector<Source> all;
  std::optional<int> counts, unscaled, raw;
  bool raw_is_subset = false;
  bool has_raw = false;  // in every shard, even if it can't be a source
  // Why the chosen matrices can't be used as one, or nothing. Those that differ only in their
  // totals or scaling can still be copied.
  std::string disagreement;
  bool differ_in_kind = false;
  // Of a shard that has no counts, for a message.
  std::string without_counts;

  // raw's genes join `genes`, if a source has them.
  static Sources of(const std::vector<ShardSurvey>& shards, JoinedGenes& genes);
};

}  // namespace scpipe
