#pragma once

#include <string>

#include "app/init/thresholds.hpp"

namespace scpipe::init {

struct Batches {
  std::string column;  // empty if none is likely
  int64_t count = 0;   // that were seen
  bool has_missing = false;
  bool is_safe = false;  // for highly_variable_genes: all are large, and they are not too many
};

// A column with a telling name that all files have, or else the files themselves, which
// `file_column` names.
Batches choose_batches(const std::vector<inspect::FileFacts>& files, const InputChoice& input,
                       const Thresholds& thresholds, const std::string& file_column);
// A name for input.shard_key that no sampled file's obs has.
std::string free_shard_key(const InputChoice& input);

}  // namespace scpipe::init
