#include <fmt/format.h>

#include <cmath>

#include "pipeline/engine/stage.hpp"

namespace scpipe {
namespace {

class Log1p final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("base", base_, "The logarithm's base").by_default("e").above(1).at_most(1e300);
  }

  void plan(Plan& plan) override {
    plan.values.take_logarithm(base_ ? std::log(*base_) : 1);
    plan.makes({.kind = Product::Kind::uns,
                .uns = "log1p",
                .entry = Mapping().set("base", base_ ? Element::scalar(*base_) : Element())});
    plan.describe(fmt::format("Values were transformed to log(1 + x){}.",
                              base_ ? fmt::format(" in base {:g}", *base_) : ""));
    plan.then([this](Analysis& analysis) {
      analysis.view = analysis.view.log1p(base_ ? 1 / std::log(*base_) : 1);
    });
    plan.changes_values();
  }

 private:
  std::optional<double> base_;
};

}  // namespace

std::unique_ptr<Stage> make_log1p() {
  return std::make_unique<Log1p>();
}

}  // namespace scpipe
