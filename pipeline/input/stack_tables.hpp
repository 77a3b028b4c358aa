#pragma once

#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "core/table.hpp"
#include "pipeline/config/config.hpp"
#include "pipeline/input/shard_list.hpp"
#include "pipeline/input/survey.hpp"
#include "pipeline/input/watched_shard.hpp"

namespace scpipe {

// A shard's table of cells, such as obs, as every rank knows it.
struct TableSchema {
  const Table* columns = nullptr;  // without rows
  int64_t cells = 0;
};

// Collective. Stacks `tables`, which hold the rows of this rank's `pieces`. The result has the
// columns of all shards, missing where a shard lacks one, and the same kinds, types and categories
// on every rank and for any number of ranks. `label` names the table in the log.
Table stack_tables(const std::vector<TableSchema>& shards, const std::vector<ShardPiece>& pieces,
                   std::vector<Table> tables, const std::string& label, int threads,
                   Communicator& ranks);

// Collective. The obs of this rank's `pieces`, with the columns of all shards and no index.
Table read_obs(const std::vector<ShardSurvey>& shards, const std::vector<ShardPiece>& pieces,
               int threads, Communicator& ranks);

// Adds the sample sheet's columns and `shard_key`.
void add_shard_columns(Table& obs, const ShardList& list, const std::vector<ShardPiece>& pieces,
                       const InputConfig& config);

}  // namespace scpipe
