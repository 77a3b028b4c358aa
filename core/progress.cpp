#include "core/progress.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "core/context.hpp"
#include "core/log_output.hpp"
#include "core/mpi_communicator.hpp"
#include "core/progress_text.hpp"
#include "core/stopwatch.hpp"

namespace scpipe {
namespace {

constexpr double kSecondsBetweenBars = 0.1;

// A job of hours shouldn't fill its log.
double seconds_between_lines(double seconds_so_far) {
  if (const char* chosen = std::getenv("SCPIPE_PROGRESS_SECONDS")) {
    char* end = nullptr;
    if (const double seconds = std::strtod(chosen, &end); end != chosen) return seconds;
  }
  return std::clamp(seconds_so_far / 5, 10.0, 120.0);
}

}  // namespace

struct Progress::State {
  void show() {
    work.seconds = since_start.seconds();
    if (has_bar) {
      const size_t width = log::status_width();
      log::show_status(width > 0 ? work.bar(width) : "");
      next_showing = work.seconds + kSecondsBetweenBars;
    } else {
      log::info("{}", work.line(launched_with_peers()));
      next_showing = work.seconds + seconds_between_lines(work.seconds);
    }
  }

  ProgressText work;
  bool has_bar = log::status_width() > 0;
  double next_showing = seconds_between_lines(0);
  Stopwatch since_start;
  std::mutex mutex;
};

Progress::Progress(std::string what, int64_t total, std::string unit)
    : state_(new State{{std::move(what), std::move(unit), total}}) {
  if (state_->has_bar) state_->show();
}

Progress::~Progress() {
  if (state_->has_bar) log::show_status({});
}

void Progress::advance(int64_t amount) {
  Context::current().throw_if_stopped();
  const std::lock_guard lock(state_->mutex);
  state_->work.done += amount;
  if (state_->work.done > 0 && state_->since_start.seconds() >= state_->next_showing) {
    state_->show();
  }
}

}  // namespace scpipe
