#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "pipeline/stages/call_cells/calling.hpp"

namespace scpipe {
namespace droplets {
namespace {

Table sample_table(const std::vector<std::string>& names, const std::vector<Calls>& all) {
  const auto of_depths = [&](int64_t Depths::*field) {
    return mapped(all, [&](const Calls& calls) { return calls.depths.*field; });
  };
  Table table{.index = Strings(names)};
  table.with("droplets", of_depths(&Depths::droplets))
      .with("cells", mapped(all, [](const Calls& calls) { return calls.by_depth + calls.by_test; }))
      .with("by_depth", mapped(all, &Calls::by_depth))
      .with("by_test", mapped(all, &Calls::by_test))
      .with("is_raw", mapped(all, [](const Calls& calls) { return calls.depths.is_raw; }))
      .with("expect_cells", of_depths(&Depths::expected))
      .with("retain", of_depths(&Depths::cutoff))
      .with("lower", of_depths(&Depths::ambient))
      .with("alpha", mapped(all, &Calls::alpha));
  return table;
}

Table rank_table(const std::vector<std::string>& names, const std::vector<Calls>& all) {
  std::vector<int32_t> samples;
  std::vector<RankPoint> points;
  for (int32_t sample = 0; sample < std::ssize(all); ++sample) {
    points.insert(points.end(), all[sample].curve.begin(), all[sample].curve.end());
    samples.resize(points.size(), sample);
  }
  Table table;
  table.set("sample", Column::categorical(Array::of(samples), Column::of_text(Strings(names))));
  table.with("rank", mapped(points, &RankPoint::rank))
      .with("total_counts", mapped(points, &RankPoint::total))
      .with("cells", mapped(points, &RankPoint::cells))
      .numbered();
  return table;
}

class CallCells final : public Stage {
 public:
  void declare(Options& options) override {
    options
        .add("fdr", settings_.fdr, "The false discovery rate of the test against the ambient RNA")
        .above(0)
        .at_most(0.5);
    options.add("expect_cells", settings_.expect_cells, "About how many cells each sample has")
        .at_least(1)
        .by_default("found from the totals");
    options.add("by", settings_.by, "A column of the input's obs that names the samples")
        .by_default("each shard");
    options.add("lower", settings_.lower, "Droplets with at most this total show the ambient RNA")
        .at_least(0)
        .by_default("100, or less in shallow samples");
    options.add("retain", settings_.retain, "Droplets with at least this total are cells untested")
        .at_least(1)
        .at_most(1e6)
        .by_default("a tenth of the expected cells' 99th percentile");
    options.add("niters", settings_.niters, "How many empty droplets are simulated for each total")
        .at_least(100)
        .at_most(1e8);
    options.add("random_state", settings_.random_state, "The seed");
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    if (settings_.lower && settings_.retain && *settings_.lower >= *settings_.retain)
      mistakes.add(node.place_of("lower"), "call_cells: lower must be below retain");
  }

  Droplets droplets() const override { return Droplets::sifts; }

  void plan(Plan& plan) override {
    plan.values.counts("", Genes::all);
    if (!plan.forecast.has_matrix) plan.mistake("", "it needs a matrix, and the input has none");
    if (settings_.by) plan.need_samples("by", *settings_.by);
    if (found_.entries.empty()) expect_fewer_cells(plan);
    plan.makes({.kind = Product::Kind::uns,
                .uns = "call_cells",
                .params = {"fdr", "expect_cells", "by", "niters", "random_state"},
                .entry = found_});
    plan.then([](Analysis& /*analysis*/) {});
    plan.describe(fmt::format(
        "In each sample, droplets within an order of magnitude of the cells' depth were taken for "
        "cells, as were those that differed from the ambient RNA by the test of EmptyDrops (Lun et "
        "al. 2019), at a false discovery rate of {}.",
        settings_.fdr));
  }

  std::vector<RowList> sift(const Sifting& sifting) override {
    const Stopwatch stopwatch;
    const Samples samples(sifting, settings_.by);
    const CalledCells called = call_cells(sifting, samples, settings_);
    tell(samples, called, sifting.input, stopwatch.seconds());
    found_.set("samples", {sample_table(samples.names, called.samples)})
        .set("barcode_ranks", {rank_table(samples.names, called.samples)});
    return mapped(sifting.input.shards(), [&](const ShardInfo& shard) -> RowList {
      std::vector rows(std::ranges::lower_bound(called.cells, shard.cells.begin),
                       std::ranges::lower_bound(called.cells, shard.cells.end));
      if (std::ssize(rows) == shard.cells.size()) return nullptr;
      for (int64_t& row : rows) row -= shard.cells.begin;
      return std::make_shared<const std::vector<int64_t>>(std::move(rows));
    });
  }

 private:
  // For `check`, which doesn't call them.
  static void expect_fewer_cells(Plan& plan) {
    constexpr int64_t kEntriesOfACell = 500, kFew = 10'000;
    Forecast& forecast = plan.forecast;
    const int64_t likely = std::max(kFew, plan.input.total_entries() / kEntriesOfACell);
    forecast.most_cells = std::min(forecast.most_cells, likely);
    forecast.local_cells =
        std::min(forecast.local_cells, divide_up<int64_t>(likely, forecast.ranks));
    // The cells will be picked out of their droplets' blocks.
    if (std::ranges::none_of(plan.input.my_blocks(), &BlockInfo::slow_to_decode))
      plan.holds({.host = kDecoderBytes});
  }

  static void tell(const Samples& samples, const CalledCells& called, const Input& input,
                   double seconds) {
    std::vector<std::string> filtered, empty;
    int64_t by_test = 0;
    for (size_t sample = 0; sample < samples.names.size(); ++sample) {
      const Calls& calls = called.samples[sample];
      if (!calls.depths.is_raw) filtered.push_back(samples.names[sample]);
      if (calls.by_depth + calls.by_test == 0) empty.push_back(samples.names[sample]);
      by_test += calls.by_test;
    }
    if (called.cells.empty()) {
      throw UserError(
          "call_cells: none of the {} of {} is a cell: all are shallow, and look like the ambient "
          "RNA. If the deeper ones are cells even so, set retain to their least total",
          plural(input.total_cells(), "droplet"), some_of(empty, 5, "'"));
    }
    if (!filtered.empty()) {
      log::info("call_cells: {} filtered already, so nothing is dropped there",
                some_of(filtered, 5, "'") + (filtered.size() == 1 ? " is" : " are"));
    }
    if (!empty.empty()) {
      log::alert(fmt::format("call_cells: no droplet of {} is a cell; see its barcode ranks",
                             some_of(empty, 5, "'")));
    }
    log::info("call_cells: {} of {} are cells, {} of them by the test; that took {:.3f} s",
              with_commas(std::ssize(called.cells)), plural(input.total_cells(), "droplet"),
              with_commas(by_test), seconds);
  }

  Settings settings_;
  Mapping found_;
};

}  // namespace
}  // namespace droplets

std::unique_ptr<Stage> make_call_cells() {
  return std::make_unique<droplets::CallCells>();
}

}  // namespace scpipe
