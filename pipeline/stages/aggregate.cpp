#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/progress.hpp"
#include "core/text.hpp"
#include "io/anndata/writer/anndata_writer.hpp"
#include "io/output_formats.hpp"
#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/combinations.hpp"
#include "pipeline/methods/group_sums.hpp"
#include "pipeline/methods/value_choice.hpp"

namespace scpipe {
namespace aggregate {
namespace {

using Functions = GroupSums::Functions;

constexpr const char* kSizeColumn = "n_obs_aggregated";

struct Settings {
  std::vector<std::string> by;
  Functions functions;
  std::filesystem::path path;
  std::optional<std::string> mask;
  ValueChoice values{"counts"};
};

// Every rank has all the sums, so rank 0 writes them alone.
class ResultFile {
 public:
  ResultFile(const Settings& settings, const Analysis& analysis)
      : functions_(settings.functions),
        threads_(analysis.threads),
        writer_(writer_for(analysis.staging.files_from(settings.path),
                           {.threads = threads_, .scratch = analysis.scratch}, alone_)) {}

  void lay_out(int64_t rows, int64_t columns) {
    constexpr double kLargeBytes = 2e9;
    const size_t matrices = functions_.names.size() + (functions_.has("sum") ? 1 : 0);
    const auto bytes = static_cast<double>(matrices * rows * columns * sizeof(double));
    if (bytes > kLargeBytes) {
      log::warn("aggregate: {} groups make a file of {}; fewer columns in by make it smaller",
                with_commas(rows), as_size(bytes));
    }
    writer_.set_rows({rows});
    for (const std::string& name : functions_.names) {
      const DType type = name == "count_nonzero" ? DType::i64 : DType::f64;
      layers_.push_back(&writer_.add_dense("layers/" + name, columns, type));
    }
    if (functions_.has("sum")) x_ = &writer_.add_dense("X", columns, DType::f64);
  }

  // `groups` and `sizes` have an element for each row of the file.
  void write(Range rows, const GroupSums& sums, std::span<const int32_t> groups,
             std::span<const int64_t> sizes) {
    parallel_for(rows.size(), threads_, [&](size_t index, int) {
      const int64_t row = rows.begin + static_cast<int64_t>(index);
      for (size_t layer = 0; layer < layers_.size(); ++layer) {
        const Array values = sums.result(functions_.names[layer], groups[row], sizes[row]);
        layers_[layer]->write({row, row + 1}, {}, values.span());
        if (functions_.names[layer] == "sum") x_->write({row, row + 1}, {}, values.span());
      }
    });
  }

  void finish(Table obs, Table var) {
    writer_.write_cell_names(std::exchange(obs.index, {}));
    writer_.finish({.obs = std::move(obs), .var = std::move(var)});
  }

 private:
  const Functions& functions_;
  int threads_;
  Communicator alone_;
  AnnDataWriter writer_;
  std::vector<MatrixSink*> layers_;
  MatrixSink* x_ = nullptr;
};

// The first groups are summed in the pass that it shares, and any that don't fit in passes of its
// own. A filter in the shared pass may yet empty some, so the file's rows are known only
// afterwards.
class SumGroups final : public Step {
 public:
  SumGroups(const Settings& settings, const std::unique_ptr<ResultFile>& file)
      : settings_(settings), file_(file) {}

  std::vector<View> prepare(Analysis& analysis) override {
    view_ = analysis.view_of(settings_.values.reading());
    combinations_ = Combinations::of(analysis.obs, settings_.by, analysis.ranks);
    if (combinations_.count() == 0) fail_without_groups();
    group_of_ = combinations_.of_cell;
    if (settings_.mask) {
      const Column& mask = *analysis.obs.find(*settings_.mask);
      for (size_t cell = 0; cell < group_of_.size(); ++cell) {
        if (mask.is_missing(cell) || mask.values.number(cell) == 0) group_of_[cell] = -1;
      }
    }
    room_ = GroupSums::room(analysis, settings_.functions, view_.columns(), combinations_.count());
    std::vector<int32_t> first(room_.count);
    std::iota(first.begin(), first.end(), 0);
    return {sums_.emplace(analysis, view_, settings_.functions, group_of_, first).view()};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    sums_->visit(visit, views[0]);
  }

