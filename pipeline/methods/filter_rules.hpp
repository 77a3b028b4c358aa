#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/config/condition.hpp"
#include "pipeline/engine/stage.hpp"

namespace scpipe {

// The options that filter_cells and filter_genes share.
class FilterRules {
 public:
  struct Bounds {
    std::optional<double> least, most;

    bool any() const { return least || most; }
    bool admit(double value) const {
      return (!least || value >= *least) && (!most || value <= *most);
    }
  };
  enum class Axis : uint8_t { cells, genes };

  explicit FilterRules(Axis axis) : axis_(axis) {}

  void declare(Options& options);
  void check(const ConfigNode& node, Mistakes& mistakes);
  // Adds the columns that the bounds yield to the forecast, and checks the conditions against it.
  void plan(Plan& plan);

  // The total of the values, and the number of them above zero.
  const Bounds& total() const { return total_; }
  const Bounds& detected() const { return detected_; }
  bool reads_matrix() const { return total_.any() || detected_.any(); }
  // Whether it sets a least total or number detected, by a bound or a condition.
  bool cuts_by_depth() const;
  // The column for the number detected.
  std::string detected_name() const { return "n_" + others(); }
  // The views whose sums are the totals and the numbers detected, for those that have bounds.
  std::vector<View> views(const Analysis& analysis) const;
  // The genes that a filter on genes decides on.
  Reading candidates() const {
    return {.genes = Genes::of_cell, .has_raw_genes = of_raw_genes_too_};
  }
  std::vector<Condition::Test> tests(const Table& table) const;
  const std::string& place() const { return place_; }
  [[noreturn]] void fail_as_empty(int64_t before) const;

 private:
  void tell_of(Plan& plan) const;
  std::string own() const { return axis_ == Axis::cells ? "cells" : "genes"; }
  std::string others() const { return axis_ == Axis::cells ? "genes" : "cells"; }

  Axis axis_;
  Bounds total_, detected_;
  std::vector<std::string> where_;
  bool keep_missing_ = false;
  std::vector<Condition> conditions_;
  std::string place_;
  Reading reading_;
  bool of_raw_genes_too_ = false;
};

}  // namespace scpipe
