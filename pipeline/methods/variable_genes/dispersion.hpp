#pragma once

#include <string_view>
#include <vector>

#include "pipeline/methods/variable_genes/settings.hpp"

namespace scpipe::hvg {

// The seurat and cell_ranger flavors: each gene's dispersion against those of genes with a similar
// mean. `names` has each column's gene, since scanpy breaks ties between batches by name.
Results by_dispersion(const std::vector<Batch>& batches, const std::vector<std::string_view>& names,
                      const Settings& settings);

}  // namespace scpipe::hvg
