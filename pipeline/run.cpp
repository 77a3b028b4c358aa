#include "pipeline/run.hpp"

#include <algorithm>

#include "core/log.hpp"
#include "core/log_output.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "kernels/backend_choice.hpp"
#include "pipeline/executor.hpp"
#include "pipeline/input/lineage.hpp"
#include "pipeline/memory_budget.hpp"
#include "pipeline/preparation.hpp"
#include "pipeline/report/report.hpp"
#include "pipeline/resources.hpp"

namespace scpipe {
namespace {

std::string counts_hint(const Input& input) {
  std::string keys;
  for (const std::string& key : input.shards().front().other_keys) {
    if (key == "raw" || key.starts_with("layers/")) keys += (keys.empty() ? "" : " or ") + key;
  }
  return keys.empty() ? "" : fmt::format("; if they are in {}, say so with input.matrix", keys);
}

class Run : Preparation {
 public:
  using Preparation::Preparation;

  void go(const std::filesystem::path& file, const Overrides& overrides) {
    read_config(file, overrides);
    mistakes.throw_if_any();
    threads_ = claim_cores(config.resources, ranks);
    choice_.emplace(config.resources.backend, ranks);
    open_input(threads_);
    make_plan(ranks.size());
    mistakes.throw_if_any();
    open_outputs();
    open_backend();
    carry->load(*analysis_, *plan);

    run_stages();
    report_->gather(*input, plan->account(), *analysis_);
    if (output) write();
    report_->write(*staging_, resolved_config(), times_, since_start_.seconds());
    backend_->finish();
    commit();
    log::info("done in {:.3f} s and {}, with at most {} of host memory a rank",
              since_start_.seconds(), plural(store_->passes(), "pass"),
              as_size(static_cast<double>(ranks.max(peak_resident_bytes()))));
  }

 private:
  void open_outputs() {
    const std::vector<std::filesystem::path> files = output_files();
    for (const std::filesystem::path& file : files) log::keep_file_apart_from(file);
    staging_.emplace(files, input_files, ranks, config.output.sync);
    if (output)
      output->open(*staging_, {config.output.gzip, threads_, config.resources.scratch}, ranks);
    report_.emplace(config, ranks);
  }

  void commit() {
    const Stopwatch stopwatch;
    staging_->commit(threads_);
    if (config.output.sync) log::debug("waiting for the disk took {:.3f} s", stopwatch.seconds());
    if (output) log::info("wrote {}", output->describe());
    for (const std::filesystem::path& path : other_outputs) log::info("wrote {}", path.string());
  }

  void open_backend() {
    backend_ = choice_->open(threads_, config.resources.reductions);
    log::info("backend: {}; {}, {} a rank", backend_->description(), plural(ranks.size(), "rank"),
              plural(threads_, "thread"));
    const MemoryNeeds needs =
        memory_needs(*input, *plan, backend_->has_device(), counts_in_layer());
    const MemoryBudget budget = budget_memory(config.resources, needs, *backend_, threads_, ranks);
    if (ranks.is_root()) warn_of_lone_work(*plan, budget.store, backend_->has_device());
    store_.emplace(*input, *backend_, budget, config.resources.scratch, counts_in_layer());
    const View all(input->my_cells().size(), std::ssize(var.index));
    analysis_.emplace(Analysis{.ranks = ranks,
                               .backend = *backend_,
                               .store = *store_,
                               .threads = threads_,
                               .view = all,
                               .obs = std::move(obs),
                               .var = std::move(var),
                               .obsm_cells = all.cells(),
                               .staging = *staging_,
                               .scratch = config.resources.scratch,
                               .counts_hint = counts_hint(*input)});
  }

  void run_stages() {
    std::vector<PlannedPass> passes = plan->take_passes();
    const bool writes_matrix = output && output->writes_matrix();
    log::info("plan: {}{}", describe(passes, plan->labels()),
              writes_matrix ? "; one more writes it" : "");
    times_ = {{"start", since_start_.seconds()}};
    for (StageTime& time :
         execute(std::move(passes), plan->labels(), stages.size(), writes_matrix, *analysis_)) {
      times_.push_back(std::move(time));
    }
    log::info("loading blocks took {:.3f} s", times_.back().seconds);
  }

  // uns["scpipe"].
  Element provenance() {
    std::vector<std::string> inputs;
    for (const ShardInfo& shard : input->shards()) inputs.push_back(shard.path);
    std::vector<double> seconds;
    seconds.reserve(times_.size());
    for (const StageTime& time : times_) seconds.push_back(time.seconds);
    ranks.broadcast(seconds);
    Mapping times;
    for (size_t i = 0; i < times_.size(); ++i)
      times.set(times_[i].label, Element::scalar(seconds[i]));
    Mapping record;
    record.set("version", Element::text(SCPIPE_VERSION))
        .set("format", Element::scalar(int64_t{1}))
        .set("config", Element::text(resolved_config()))
        .set("inputs", Element::texts(inputs))
        .set("x", Element::text(output->x_name()))
        .set("backend", Element::text(backend_->name()))
        .set("seconds", {std::move(times)});
    output->lineage(*analysis_).record(record);
    return {std::move(record)};
  }

  void write() {
    const Stopwatch stopwatch;
    log::set_activity("write");
    analysis_->uns.set(kRecordKey, provenance());
    output->finish(*analysis_, *carry);
    times_.push_back({"write", stopwatch.seconds()});
    log_stage("write", analysis_->count_cells(analysis_->view), analysis_->view.columns(),
              stopwatch.seconds());
  }

  Stopwatch since_start_;
  int threads_ = 1;
  std::optional<scpipe::output::Staging> staging_;
  std::optional<BackendChoice> choice_;
  std::unique_ptr<Backend> backend_;
  std::optional<BlockStore> store_;
  std::optional<Analysis> analysis_;
  std::optional<Report> report_;
  std::vector<StageTime> times_;
};

}  // namespace

void run_config(const std::filesystem::path& file, const Overrides& overrides,
                Communicator& ranks) {
  // Never destroyed, so a failure doesn't wait for the background threads either.
  static Run* volatile run = nullptr;
  run = new Run(ranks);
  run->go(file, overrides);
}

}  // namespace scpipe
