#pragma once

#include <vector>

#include "pipeline/input/gene_join.hpp"
#include "pipeline/input/survey.hpp"

namespace scpipe {

// Matches the genes of the shards' raw, where that isn't the chosen matrix, with the joined genes.
class RawGenes {
 public:
  RawGenes(const std::vector<ShardSurvey>& shards, const JoinedGenes& genes);

  // Whether the shard's raw has all of the shard's joined genes.
  bool covers(size_t shard) const { return lists_[list_of_[shard]].covers; }
  // Whether there are genes that every shard has in raw, and that aren't among the joined ones.
  bool has_more() const { return count_kept(is_further_) > 0; }

  // Sets `raw_maps`. With `widens`, those further genes join var, each after the gene that it
  // follows in raw, so that a subset of raw's genes comes to stand in raw's order.
  void join(bool widens, JoinedGenes& genes) const;

 private:
  struct List {
    const ShardSurvey* shard = nullptr;
    GeneList genes;
    bool covers = false;
  };

  void widen(JoinedGenes& genes) const;

  std::vector<List> lists_{1};  // the first stands for no raw
  std::vector<size_t> list_of_;
  Mask is_further_;  // for each gene of the first raw
};

}  // namespace scpipe
