#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/array.hpp"
#include "pipeline/engine/reading.hpp"
#include "pipeline/methods/gene_moments.hpp"

namespace scpipe::hvg {

struct Settings {
  std::string flavor = "seurat";
  std::optional<int64_t> n_top_genes;
  double min_mean = 0.0125;
  double max_mean = 3;
  double min_disp = 0.5;
  double max_disp = std::numeric_limits<double>::infinity();
  double span = 0.3;
  int64_t n_bins = 20;
  double theta = 100;
  std::optional<double> clip;
  std::optional<std::string> batch_key;
  bool subset = false;
  bool filter_unexpressed_genes = false;
  bool check_values = true;
  // No option: what the plan granted.
  Reading reading;

  bool on_residuals() const { return flavor == "pearson_residuals"; }
  bool on_counts() const { return flavor.starts_with("seurat_v3") || on_residuals(); }
  const char* variance_column() const {
    return on_residuals() ? "residual_variances" : "variances_norm";
  }
  int64_t top_on_counts() const { return n_top_genes.value_or(2000); }
};

// A var column, with a value for each of the view's columns.
struct Result {
  std::string name;
  DType type = DType::f64;
  std::vector<double> values;
};

// The first is highly_variable.
using Results = std::vector<Result>;

struct Batch {
  int32_t group = 0;
  // For messages: " in batch 'name'", or nothing where all cells are one batch.
  std::string in_batch;
  Moments moments;
};

}  // namespace scpipe::hvg
