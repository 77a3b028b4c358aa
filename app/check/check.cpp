#include "app/check/check.hpp"

#include <fmt/ranges.h>

#include <ostream>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/files/targets.hpp"
#include "kernels/backend/backend_choice.hpp"
#include "kernels/backend/gpu_overhead.hpp"
#include "pipeline/engine/executor.hpp"
#include "pipeline/engine/memory_budget.hpp"
#include "pipeline/machine/resources.hpp"
#include "pipeline/planned_run.hpp"

namespace scpipe {
namespace {

std::string size_text(int64_t bytes) {
  return as_size(static_cast<double>(bytes));
}

class Check : PlannedRun {
 public:
  Check(Communicator& alone, int launched) : PlannedRun(alone), launched_(launched) {}

  // Each part goes on past the mistakes of those before it, as far as they allow.
  void find_mistakes(const std::filesystem::path& file, const Overrides& overrides) {
    read_config(file, overrides);
    const bool has_input = !config.input.paths.empty() || config.input.samples;
    if (has_input &&
        attempt(config.input.node, [&] { open_input(claim_cores(config.resources, ranks)); })) {
      make_plan(launched_);
      attempt(config.output.node,
              [&] { scpipe::output::vet_targets(output_files(), input_files); });
      weigh_memory();
    }
    mistakes.throw_if_any();
  }

  std::string summary() {
    std::string text = fmt::format("{} has no mistake.\n\n", config.file.string());
    text +=
        fmt::format("Input   {} cells x {} genes in {}", with_commas(input->total_cells()),
                    with_commas(input->gene_count()), plural(std::ssize(input->shards()), "shard"));
    text += input->has_matrix()
                ? fmt::format(", about {} values\n", with_commas(input->total_entries()))
                : ", no matrix\n";
    const std::string files = output_text();  // before the plan gives up its forecast
    return text + passes_text() + memory_text() + files;
  }

 private:
  template <typename Part>
  bool attempt(const ConfigNode& section, const Part& part) {
    try {
      part();
      return true;
    } catch (const UserError& error) {
      const bool has_place = std::string_view(error.what()).starts_with(config.file.string() + ":");
      mistakes.add(has_place ? "" : section.place, error.what());
      return false;
    }
  }

  // The run may be on another machine, so only a limit that is given as a size can be a mistake.
  void weigh_memory() {
    const ResourceConfig& resources = config.resources;
    on_gpu_ = resources.backend == "cuda" ||
              (resources.backend == "auto" && built_with_cuda() && has_gpu());
    needs_ = memory_needs(*input, *plan, on_gpu_, scratch_in_memory());
    // A rank has started MPI and CUDA by this point, and a check has not.
    constexpr int64_t kMpiBytes = 24'000'000;
    constexpr int64_t kCudaHostBytes = 300'000'000;
    if (launched_ > 1) needs_.held.host += kMpiBytes;
    if (on_gpu_) {
      needs_.held.host += kCudaHostBytes;
      needs_.held.device +=
          gpu_overhead::kContextBytes + gpu_overhead::library_bytes(launched_ > 1);
    }
    const Memory least = needs_.least();
    const Memory enough = needs_.enough();
    const auto refuse_if_below = [&](const MemoryLimit& limit, int64_t Memory::*part,
                                     const char* key) {
      if (!limit.bytes || *limit.bytes >= least.*part) return;
      mistakes.add(resources.node.place_of(key),
                   too_little_memory(key, least.*part, enough.*part, *limit.bytes));
    };
    refuse_if_below(resources.host_memory, &Memory::host, "host_memory");
    refuse_if_below(resources.gpu_memory, &Memory::device, "gpu_memory");
    const int64_t host = host_memory_limit(resources, ranks);
    if (!resources.host_memory.bytes && host < least.host) {
      log::warn("on this machine, {}",
                too_little_memory("host_memory", least.host, enough.host, host));
    }
    constexpr int64_t kLargeGpu = 80'000'000'000;
    const int64_t device = resources.gpu_memory.bytes.value_or(kLargeGpu);
    warn_of_lone_work(*plan, {host - needs_.held.host, device - needs_.held.device}, on_gpu_);
  }

  std::string passes_text() {
    std::vector<PlannedPass> passes = plan->take_passes();
    passes.erase(passes.begin());  // what Plan::before_the_run() starts
    const bool writes_matrix = output && output->writes_matrix();
    std::string text = fmt::format("Plan    {}{}\n", describe(passes, plan->labels()),
                                   writes_matrix ? "; one more writes it" : "");
    int number = 0;
    size_t last_stage = SIZE_MAX;
    for (const PlannedPass& pass : passes) {
      const bool reads = reads_matrix(pass);
      std::vector<std::string> labels;
      for (const PlannedStep& step : pass) {
        const std::string& label = plan->labels()[step.stage];
        const bool is_news = reads || (step.stage != last_stage && step.stage < stages.size());
        if (!is_news) continue;
        if (!contains(labels, label)) labels.push_back(label);
        last_stage = step.stage;
      }
      if (labels.empty()) continue;
      text += fmt::format("          {:<8} {}\n", reads ? fmt::format("pass {}", ++number) : "then",
                          fmt::join(labels, ", "));
    }
    return text;
  }

  std::string memory_text() const {
    const Memory least = needs_.least();
    std::string text =
        fmt::format("Memory  for each of {}, on {}\n          at least {} on the host",
                    plural(launched_, "rank"), on_gpu_ ? "GPUs" : "CPUs", size_text(least.host));
    if (on_gpu_) text += fmt::format(" and {} on the GPU", size_text(least.device));
    constexpr int64_t kPackedBytes = 4;
    text += fmt::format(
        "\n          {} more keeps the counts at hand, so that they are read only once\n",
        size_text(kPackedBytes * input->total_entries() / launched_));
    for (const Plan::LoneWork& work : plan->lone_work()) {
      text += fmt::format("          {} works on one rank, in up to {}\n", work.stage,
                          size_text(work.memory.host + work.memory.device));
    }
    return text;
  }

  std::string output_text() const {
    std::string text;
    const auto line = [&](const std::string& words) {
      text += fmt::format("{:<8}{}\n", text.empty() ? "Output" : "", words);
    };
    if (output) {
      line(fmt::format("{}: about {}{}, if the filters keep every cell", output->describe(),
                       size_text(output->likely_bytes(*plan) + passed->likely_bytes()),
                       config.output.gzip ? " before gzip" : ""));
    }
    const std::vector<std::filesystem::path> files = output_files();
    for (size_t i = output ? output->paths().size() : 0; i < files.size(); ++i) line(files[i]);
    if (text.empty()) line("none");
    return text;
  }

  int launched_;
  bool on_gpu_ = false;
  MemoryNeeds needs_;
};

}  // namespace

void check_config(const std::filesystem::path& file, const Overrides& overrides, int ranks,
                  std::ostream& out) {
  // Never destroyed, so as not to wait for the cell names that are read in the background.
  static Communicator alone;
  static Check* volatile check = nullptr;
  check = new Check(alone, ranks);
  check->find_mistakes(file, overrides);
  out << check->summary();
}

}  // namespace scpipe
