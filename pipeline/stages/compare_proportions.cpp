#include <fmt/ranges.h>

#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"
#include "io/table_writer.hpp"
#include "kernels/math/adjusted_p.hpp"
#include "kernels/math/tail_probability.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/combinations.hpp"
#include "pipeline/methods/replicates/moderation.hpp"
#include "pipeline/methods/replicates/study.hpp"

namespace scpipe {
namespace proportions {
namespace {

using replicates::Study;

struct Settings {
  replicates::Formula formula{"compare_proportions"};
  std::string groupby, transform = "logit", key;
  std::filesystem::path path;
};

class Comparison {
 public:
  Comparison(const Settings& settings, Analysis& analysis)
      : settings_(settings), analysis_(analysis), study_(settings.formula, analysis) {
    study_.require_a_test();
    study_.warn_of_cells_left_out();
    count_cells();
  }

  void run() {
    const Study::Model model = study_.model_for(samples_);
    const std::vector<std::string> faults = mapped(model.tests, &Study::Test::fault);
    if (!contains(faults, "")) {
      throw UserError(
          "compare_proportions: among the samples with min_cells cells or more, {}; "
          "lower min_cells",
          faults[0]);
    }
    glm::LeastSquares fit(model.design);
    const std::vector<double> ones(samples_.size(), 1);
    fit.weigh(ones);
    const auto freedom = static_cast<double>(model.design.freedom());
    std::vector<double> variances, fitted(samples_.size());
    std::vector<std::vector<double>> effects(model.tests.size());
    for (size_t group = 0; group < groups_.size(); ++group) {
      std::vector<double> values = transformed(group);
      fit.fit(values, fitted);
      add_scaled(values, -1, fitted);
      variances.push_back(dot(values, values) / freedom);
      for (size_t test = 0; test < effects.size(); ++test)
        effects[test].push_back(fit.estimate(model.tests[test].contrast));
    }
    const double moderated_freedom = replicates::moderate(variances, freedom);

    std::vector<std::string> contrasts, names;
    std::vector<double> shares, references, ratios, all_effects, statistics, p_values, adjusted;
    for (size_t index = 0; index < model.tests.size(); ++index) {
      const Study::Test& test = model.tests[index];
      const std::string& name = study_.comparisons()[index].name;
      if (!test.fault.empty()) {
        log::warn("compare_proportions: no test of {}: {}", name, test.fault);
        continue;
      }
      const double unit = fit.variance(test.contrast);
      for (size_t group = 0; group < groups_.size(); ++group) {
        contrasts.push_back(name), names.push_back(groups_[group]);
        shares.push_back(mean_share(group, test.side));
        references.push_back(mean_share(group, test.other_side));
        ratios.push_back(shares.back() / references.back());
        all_effects.push_back(effects[index][group]);
        statistics.push_back(all_effects.back() / std::sqrt(unit * variances[group]));
        p_values.push_back(student_tails(statistics.back(), moderated_freedom));
      }
      std::ranges::copy(
          adjusted_p(ascending_p(std::span(p_values).last(groups_.size())), groups_.size()),
          std::back_inserter(adjusted));
    }
    Table table;
    table.with("contrast", contrasts).with("group", names).with("share", shares);
    table.with("share_reference", references).with("ratio", ratios).with("effect", all_effects);
    table.with("t", statistics).with("pvalue", p_values).with("padj", adjusted);
    record(std::move(table));
  }

 private:
  void count_cells() {
    const Combinations groups = Combinations::of(analysis_.obs, {settings_.groupby},
                                                 analysis_.ranks, analysis_.view.cells().get());
    study_.tell_of_unlabelled(groups.of_cell, {settings_.groupby}, analysis_.ranks);
    const size_t samples = study_.samples();
    std::vector<int64_t> cells(samples * groups.count());
    for (size_t cell = 0; cell < groups.of_cell.size(); ++cell) {
      const int32_t sample = study_.sample_of_cell()[cell], group = groups.of_cell[cell];
      if (sample >= 0 && group >= 0) ++cells[group * samples + sample];
    }
    analysis_.ranks.all_reduce(cells, Communicator::Reduction::sum);
    for (size_t sample = 0; sample < samples; ++sample) {
      int64_t total = 0;
      for (size_t i = sample; i < cells.size(); i += samples) total += cells[i];
      if (total < settings_.formula.min_cells()) {
        log::warn("compare_proportions: leaving out sample '{}', which has {} labelled cells",
                  study_.names()[sample], total);
        continue;
      }
      samples_.push_back(static_cast<int32_t>(sample));
      totals_.push_back(static_cast<double>(total));
    }
    const std::vector<std::string> names = groups.names();
    for (size_t group = 0; group < names.size(); ++group) {
      auto own =
          mapped(samples_, [&](int32_t sample) { return double(cells[group * samples + sample]); });
      if (!own.empty() && std::ranges::max(own) == 0) continue;
      groups_.push_back(names[group]);
      cells_.push_back(std::move(own));
    }
    if (groups_.size() < 2) {
      throw UserError("compare_proportions: '{}' has fewer than two groups; choose another groupby",
                      settings_.groupby);
    }
  }

