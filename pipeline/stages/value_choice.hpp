#pragma once

#include <string>

#include "pipeline/stages/stage.hpp"

namespace scpipe {

// The option `values`, of a stage that reads every gene that passed the filters, even after
// `subset` and `scale`.
class ValueChoice {
 public:
  // "counts", "unscaled" or "final".
  explicit ValueChoice(std::string by_default) : name_(std::move(by_default)) {}

  void declare(Options& options);
  void plan(Plan& plan) const;
  View view(const Analysis& analysis) const { return analysis.with_all_genes(values()); }

  Values values() const;
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

}  // namespace scpipe
