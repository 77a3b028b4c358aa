#include <fmt/ranges.h>

#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/progress.hpp"
#include "core/text.hpp"
#include "pipeline/methods/combinations.hpp"
#include "pipeline/methods/group_sums.hpp"
#include "pipeline/methods/groups.hpp"
#include "pipeline/stages/deseq2/findings.hpp"

namespace scpipe {
namespace deseq {
namespace {

using replicates::Study;

struct Settings {
  replicates::Formula formula{"deseq2"};
  std::vector<std::string> within;
  std::filesystem::path path;
  Thresholds thresholds;
  bool refit_cooks = true;
  Reading counts;
  std::string key;
};

// A pseudobulk is one sample's cells of one type. As many as fit are summed in the pass that this
// shares, and the others in passes of its own.
class TestSums final : public Step {
 public:
  explicit TestSums(const Settings& settings) : settings_(settings) {}

  std::vector<View> prepare(Analysis& analysis) override {
    view_ = analysis.measured(settings_.counts);
    study_.emplace(settings_.formula, analysis);
    study_->require_a_test();
    study_->warn_of_cells_left_out();
    find_pseudobulks(analysis);

    std::vector<int64_t> in_stratum(strata_.count());
    for (const auto& [stratum, sample] : bulks_) ++in_stratum[stratum];
    const int64_t genes = view_.columns();
    const int64_t samples = in_stratum.empty() ? 0 : std::ranges::max(in_stratum);
    fitting_ = analysis.store.reserve(
        {.host = 16 * genes * (samples + 2 * std::ssize(study_->comparisons()))},
        fmt::format("deseq2 on {}", plural(samples, "sample")));
    tables_ = analysis.room_for({.host = genes * Findings::kBytesForAGene}, 1,
                                analysis.ranks.max(analysis.threads), "deseq2's table");
    if (bulks_.empty()) return {};
    room_ = GroupSums::room(analysis, functions_, genes, std::ssize(bulks_));
    start_sums(0, analysis);
    return {sums_->view()};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    if (sums_) sums_->visit(visit, views[0]);
  }

  void finish(Analysis& analysis) override {
    if (sums_) sums_->reduce(analysis.ranks);
    Strings genes = analysis.var.index;
    genes.keep_rows(view_.genes()->mask());
    Findings findings(analysis, settings_.path, strata_.labels, *study_, std::move(genes),
                      settings_.thresholds, tables_.count);
    Progress progress("deseq2", strata_.count(), "cell types");
    int32_t next = 0;
    for (int32_t stratum = 0; stratum < strata_.count(); ++stratum, progress.advance()) {
      const int32_t first = next;
      while (next < std::ssize(bulks_) && bulks_[next].first == stratum) ++next;
      std::vector<int32_t> samples;
      const Counts counts = counts_of({first, next}, samples, analysis);
      const Study::Model model = study_->model_for(samples);
      std::shared_ptr<GeneFits> fits;
      if (contains(mapped(model.tests, &Study::Test::fault), "")) {
        fits = std::make_shared<GeneFits>(fit_genes(counts, model, study_->has_only_two_groups(),
                                                    settings_.refit_cooks, analysis.ranks,
                                                    analysis.threads));
      }
      findings.add(stratum, model, fits);
    }
    findings.finish(analysis.entry(settings_.key));
  }

 private:
  void find_pseudobulks(Analysis& analysis) {
    strata_ = Combinations::of(analysis.obs, settings_.within, analysis.ranks, view_.cells().get());
    study_->tell_of_unlabelled(strata_.of_cell, settings_.within, analysis.ranks);
    bulk_of_ = strata_.of_cell;
    bulks_ = split_groups(bulk_of_, study_->sample_of_cell(), analysis.ranks);
    std::vector<int64_t> sizes(bulks_.size());
    for (const int32_t bulk : bulk_of_) {
      if (bulk >= 0) ++sizes[bulk];
    }
    analysis.ranks.all_reduce(sizes, Communicator::Reduction::sum);
    std::vector<int32_t> place(bulks_.size(), -1);
    int32_t kept = 0;
    for (size_t bulk = 0; bulk < sizes.size(); ++bulk) {
      if (sizes[bulk] >= settings_.formula.min_cells()) bulks_[place[bulk] = kept++] = bulks_[bulk];
    }
    log::info("deseq2: {} of {} sums have {} or more", with_commas(kept),
              with_commas(std::ssize(bulks_)), plural(settings_.formula.min_cells(), "cell"));
    bulks_.resize(kept);
    for (int32_t& bulk : bulk_of_) bulk = bulk < 0 ? -1 : place[bulk];
  }

  void start_sums(int64_t first, Analysis& analysis) {
    summed_ = {first, std::min(first + room_.count, std::ssize(bulks_))};
    std::vector<int32_t> which(summed_.size());
    std::iota(which.begin(), which.end(), static_cast<int32_t>(first));
    sums_.emplace(analysis, view_, functions_, bulk_of_, std::move(which));
  }

