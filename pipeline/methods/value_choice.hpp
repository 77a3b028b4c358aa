#pragma once

#include <optional>
#include <string>

#include "pipeline/config/options.hpp"
#include "pipeline/engine/plan.hpp"

namespace scpipe {

// The option `values`, of a stage that reads every gene that passed the filters, even after
// `subset` and `scale`.
class ValueChoice {
 public:
  // "counts", "unscaled", "raw" or "final".
  explicit ValueChoice(std::string by_default) : name_(std::move(by_default)) {}

  void declare(Options& options);
  // For the stages that have `use_raw` in scanpy. check() turns it into `values`.
  void declare_use_raw(Options& options);
  void check(const ConfigNode& node, Mistakes& mistakes);
  void plan(Plan& plan);

  // After plan().
  const Reading& reading() const { return reading_; }
  bool reads_raw() const { return reads_raw_; }
  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::optional<bool> use_raw_;
  Reading reading_;
  bool reads_raw_ = false;
};

}  // namespace scpipe
