#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pipeline/engine/reading.hpp"
#include "pipeline/store/block_store.hpp"

namespace scpipe {

class Plan;

// Follows what the matrix holds through the stages. A stage asks for a kind of values, and gets
// them from wherever the input has them; if it has none, that is a mistake of `option`.
class ValuePlan {
 public:
  ValuePlan(Plan& plan, const Input& input);

  // With other genes than the present ones, these need the whole cell.
  Reading counts(std::string_view option, Genes genes);
  // From before any scaling. With all genes, as tests and scores take them, they may be raw's.
  Reading unscaled(std::string_view option, Genes genes);
  // The input's raw, until a stage has changed the values.
  Reading raw(std::string_view option);
  // For a stage that usually stands where `next` does: an earlier run's steps before that point
  // can't be left out.
  Reading present(std::string_view option, Transform next, Genes genes = Genes::present);
  // For totals and numbers of genes or cells: the counts, wherever the stage stands. `only_detects`
  // makes do with any values whose zeros are zeros.
  Reading to_measure(std::string_view option, Genes genes, bool only_detects);
  // For choosing genes, which takes all of them to choose from.
  Reading to_choose_from(std::string_view option, bool on_counts);

  // For the output, which may copy what no stage could use.
  Reading to_write(std::string_view option, Values values);
  Reading to_keep_as_raw(std::string_view option);
  // What unscaled() would give, if it would not be a mistake.
  std::optional<Reading> unscaled_if_any() const;

  // The stage is about to add the steps that make this change.
  Reading normalise();  // returns what the totals are of
  void take_logarithm(double log_of_base);
  void scale(Transform by, bool centres);
  void choose_genes() { has_chosen_genes_ = true; }

  // Of the present values.
  const Content& content() const { return present_; }
  bool is_scaled_here() const { return before_scaling_.has_value(); }
  bool is_centred() const { return present_.kind == ValueKind::centred; }
  bool has_raw_genes() const { return sources_.all[source_].has_raw_genes; }
  bool is_raw(const Reading& reading) const {
    return reading.source && reading.source == sources_.raw;
  }
  // Whether the counts come with genes that the present values lack.
  bool counts_have_more_genes() const;
  SourceSet sources_read() const { return read_; }
  SourceSet sources_relied_on() const { return relied_on_; }

 private:
  Reading stored(int source, Genes genes) const;
  Reading made(bool before_scaling, Genes genes) const;
  std::optional<Reading> find_unscaled(Genes genes) const;
  // Notes what is read, after checking that it has the genes and is of one kind.
  Reading grant(std::string_view option, const Reading& reading);
  void require_steps_before(std::string_view option, Transform next, const Content& content);
  void start_from(int source);
  void apply(Transform transform);

  Plan& plan_;
  const Sources& sources_;
  std::string too_few_genes_;
  int source_ = 0;  // that the present values stem from
  Content present_;
  std::optional<Content> before_scaling_;  // if a stage of this run has scaled
  // By stages of this run: in any way, and by normalize_total or log1p.
  bool is_changed_ = false, is_renormalised_ = false;
  bool has_chosen_genes_ = false;
  SourceSet read_, relied_on_;
};

}  // namespace scpipe
