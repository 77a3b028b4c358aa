#pragma once

#include <string_view>

namespace scpipe {

// Whether a shard's key is that of a matrix of cells by genes.
inline bool is_matrix_key(std::string_view key) {
  return key == "X" || key == "raw" || key.starts_with("layers/");
}

}  // namespace scpipe
