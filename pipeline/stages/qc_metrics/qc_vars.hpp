#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/config/pattern.hpp"
#include "pipeline/engine/plan.hpp"

namespace scpipe {

// One of qc_metrics' sets of genes.
struct QcVar {
  std::string name;
  // Without one, `name` is a boolean column of var.
  std::optional<Pattern> pattern;
  std::string column;  // what the pattern is matched against; the names if empty

  // A byte for each gene of var.
  Mask genes(const Table& var) const;
  // Checks the columns that it needs. If no gene matches, warns and returns the reason.
  std::optional<std::string> plan(Plan& plan, const Reading& reading) const;
};

std::vector<QcVar> parse_qc_vars(const ConfigNode& node, Mistakes& mistakes);

}  // namespace scpipe