  // Of those that have any count, whose samples it lists.
  Counts counts_of(Range bulks, std::vector<int32_t>& samples, Analysis& analysis) {
    std::vector<Array> lines(bulks.size());
    for (int64_t first = bulks.begin; first < bulks.end; first = summed_.end) {
      if (first == summed_.end) {
        start_sums(first, analysis);
        const BoundView bound(sums_->view(), analysis.backend);
        analysis.store.for_each_block(Pass::of(view_),
                                      [&](Visit& one) { sums_->visit(one, bound); });
        sums_->reduce(analysis.ranks);
      }
      parallel_for(std::min(bulks.end, summed_.end) - first, analysis.threads,
                   [&](size_t index, int) {
                     Array& line = lines[first - bulks.begin + index] =
                         sums_->result("sum", static_cast<int32_t>(first + index), 0);
                     if (settings_.counts.content.is_whole) return;
                     for (double& sum : line.as<double>()) sum = std::max(0.0, std::nearbyint(sum));
                   });
    }
    std::vector<const double*> columns;
    for (size_t index = 0; index < lines.size(); ++index) {
      const auto sums = lines[index].as<double>();
      if (std::ranges::none_of(sums, [](double sum) { return sum > 0; })) continue;
      samples.push_back(bulks_[bulks.begin + index].second);
      columns.push_back(sums.data());
    }
    Counts counts{static_cast<size_t>(view_.columns()), columns.size()};
    counts.values.resize(counts.genes * counts.samples);
    parallel_ranges(counts.genes, 256, analysis.threads, [&](size_t gene, size_t end, int) {
      for (double* to = counts.values.data() + gene * counts.samples; gene < end; ++gene) {
        for (const double* column : columns) *to++ = column[gene];
      }
    });
    return counts;
  }

  const Settings& settings_;
  View view_;
  std::optional<Study> study_;
  Combinations strata_;
  std::vector<std::pair<int32_t, int32_t>> bulks_;  // the stratum and the sample, ascending
  std::vector<int32_t> bulk_of_;                    // for each cell, or -1
  GroupSums::Functions functions_;
  BlockStore::Reservation fitting_;
  Analysis::Room room_, tables_;
  Range summed_;
  std::optional<GroupSums> sums_;
};

class Deseq2 final : public Stage {
 public:
  void declare(Options& options) override {
    Thresholds& thresholds = settings_.thresholds;
    settings_.formula.declare(options);
    options.add("within", settings_.within, "Obs columns, such as the cell type, to test within")
        .by_default("all cells together");
    options.add("path", settings_.path, "The table to write: CSV, TSV or parquet")
        .required()
        .output();
    options.add("alpha", thresholds.alpha, "The padj that filtering aims at, and the report counts")
        .above(0)
        .at_most(1);
    options.add("cooks_cutoff", thresholds.cooks_cutoff,
                "Give no p-value to a gene with an outlier");
    options.add("refit_cooks", settings_.refit_cooks,
                "Replace an outlier among seven or more replicates, and fit the gene again");
    options.add("independent_filtering", thresholds.independent_filtering,
                "Give no padj to genes with too few counts to be found");
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    settings_.formula.check(node, mistakes);
    if (const std::string fault = fault_of_table_path(settings_.path); !fault.empty())
      mistakes.add(node.place_of("path"), "deseq2: " + fault);
  }

  Droplets droplets() const override { return Droplets::takes_for_cells; }

  void plan(Plan& plan) override {
    settings_.key = plan.labels().back();
    settings_.counts = plan.values.counts("", Genes::all);
    if (!settings_.counts.content.is_whole)
      log::info("deseq2: the counts aren't whole, so their sums are rounded");
    replicates::Formula& formula = settings_.formula;
    formula.plan(plan);
    for (const std::string& name : settings_.within) {
      plan.need_obs("within", name);
      if (contains(std::array{"contrast", "gene", "stat"}, name))
        plan.mistake("within", fmt::format("the table has a '{}' of its own; rename obs's", name));
    }
    plan.add(std::make_unique<TestSums>(settings_),
             {.visits = Schedule::Visits::matrix, .starts_pass = true, .ends_pass = true});
    constexpr int64_t kUsualSamples = 16;
    const int64_t genes = plan.forecast.most_genes;
    plan.works_in((GroupSums::memory({}, genes) + Memory{.host = 20 * genes}) * kUsualSamples +
                  Memory{.host = genes * Findings::kBytesForAGene + kTableWriterBytes});
    plan.holds_for_each_cell<int32_t>(3);
    Product entry{.kind = Product::Kind::uns, .uns = settings_.key, .params = formula.params()};
    entry.params.insert(entry.params.end(), {"alpha", "path"});
    if (!settings_.within.empty()) entry.params.emplace_back("within");
    plan.makes(std::move(entry));
    plan.describe(fmt::format(
        "Counts were summed for each {}{} that had at least {}, and {} was tested by the method of "
        "DESeq2 (Love, Huber and Anders 2014), with the design {}, Wald tests and "
        "Benjamini-Hochberg adjustment{}.",
        fmt::join(formula.sample(), " and "),
        settings_.within.empty() ? ""
                                 : fmt::format(" and {}", fmt::join(settings_.within, " and ")),
        plural(formula.min_cells(), "cell"), formula.contrasts_text(), formula.text(),
        settings_.thresholds.independent_filtering ? " after independent filtering" : ""));
  }

 private:
  Settings settings_;
};

}  // namespace
}  // namespace deseq

std::unique_ptr<Stage> make_deseq2() {
  return std::make_unique<deseq::Deseq2>();
}

}  // namespace scpipe
