#include "pipeline/session.hpp"

#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "io/output_formats.hpp"
#include "io/tree/memory.hpp"
#include "kernels/backend/backend_choice.hpp"
#include "pipeline/engine/executor.hpp"
#include "pipeline/engine/memory_budget.hpp"
#include "pipeline/machine/resources.hpp"
#include "pipeline/methods/samples.hpp"
#include "pipeline/output/earlier_set.hpp"
#include "pipeline/output/obs_table.hpp"
#include "pipeline/output/provenance.hpp"
#include "pipeline/planned_run.hpp"
#include "pipeline/report/report.hpp"

namespace scpipe {
namespace {

// A byte for each gene that only raw has, or nothing.
Mask genes_only_in_raw(const JoinedGenes& genes) {
  Mask further(genes.widened_places.empty() ? 0 : genes.keys.size(), 1);
  for (const int32_t place : genes.widened_places) further[place] = 0;
  return further;
}

Mask unmeasured_genes(const Table& var) {
  const auto marks = var.find(kUnmeasuredColumn);
  if (!marks || !marks->is_boolean()) return {};
  return {marks->values.as<uint8_t>().begin(), marks->values.as<uint8_t>().end()};
}

}  // namespace

class Session::Run : PlannedRun {
 public:
  using PlannedRun::PlannedRun;

  // These use the store, the back end and the staged files, which would go first.
  ~Run() {
    output.reset();
    plan.reset();
    stages.clear();
    passed.reset();
  }

  std::vector<tree::NodePtr> go(const Request& request) {
    read_config(request.config, request.overrides, request.config_text);
    if (request.is_guest) {
      config.resources.keep_binding = true;
      config.resources.foreign_bytes = resident_bytes();
    }
    for (const tree::NodePtr& shard : request.shards)
      config.input.read.in_memory[shard->path()] = shard;
    keeps_output_ = request.keeps_output;
    mistakes.throw_if_any();
    threads_ = claim_cores(config.resources, ranks);
    choice_.emplace(config.resources.backend, ranks);
    open_input(threads_);
    make_plan(ranks.size());
    mistakes.throw_if_any();
    staging_.emplace(files_to_write(), input_files, ranks, config.output.sync);
    const Stopwatch sifting;
    sift_droplets();
    sifting_seconds_ = sifting.seconds();
    mistakes.throw_if_any();
    open_outputs();
    open_backend();
    start_analysis();

    // The output takes the names as soon as it can.
    const Strings names =
        config.output.obs.empty() ? Strings() : input->cell_names(analysis_->one_file_per_shard);
    run_stages();
    if (!config.output.obs.empty())
      write_obs_table(config.output.obs, names, passed->kept_columns(analysis_->obs), *analysis_);
    const auto history = report::History::of(config.stages, times_, plan->hints, *analysis_);
    if (output) output->start_raw(*analysis_, *passed);
    report_->gather(plan->hints, history, report_values, *analysis_);
    if (output) write(history);
    if (ranks.is_root())
      report_->write(*staging_, resolved_config(), times_, since_start_.seconds());
    backend_->finish();
    commit();
    log::info("done in {:.3f} s and {}, with at most {} of host memory a rank",
              since_start_.seconds(), plural(store_->passes(), "pass"),
              as_size(static_cast<double>(ranks.max(peak_resident_bytes()))));
    return std::move(kept_);
  }

 private:
  std::vector<std::filesystem::path> files_to_write() const {
    std::vector<std::filesystem::path> files = keeps_output_ ? other_outputs : output_files();
    for (const std::filesystem::path& file : files) log::keep_file_apart_from(file);
    return files;
  }

  void open_outputs() {
    if (output && keeps_output_) {
      output->open({scpipe::output::memory_sink(output->paths(), kept_, ranks), ranks});
    } else if (output) {
      const auto staged = staging_->files_from(output->paths().front(), output->paths().size());
      output->open(
          writer_for(staged, {config.output.gzip, threads_, config.resources.scratch}, ranks));
    }
    report_.emplace(config);
  }

  void commit() {
    const Stopwatch stopwatch;
    std::vector<scpipe::output::Move> retired;
    if (ranks.is_root() && !keeps_output_ &&
        config.output.path.find(kShardMark) != std::string::npos) {
      retired =
          retire_earlier_files(config.output.path, output_files(), input_files, resolved_config());
    }
    for (const scpipe::output::Move& move : retired) staging_->also_move(move);
    staging_->commit(threads_);
    for (const auto& [from, to] : retired) {
      log::warn("{} was of a shard that is no longer read; it is now {}", from.string(),
                to.filename().string());
    }
    if (config.output.sync) log::debug("waiting for the disk took {:.3f} s", stopwatch.seconds());
    if (output && !keeps_output_) log::info("wrote {}", output->describe());
    for (const std::filesystem::path& path : other_outputs) log::info("wrote {}", path.string());
  }

