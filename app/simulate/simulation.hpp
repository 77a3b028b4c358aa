#pragma once

#include <optional>
#include <string>

#include "app/simulate/model.hpp"
#include "core/communicator.hpp"

namespace scpipe::simulate {

struct Request {
  Shape shape;
  int64_t shards = 1;
  std::string format;  // h5ad or parquet; if empty, what `output` ends in, or else h5ad
  // A file, which may hold "{shard}", or a folder for the shards. If empty, in the working folder.
  std::string output;
  bool gzip = false;
  std::optional<int> threads;
};

// Collective. Writes the same cells, whatever the shards, format, ranks and threads.
void write_simulation(const Request& request, Communicator& ranks);

}  // namespace scpipe::simulate
