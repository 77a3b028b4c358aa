#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "io/shard.hpp"
#include "pipeline/input/shard_matrices.hpp"
#include "pipeline/input/watched_shard.hpp"

namespace scpipe {

// What every rank knows of a shard. Equal columns of different shards are one object.
struct ShardSurvey {
  std::filesystem::path path;
  std::string format;
  std::vector<std::filesystem::path> files;
  int64_t bytes = 0;
  std::string digest;
  int64_t cells = 0, stored_cells = 0;  // the latter with the empty droplets
  bool has_matrix = false;
  bool slow_to_decode = false;
  std::string matrix_key;
  std::vector<std::string> other_keys;
  std::vector<std::string> warnings;
  std::vector<Granule> blocks;

  Record record;
  ShardMatrices matrices;

  std::shared_ptr<Column> gene_names;
  Table var;  // without its index
  Table obs;  // without rows
  // Of a raw beside the chosen matrix; null if there is none.
  std::shared_ptr<Column> raw_gene_names;
  Table raw_var;

  std::shared_ptr<const WatchedShard> opened;  // null unless this rank surveyed it
};

// Collective. Each shard is opened by one thread of one rank. `rows` is empty, or has each shard's.
std::vector<ShardSurvey> survey_shards(const std::vector<std::filesystem::path>& paths,
                                       const InputConfig& config, Communicator& ranks,
                                       const std::vector<RowList>& rows = {});

}  // namespace scpipe
