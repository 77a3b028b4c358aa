#pragma once

#include <string>
#include <vector>

#include "core/error.hpp"
#include "kernels/glm/design.hpp"
#include "pipeline/methods/replicates/formula.hpp"

namespace scpipe::replicates {

// A sample's cells differ in a column of the design.
class MixedSample : public UserError {
 public:
  using UserError::UserError;
};

// The samples and their covariates, the same on every rank.
class Study {
 public:
  struct Comparison {
    std::string name;  // as DESeq2 names it: "condition_stim_vs_ctrl"
    size_t term = 0;
    int32_t level = -1, reference = -1;  // neither for a slope
  };
  // A comparison among some of the samples.
  struct Test {
    glm::Contrast contrast;
    // Places among those samples. A slope has all on the first side.
    std::vector<int32_t> side, other_side;
    std::string fault;  // why it can't be made
  };
  struct Model {
    glm::Design design;
    std::vector<Test> tests;  // for each comparison
  };

  // Collective. A UserError if a covariate varies inside a sample, or a level isn't there.
  Study(const Formula& formula, const Analysis& analysis);

  int32_t samples() const { return static_cast<int32_t>(names_.size()); }
  const std::vector<std::string>& names() const { return names_; }
  // For each of this rank's cells; -1 if it was dropped, or its sample lacks a covariate.
  const std::vector<int32_t>& sample_of_cell() const { return sample_of_; }
  const std::vector<Comparison>& comparisons() const { return comparisons_; }
  // A covariate for each sample.
  Table table() const;
  // R's DESeq2 is more lenient with outliers then.
  bool has_only_two_groups() const { return terms_.size() == 1 && terms_[0].levels.size() == 2; }

  Model model_for(const std::vector<int32_t>& samples) const;
  // A UserError unless all samples together allow what was asked for.
  void require_a_test() const;
  // Collective. Warns of the samples' cells that are in no group of these columns.
  void tell_of_unlabelled(std::span<const int32_t> group_of,
                          const std::vector<std::string>& columns, Communicator& ranks) const;
  void warn_of_cells_left_out() const;

 private:
  struct Covariate {
    std::vector<std::string> levels;  // none for numbers
    std::vector<double> values;       // for each sample: its level or number, or NaN
  };

  Covariate covariate(const Formula::Term& term, const Analysis& analysis) const;
  void leave_out_incomplete_samples(const Analysis& analysis);
  int32_t level_named(size_t term, const std::string& name) const;
  std::string fault_of_sides(const Comparison& comparison, const Test& test) const;

  const Formula& formula_;
  std::vector<std::string> names_;
  std::vector<int32_t> sample_of_;
  std::vector<Covariate> terms_;
  std::vector<Comparison> comparisons_;
  int64_t left_out_ = 0;
};

}  // namespace scpipe::replicates
