#pragma once

#include <vector>

#include "pipeline/stages/rank_genes_groups/contrast.hpp"

namespace scpipe::markers {

// What a test says of one gene in one group.
struct Evidence {
  double score = 0;
  double p_value = 1;
  float log_fold_change = 0;
};

// Collects the evidence, and makes scanpy's tables of it. The ranks share out the tested groups.
class Findings {
 public:
  // What it reserves, the tables included.
  static Memory memory(const Settings& settings, int64_t groups, int64_t columns, int ranks,
                       bool holds_tables = true);

  Findings(Analysis& analysis, const Settings& settings, const Contrast& contrast);

  const std::vector<int32_t>& own_groups() const { return own_groups_; }
  // `own` is a place in own_groups().
  Evidence& at(size_t own, int32_t column) { return evidence_[own][column]; }
  bool wants_shares() const { return settings_.pts && holds_tables_; }
  // If so, for every named group: the shares of cells that express the gene.
  void set_shares(int32_t group, int32_t column, double in_group, double in_rest);

  // Collective. Writes uns, and names the top genes.
  void publish();

 private:
  struct Ranking;

  Ranking ranking_of(std::span<const Evidence> genes) const;
  void name_top_genes(const std::vector<Ranking>& own) const;
  std::vector<Ranking> gather(std::vector<Ranking> own) const;
  Table shares_table(std::vector<Array> shares) const;

  Analysis& analysis_;
  const Settings& settings_;
  const Contrast& contrast_;
  size_t columns_, listed_;
  bool holds_tables_;
  BlockStore::Reservation room_;
  std::vector<int32_t> own_groups_;
  std::vector<std::vector<Evidence>> evidence_;
  std::vector<Array> in_group_, in_rest_;
};

}  // namespace scpipe::markers
