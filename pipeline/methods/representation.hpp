#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/engine/stage.hpp"

namespace scpipe {

// The options `use_rep` and `n_pcs`: which coordinates of the cells a stage works on.
class Representation {
 public:
  // float32, with a row for each of this rank's kept cells.
  struct Coordinates {
    std::span<const float> values;
    int32_t dims = 0;
    std::vector<float> copy;  // unless they could be used where they lie
    BlockStore::Reservation room;
  };

  void declare(Options& options);
  // In place of declare(), for a stage that corrects coordinates: the one option `basis`.
  void declare_as_basis(Options& options);
  // Returns how the step that calls load() in its finish() must be scheduled.
  Schedule plan(Plan& plan) const;
  // Collective.
  Coordinates load(Analysis& analysis, const std::string& stage) const;

  const std::string& key() const { return given_ ? *given_ : otherwise_; }

 private:
  const char* option() const { return is_basis_ ? "basis" : "use_rep"; }

  bool is_basis_ = false;
  std::optional<std::string> given_;
  std::string otherwise_ = "X_pca";
  std::optional<int64_t> n_pcs_;
};

}  // namespace scpipe
