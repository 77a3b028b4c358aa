#pragma once

#include "pipeline/engine/analysis.hpp"

namespace scpipe::classifier {

struct Settings {
  std::string labels;
  std::vector<double> c{0.001, 0.01, 0.1};
  int64_t folds = 5, max_iter = 1000;
  std::optional<std::string> by, mask_var;
  std::string class_weight = "balanced";
  bool is_scaled = false;

  std::string key() const { return "classifier_" + labels; }
};

// Collective. Chooses C by cross-validation, fits all cells, and records the model and its scores.
void train(Analysis& analysis, const Settings& settings);

}  // namespace scpipe::classifier