  void finish(Analysis& analysis) override {
    count_cells(analysis.ranks);
    const int64_t count = std::ssize(groups_);
    if (file_) file_->lay_out(count, view_.columns());
    Range rows{0, std::ranges::lower_bound(groups_, room_.count) - groups_.begin()};
    if (rows.end < count) {
      log::info("aggregate: {} groups fit in memory at once, so it takes {} more",
                with_commas(room_.count), plural(divide_up(count - rows.end, room_.count), "pass"));
    }
    Progress progress("aggregate", count, "groups");
    for (;;) {
      sums_->reduce(analysis.ranks);
      if (file_) file_->write(rows, *sums_, groups_, sizes_);
      progress.advance(rows.size());
      if (rows.end == count) break;
      rows = {rows.end, std::min(count, rows.end + room_.count)};
      sum_in_own_pass(analysis, {groups_.begin() + rows.begin, groups_.begin() + rows.end});
    }
    if (file_) finish_file(analysis.var);
    log::info("aggregate: found {}", plural(count, "group"));
  }

 private:
  [[noreturn]] void fail_without_groups() const {
    throw UserError("aggregate: no cell has a value for '{}'; choose other columns for by",
                    fmt::join(settings_.by, "' and '"));
  }

  // As in scanpy, a group that only the mask empties keeps its row.
  void count_cells(Communicator& ranks) {
    std::vector<int64_t> members(combinations_.count());
    std::vector<int64_t> summed(members.size());
    int64_t unlabelled = 0;
    const Mask& kept = *view_.cells();
    for (size_t cell = 0; cell < kept.size(); ++cell) {
      if (kept[cell] == 0) continue;
      const int32_t group = combinations_.of_cell[cell];
      ++(group < 0 ? unlabelled : members[group]);
      if (group_of_[cell] >= 0) ++summed[group];
    }
    ranks.all_reduce(members, Communicator::Reduction::sum);
    ranks.all_reduce(summed, Communicator::Reduction::sum);
    for (int32_t group = 0; group < combinations_.count(); ++group) {
      if (members[group] == 0) continue;
      groups_.push_back(group);
      sizes_.push_back(summed[group]);
    }
    if (groups_.empty()) fail_without_groups();

    if (unlabelled = ranks.sum(unlabelled); unlabelled > 0) {
      log::warn("aggregate: leaving out {} with no '{}'", plural(unlabelled, "cell"),
                fmt::join(settings_.by, "' or no '"));
    }
    const int64_t dof = settings_.functions.dof;
    const int64_t small = std::ranges::count_if(sizes_, [&](int64_t size) { return size <= dof; });
    if (small > 0 && settings_.functions.has("var")) {
      log::warn("aggregate: var is NaN for {} of at most {}", plural(small, "group"),
                plural(dof, "cell"));
    }
  }

  void sum_in_own_pass(Analysis& analysis, std::vector<int32_t> groups) {
    sums_.emplace(analysis, view_, settings_.functions, group_of_, std::move(groups));
    const BoundView bound(sums_->view(), analysis.backend);
    analysis.store.for_each_block(Pass::of(view_),
                                  [&](Visit& visit) { sums_->visit(visit, bound); });
  }

  void finish_file(const Table& all_genes) {
    Table obs = combinations_.described(groups_);
    obs.set(kSizeColumn, Column::numeric(Array::of(sizes_)));
    Table var = all_genes;
    var.keep_rows(view_.genes()->mask());
    file_->finish(std::move(obs), std::move(var));
  }

