#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/residuals.hpp"

namespace scpipe {
namespace scale {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Settings {
  bool zero_center = true;
  std::optional<double> max_value;
};

class Standardise final : public Step {
 public:
  explicit Standardise(const Settings& settings) : settings_(settings) {}

  std::vector<View> prepare(Analysis& analysis) override {
    return {moments_.emplace(analysis).view()};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    moments_->visit(visit, views[0]);
  }

  void finish(Analysis& analysis) override {
    const Moments moments = moments_->reduce(analysis);
    View& view = analysis.view;
    std::vector<double> means, deviations, divisors;
    for (int32_t column = 0; column < view.columns(); ++column) {
      const double variance = moments.variance(column);
      means.push_back(moments.mean(column));
      deviations.push_back(variance == 0 ? 1 : std::sqrt(variance));
      // A constant gene becomes exactly 0, and not the rounding error of its mean.
      divisors.push_back(variance == 0 && settings_.zero_center ? kInfinity : deviations.back());
    }
    analysis.set_var("mean", view, means);
    analysis.set_var("std", view, deviations);

    if (!analysis.unscaled) analysis.unscaled = view;
    if (settings_.zero_center) view = view.subtract_gene(means);
    view = view.divide_by_gene(divisors);
    if (const auto& most = settings_.max_value) {
      view = view.clip(settings_.zero_center ? -*most : -kInfinity, *most);
    }
  }

 private:
  const Settings& settings_;
  std::optional<PresentMoments> moments_;
};

class Scale final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("zero_center", settings_.zero_center, "Subtract each gene's mean");
    options.add("max_value", settings_.max_value, "Clip to this, and if centred to its negative")
        .above(0);
  }

  void plan(Plan& plan) override {
    plan.add(std::make_unique<Standardise>(settings_),
             {.visits = Schedule::Visits::matrix, .ends_pass = true});
    plan.describe(fmt::format(
        "Genes were scaled to unit variance{}{}.", settings_.zero_center ? " and zero mean" : "",
        settings_.max_value ? fmt::format(", and clipped at {:g}", *settings_.max_value) : ""));
    plan.values.scale(Transform::scale, settings_.zero_center);
    plan.changes_values();
    plan.makes_var("mean", DType::f64);
    plan.makes_var("std", DType::f64);
  }

 private:
  Settings settings_;
};

}  // namespace
}  // namespace scale

std::unique_ptr<Stage> make_scale() {
  return std::make_unique<scale::Scale>();
}

}  // namespace scpipe
