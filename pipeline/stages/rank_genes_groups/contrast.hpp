#pragma once

#include <string>
#include <vector>

#include "pipeline/engine/analysis.hpp"
#include "pipeline/stages/rank_genes_groups/settings.hpp"

namespace scpipe::markers {

// Which cells are compared with which, and on what values.
struct Contrast {
  // The chosen groups, the reference among them. All other cells form one more group after these.
  std::vector<std::string> names;
  std::vector<int64_t> sizes;
  std::vector<int32_t> group_of_cell;
  int32_t reference = -1;
  std::vector<int32_t> tested;  // the named groups but the reference

  // The cells that take part. What a gene's zeros have become is taken off, so that it is sparse.
  View view;
  Pass pass;

  // Collective.
  static Contrast of(Analysis& analysis, const Settings& settings, const View& values);

  int32_t groups() const { return static_cast<int32_t>(sizes.size()); }
};

std::string no_such_group(const Settings& settings, const std::string& name,
                          const std::vector<std::string>& known);

}  // namespace scpipe::markers