  const Settings& settings_;
  const std::unique_ptr<ResultFile>& file_;
  View view_;
  Combinations combinations_;
  std::vector<int32_t> group_of_;  // for each cell; -1 also where the mask leaves it out
  Analysis::Room room_;
  std::optional<GroupSums> sums_;
  // For each row of the file.
  std::vector<int32_t> groups_;
  std::vector<int64_t> sizes_;
};

class Aggregate final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("by", settings_.by, "The obs columns whose combinations of values are the groups")
        .required();
    options
        .add("path", settings_.path,
             "The h5ad, zarr or h5mu file to write, with a row for each group")
        .required()
        .output();
    options.add("func", settings_.functions.names, "What to compute, a layer each; sum is also X")
        .one_of({"sum", "mean", "var", "count_nonzero"});
    options.add("dof", settings_.functions.dof, "var divides by the number of cells less this")
        .at_least(0);
    options.add("mask", settings_.mask, "A boolean obs column of the cells to use")
        .by_default("all cells");
    settings_.values.declare(options);
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    const auto check_list = [&](const char* option, const std::vector<std::string>& names) {
      const ConfigNode* given = node.find(option);
      if (given == nullptr) return;
      const bool is_empty = given->kind == ConfigNode::Kind::list && given->children.empty();
      if (is_empty || std::set(names.begin(), names.end()).size() < names.size()) {
        mistakes.add(
            given->place,
            fmt::format("aggregate: {} must list at least one name, and each once", option));
      }
    };
    check_list("by", settings_.by);
    check_list("func", settings_.functions.names);
    if (settings_.functions.names.empty()) settings_.functions.names = Functions().names;
    if (contains(std::array{".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx"},
                 lower_case(settings_.path.extension().native()))) {
      mistakes.add(node.place_of("path"),
                   "aggregate: it writes AnnData, not a table; end path in .h5ad");
    }
    if (contains(settings_.by, kSizeColumn)) {
      mistakes.add(node.place_of("by"),
                   fmt::format("aggregate: the groups' sizes go in '{}', so by can't have a column "
                               "of that name; rename it",
                               kSizeColumn));
    }
  }

  void plan(Plan& plan) override {
    settings_.values.plan(plan);
    const bool on_counts = settings_.values.name() == "counts";
    if (const Content& content = settings_.values.reading().content;
        on_counts && content.kind == ValueKind::counts && !content.is_whole) {
      plan.warn("values",
                "the input doesn't hold whole counts, which DESeq2 needs; round the sums for that");
    }
    // It ends the pass, since it takes memory that a later step of the pass might need.
    Schedule schedule{.visits = Schedule::Visits::matrix, .ends_pass = true};
    for (const std::string& name : settings_.by) {
      schedule.starts_pass |= plan.forecast.is_made(plan.need_obs("by", name));
    }
    if (settings_.mask) {
      const auto column = plan.need_obs("mask", *settings_.mask);
      schedule.starts_pass |= plan.forecast.is_made(column);
      if (column && !column->is_boolean()) {
        plan.mistake("mask", fmt::format("obs's column '{}' is not boolean; to choose cells by a "
                                         "condition, use filter_cells",
                                         *settings_.mask));
      }
    }
    plan.before_the_run([this](Analysis& analysis) {
      if (analysis.ranks.is_root()) file_ = std::make_unique<ResultFile>(settings_, analysis);
    });
    plan.add(std::make_unique<SumGroups>(settings_, file_), schedule);

    // Room for a few groups at a time, lest a run that is just accepted take a pass for each.
    constexpr int64_t kLeastGroups = 16;
    plan.works_in(GroupSums::memory(settings_.functions, plan.forecast.most_genes) * kLeastGroups);
    plan.holds_for_each_cell<int32_t>(5);  // a column's codes, and the group in four numberings
    plan.describe(fmt::format("Each gene's {} were aggregated ({}) over the cells of each {}.",
                              on_counts ? "counts" : "values",
                              fmt::join(settings_.functions.names, ", "),
                              fmt::join(settings_.by, " and ")));
  }

 private:
  Settings settings_;
  std::unique_ptr<ResultFile> file_;  // on rank 0
};

}  // namespace
}  // namespace aggregate

std::unique_ptr<Stage> make_aggregate() {
  return std::make_unique<aggregate::Aggregate>();
}

}  // namespace scpipe
