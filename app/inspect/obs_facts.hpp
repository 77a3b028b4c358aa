#pragma once

#include "app/inspect/file_facts.hpp"

namespace scpipe::inspect {

// numpy's name for it.
std::string type_name(DType type);

// Both fill in the file's `obs` and `obs_rows_read`. `parts` are rows of one table.
void describe_obs(const std::vector<Table>& parts, FileFacts& file);
void sample_obs(Shard& shard, int64_t budget, FileFacts& file);

}  // namespace scpipe::inspect
