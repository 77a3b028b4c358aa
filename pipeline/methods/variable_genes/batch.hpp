#pragma once

#include <string>

#include "pipeline/methods/gene_moments.hpp"

namespace scpipe::hvg {

struct Batch {
  int32_t group = 0;
  // For messages: " in batch 'name'", or nothing where all cells are one batch.
  std::string in_batch;
  Moments moments;
};

}  // namespace scpipe::hvg
