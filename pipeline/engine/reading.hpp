#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/input/content.hpp"

namespace scpipe {

// None includes the genes that filter_genes has dropped.
enum class Genes : uint8_t {
  present,
  of_cell,  // with those that only the input's raw has, as a cell's totals take
  all,      // and with those that `subset` has set aside
};

// Which values a stage was granted. Analysis::view_of() gives them when it runs.
struct Reading {
  // One of the input's matrices as it is stored; else what the stages have made.
  std::optional<int> source;
  bool before_scaling = false;
  Genes genes = Genes::present;
  bool has_raw_genes = false;
  Content content;

  bool reads_alike(const Reading& other) const {
    return source == other.source && before_scaling == other.before_scaling && genes == other.genes;
  }
};

}  // namespace scpipe
