#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/output/passthrough/keys.hpp"

// What belongs to the genes or to the whole file, and so must be the same in every shard.
namespace scpipe::passthrough {

// How each shard's genes map to those of a joined table.
struct GeneAxis {
  int64_t genes = 0;
  std::vector<std::shared_ptr<const GeneMap>> maps;  // for each shard
};

// Collective. An element of uns or, with `axis`, of varm or varp in the joined genes' order.
// Nothing, and a note in `left_out`, unless all shards agree on it.
std::optional<Element> read_shared(const Key& key, const GeneAxis* axis, CopyContext& context);

struct JoinedTable {
  Table var;
  GeneAxis axis;
};

// A table of genes or other features from some of the shards.
struct ShardTables {
  std::vector<int32_t> shards;
  std::vector<ShardGenes> tables;

  JoinedTable joined(const InputConfig& config, const std::string& label, size_t all_shards) const;
};

// Collective. Nothing, and a note on `key` in `left_out`, if one can't be read.
std::optional<ShardTables> gather_tables(
    const std::string& key, CopyContext& context,
    const std::function<std::optional<Table>(const ShardPiece&)>& read);

// Collective. The genes of raw, named and joined as those of the input are.
std::optional<JoinedTable> join_raw_genes(CopyContext& context);

}  // namespace scpipe::passthrough
