#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "core/communicator.hpp"
#include "core/element.hpp"
#include "core/range.hpp"

namespace scpipe {

// Consecutive cells: f32 counts with a column for each gene, and their obs with the names.
struct ListRows {
  SparseArray counts;
  Table obs;
};

struct ListFiles {
  std::vector<std::filesystem::path> shards;
  std::vector<int64_t> rows;  // for each shard
  std::filesystem::path gene_table;
  Strings gene_symbols;
  Strings gene_ids;
  bool gzip = false;
};

// Collective. Writes list parquet in Tahoe-100M's layout, with obs columns as text. Shards are
// shared among ranks, and row groups to threads, which call `rows_of(shard, rows, worker)` for
// them. The files appear only when all are whole.
void write_list_parquet(const ListFiles& files,
                        const std::function<ListRows(size_t, Range, int)>& rows_of, int threads,
                        Communicator& ranks);

}  // namespace scpipe
