#include "pipeline/report/report.hpp"

#include <cerrno>
#include <fstream>

#include "core/file.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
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

Report::Report(const Config& config)
    : config_(config), paths_{config.output.report, config.output.summary} {
  std::erase(paths_, fs::path());
}

Memory Report::memory(int64_t cells) {
  // The page is bounded, and is held as numbers, as JSON and as text. A cell has its place in three
  // groupings and a clustering, and a metric's value.
  constexpr int64_t kPageBytes = 48'000'000;
  return {.host = kPageBytes + cells * int64_t{4 * sizeof(int32_t) + sizeof(double)}};
}

void Report::gather(const Input& input, const ReportHints& hints, Analysis& analysis) {
  if (paths_.empty()) return;
  const Stopwatch stopwatch;
  summary_ = report::gather_summary(config_, input, hints, analysis);
  seconds_ = stopwatch.seconds();
  log::debug("gathering the report took {:.3f} s", seconds_);
}

void Report::write(output::Staging& staging, const std::string& resolved_config,
                   const std::vector<StageTime>& times, double seconds) {
  if (paths_.empty()) return;
  summary_.config = resolved_config;
  summary_.warnings = log::warnings();
  summary_.seconds = seconds;
  summary_.times = times;
  summary_.times.push_back({"report", seconds_});
  summary_.filters = report::filters_of(config_.stages, summary_);
  for (const fs::path& path : paths_) {
    const output::StagedFiles file = staging.files_from(path);
    write_file(file.staged(0), file.shown(0),
               path == config_.output.report ? report::page_text(summary_)
                                             : report::summary_text(summary_));
    file.note_written(0);
  }
}

}  // namespace scpipe
