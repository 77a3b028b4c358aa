#pragma once

#include <optional>
#include <string>

#include "pipeline/engine/plan.hpp"

// The option `mask_var`: a boolean column of var that marks the genes to use, or none for all.
namespace scpipe {

void need_gene_mask(Plan& plan, const std::optional<std::string>& mask_var);
View masked(const View& view, const Table& var, const std::optional<std::string>& mask_var);

}  // namespace scpipe
