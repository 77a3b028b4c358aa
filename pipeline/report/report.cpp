#include "pipeline/report/report.hpp"

#include <cerrno>
#include <fstream>

#include "core/file.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "io/files/staging.hpp"
#include "pipeline/report/gather.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;

void write_file(const fs::path& path, const std::string& shown, const std::string& text) {
  if (!std::ofstream(path)) fail_to_write(shown, errno);
  File file = File::open_to_write(path, shown);
  file.write(0, std::as_bytes(std::span(text)));
  file.close();
}

}  // namespace

struct Report::State {
  State(Config of_run, Communicator& all) : config(std::move(of_run)), ranks(all) {}

  Config config;
  Communicator& ranks;
  std::vector<fs::path> paths;
  report::Summary summary;
  double seconds = 0;
};

Report::Report(const Config& config, Communicator& ranks) {
  std::vector<fs::path> paths{config.output.report, config.output.summary};
  std::erase(paths, fs::path());
  if (paths.empty()) return;
  state_ = std::make_unique<State>(config, ranks);
  state_->paths = std::move(paths);
}

Report::~Report() = default;

Memory Report::memory(int64_t cells) {
  // The page is bounded, and is held as numbers, as JSON and as text. A cell has its place in three
  // groupings and a clustering, and a metric's value.
  constexpr int64_t kPageBytes = 48'000'000;
  return {.host = kPageBytes + cells * int64_t{4 * sizeof(int32_t) + sizeof(double)}};
}

void Report::gather(const Input& input, const ReportHints& hints, Analysis& analysis) {
  if (!state_) return;
  const Stopwatch stopwatch;
  state_->summary = report::gather_summary(state_->config, input, hints, analysis);
  state_->seconds = stopwatch.seconds();
  log::debug("gathering the report took {:.3f} s", state_->seconds);
}

void Report::write(output::Staging& staging, const std::string& resolved_config,
                   const std::vector<StageTime>& times, double seconds) {
  if (!state_) return;
  auto& [config, ranks, paths, summary, gathering] = *state_;
  if (ranks.is_root()) {
    summary.config = resolved_config;
    summary.warnings = log::warnings();
    summary.seconds = seconds;
    summary.times = times;
    summary.times.push_back({"report", gathering});
    summary.filters = report::filters_of(config.stages, summary);
    for (const fs::path& path : paths) {
      const output::StagedFiles file = staging.files_from(path);
      write_file(file.staged(0), file.shown(0),
                 path == config.output.report ? report::page_text(summary)
                                              : report::summary_text(summary));
      file.note_written(0);
    }
  }
  state_.reset();
}

}  // namespace scpipe