  void open_backend() {
    backend_ = choice_->open(threads_, {config.resources.reductions, config.resources.covariance});
    log::info("backend: {}; {}, {} a rank", backend_->description(), plural(ranks.size(), "rank"),
              plural(threads_, "thread"));
    const MemoryNeeds needs =
        memory_needs(*input, *plan, backend_->has_device(), scratch_in_memory());
    const MemoryBudget budget = budget_memory(config.resources, needs, *backend_, threads_, ranks);
    if (ranks.is_root()) warn_of_lone_work(*plan, budget.store, backend_->has_device());
    store_.emplace(*input, *backend_, budget, config.resources.scratch,
                   plan->values.sources_relied_on());
  }

  void start_analysis() {
    const Mask only_in_raw = genes_only_in_raw(input->genes());
    Mask own(var.index.size(), 1);
    for (size_t gene = 0; gene < only_in_raw.size(); ++gene) own[gene] ^= only_in_raw[gene];
    const View all = View(input->my_cells().size(), std::ssize(own)).where_gene(own);
    const auto samples = [this](const Analysis& analysis) {
      return find_samples(sample_columns(config.input, *input, plan->hints, analysis.obs), *input,
                          analysis);
    };
    model::Fits fits(*input, obs, var);
    analysis_.emplace(
        Analysis{.ranks = ranks,
                 .input = *input,
                 .backend = *backend_,
                 .store = *store_,
                 .threads = threads_,
                 .one_file_per_shard = config.output.path.find(kShardMark) != std::string::npos,
                 .view = all,
                 .only_in_raw = only_in_raw,
                 .unmeasured = unmeasured_genes(var),
                 .obs = std::move(obs),
                 .var = std::move(var),
                 .obsm_cells = all.cells(),
                 .staging = *staging_,
                 .scratch = config.resources.scratch,
                 .fits = std::move(fits),
                 .samples = samples});
    passed->load(*analysis_, *plan);
  }

  void run_stages() {
    std::vector<PlannedPass> passes = plan->take_passes();
    const bool writes_matrix = output && output->writes_matrix();
    log::info("plan: {}{}", describe(passes, plan->labels()),
              writes_matrix ? "; one more writes it" : "");
    times_ = {{"start", since_start_.seconds() - sifting_seconds_}};
    for (StageTime& time : execute(std::move(passes), *plan, stages.size(),
                                   writes_matrix || report_values, *analysis_)) {
      times_.push_back(std::move(time));
    }
    times_[1].seconds += sifting_seconds_;
    log::info("loading blocks took {:.3f} s", times_.back().seconds);
  }

  // uns["scpipe"].
  Mapping provenance() {
    auto seconds = mapped(times_, &StageTime::seconds);
    ranks.broadcast(seconds);
    Mapping times;
    for (size_t i = 0; i < times_.size(); ++i)
      times.set(times_[i].label, Element::scalar(seconds[i]));
    Mapping record;
    record.set("version", Element::text(SCPIPE_VERSION))
        .set("format", Element::scalar(int64_t{1}))
        .set("config", Element::text(resolved_config()))
        .set("backend", Element::text(backend_->name()))
        .set("seconds", {std::move(times)});
    return record;
  }

  void write(const report::History& history) {
    const Stopwatch stopwatch;
    log::set_activity("write");
    Mapping record = provenance();
    Record lineage = lineage_of(*plan, *analysis_, *input, record);
    lineage.history = history.text();
    output->finish(*analysis_, *passed, std::move(record), std::move(lineage));
    times_.push_back({"write", stopwatch.seconds()});
    log_stage("write", analysis_->count_cells(analysis_->view), analysis_->view.columns(),
              stopwatch.seconds());
  }

  Stopwatch since_start_;
  double sifting_seconds_ = 0;
  int threads_ = 1;
  bool keeps_output_ = false;
  std::vector<tree::NodePtr> kept_;
  std::optional<scpipe::output::Staging> staging_;
  std::optional<BackendChoice> choice_;
  std::unique_ptr<Backend> backend_;
  std::optional<BlockStore> store_;
  std::optional<Analysis> analysis_;
  std::optional<Report> report_;
  std::vector<StageTime> times_;
};

Session::Session(Context& context, Communicator& ranks)
    : context_(context), run_(std::make_unique<Run>(ranks)) {}

Session::~Session() {
  const Context::Scope scope(context_);
  run_.reset();
}

std::vector<tree::NodePtr> Session::run(const Request& request) {
  const Context::Scope scope(context_);
  try {
    return run_->go(request);
  } catch (...) {
    context_.stop(std::current_exception());  // for the threads in the background
    context_.throw_if_stopped();
    throw;
  }
}

}  // namespace scpipe