  // The logit adds half a cell to every group, so that a share of 0 stays finite.
  std::vector<double> transformed(size_t group) const {
    std::vector<double> values(samples_.size());
    for (size_t place = 0; place < values.size(); ++place) {
      const double cells = cells_[group][place], all = totals_[place];
      const double padded = (cells + 0.5) / (all + 0.5 * static_cast<double>(groups_.size()));
      values[place] = settings_.transform == "logit" ? std::log(padded / (1 - padded))
                                                     : std::asin(std::sqrt(cells / all));
    }
    return values;
  }

  double mean_share(size_t group, const std::vector<int32_t>& places) const {
    double sum = 0;
    for (const int32_t place : places) sum += cells_[group][place] / totals_[place];
    return places.empty() ? NAN : sum / static_cast<double>(places.size());
  }

  void record(Table table) {
    if (!settings_.path.empty()) {
      Table schema = table;
      schema.keep_rows(Mask(table.columns[0].column->size()));
      TableWriter writer(analysis_.staging.files_from(settings_.path), schema, analysis_.ranks);
      writer.append(
          analysis_.ranks.is_root() ? 1 : 0, [&](size_t) { return table; }, 1);
      writer.finish();
    }
    Table samples = study_.table();
    Mask is_tested(study_.samples());
    for (const int32_t sample : samples_) is_tested[sample] = 1;
    samples.keep_rows(is_tested);
    Table shares{.index = samples.index};
    for (size_t group = 0; group < groups_.size(); ++group) {
      std::vector<double> own(totals_.size());
      std::ranges::transform(cells_[group], totals_, own.begin(), std::divides());
      shares.with(groups_[group], own);
    }
    analysis_.entry(settings_.key)
        .set("results", {std::move(table.numbered())})
        .set("samples", {std::move(samples)})
        .set("shares", {std::move(shares)});
  }

  const Settings& settings_;
  Analysis& analysis_;
  Study study_;
  std::vector<std::string> groups_;
  std::vector<int32_t> samples_;
  std::vector<double> totals_;
  std::vector<std::vector<double>> cells_;  // by group and sample
};

class CompareProportions final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("groupby", settings_.groupby, "The obs column of groups, such as cell types")
        .required();
    settings_.formula.declare(options);
    options
        .add("transform", settings_.transform,
             "Of the shares: the logit, or the arcsine of the root")
        .one_of({"logit", "asin"});
    options.add("path", settings_.path, "A table to write: CSV, TSV or parquet").output();
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    settings_.formula.check(node, mistakes);
    if (const std::string fault = fault_of_table_path(settings_.path); !fault.empty())
      mistakes.add(node.place_of("path"), "compare_proportions: " + fault);
  }

  Droplets droplets() const override { return Droplets::takes_for_cells; }

  void plan(Plan& plan) override {
    replicates::Formula& formula = settings_.formula;
    settings_.key = plan.labels().back();
    formula.plan(plan);
    need_labels(plan, "groupby", settings_.groupby);
    plan.add([this](Analysis& analysis) { Comparison(settings_, analysis).run(); },
             {.starts_pass = true, .ends_pass = true});
    if (!settings_.path.empty()) plan.works_in({.host = kTableWriterBytes});
    Product entry{.kind = Product::Kind::uns, .uns = settings_.key, .params = formula.params()};
    entry.params.insert(entry.params.end(), {"groupby", "transform"});
    if (!formula.wanted().empty())
      entry.params.emplace_back("condition", Element::text(formula.wanted()[0].column));
    plan.makes(std::move(entry));
    plan.describe(fmt::format(
        "Each {}'s share of each {} was {}-transformed, and {} was tested in a moderated linear "
        "model with the design {} (propeller, Phipson et al. 2022).",
        settings_.groupby, fmt::join(formula.sample(), " and "),
        settings_.transform == "logit" ? "logit" : "arcsine-square-root", formula.contrasts_text(),
        formula.text()));
  }

 private:
  Settings settings_;
};

}  // namespace
}  // namespace proportions

std::unique_ptr<Stage> make_compare_proportions() {
  return std::make_unique<proportions::CompareProportions>();
}

}  // namespace scpipe
