#pragma once

#include <string>
#include <vector>

namespace scpipe {

// What the plan knows of the stages, in their order. The report finds the results under these keys.
struct ReportHints {
  // A filter's threshold on an obs column.
  struct Bound {
    std::string column;
    double value = 0;
    bool is_upper = false;
  };

  std::vector<std::string> methods;
  std::vector<Bound> bounds;
  std::vector<std::string> outlier_keys;    // of uns, with thresholds for each group
  std::vector<std::string> sample_columns;  // of obs: what a stage took for the batch or sample
  std::vector<std::string> clusterings;     // of obs
  std::vector<std::string> embeddings;      // of obsm; the last is the best to draw
  std::vector<std::string> meaningless;     // such as "obsm/X_umap", where each shard has its own
  std::vector<std::string> marker_keys;     // of uns, laid out as by rank_genes_groups
};

}  // namespace scpipe
