#include "core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <optional>

#include "core/context.hpp"
#include "core/error.hpp"
#include "core/launcher.hpp"
#include "core/terminal.hpp"
#include "core/text.hpp"

namespace scpipe::log {
namespace {

namespace fs = std::filesystem;

constexpr size_t kListenersWidth = 100;
constexpr const char* kPattern = "%H:%M:%S.%e %^%-7l%$ %v";

}  // namespace

struct Log {
  Log() { screen.set_pattern(kPattern); }

  bool shows(Level severity) const {
    return severity >= level && (speaks || severity == Level::error) &&
           (!quiet || severity >= Level::warning);
  }
  void erase_status() const {
    if (!status.empty()) std::fputs("\r\x1b[K", stderr);
  }

  std::mutex mutex;  // over all of it
  spdlog::logger screen{"screen", std::make_shared<spdlog::sinks::stderr_color_sink_st>()};
  std::shared_ptr<std::FILE> stream;
  std::optional<spdlog::logger> file;
  fs::path file_path;
  bool file_is_new = false;
  Level level = Level::info;
  bool speaks = true;
  bool quiet = false;
  bool muted = false;
  Listener listener;
  std::string status;
  std::string activity;
  std::vector<std::string> warnings;
  ptrdiff_t alerts = 0;  // the first of those
};

std::shared_ptr<Log> make() {
  return std::make_shared<Log>();
}

namespace {

Log& the_log() {
  return *Context::current().log;
}

void emit(spdlog::logger& logger, Level level, const std::string& line) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  logger.set_level(spdlog::level::debug);
  logger.log(kLevels.at(static_cast<size_t>(level)), spdlog::string_view_t(line));
}

bool starts_like_a_log(const fs::path& path) {
  std::string time, level;
  std::ifstream text(path);
  text.width(16);
  text >> time;
  text.width(16);
  text >> level;
  std::replace_if(time.begin(), time.end(), is_digit, '0');
  return time == "00:00:00.000" &&
         (level == "debug" || level == "info" || level == "warning" || level == "error");
}

}  // namespace

void set_level(Level level) {
  const std::lock_guard lock(the_log().mutex);
  the_log().level = level;
}

void set_rank(int rank) {
  const std::lock_guard lock(the_log().mutex);
  the_log().speaks = rank == 0;
}

void be_quiet() {
  const std::lock_guard lock(the_log().mutex);
  the_log().quiet = true;
}

Muted::Muted() {
  const std::lock_guard lock(the_log().mutex);
  the_log().muted = true;
}

Muted::~Muted() {
  const std::lock_guard lock(the_log().mutex);
  the_log().muted = false;
}

void send_to(Listener listener) {
  const std::lock_guard lock(the_log().mutex);
  the_log().listener = std::move(listener);
}

void copy_to_file(const fs::path& path) {
  std::error_code ignored;
  const bool is_new = !fs::exists(path, ignored);
  if (fs::is_regular_file(path, ignored) && fs::file_size(path, ignored) > 0 &&
      !starts_like_a_log(path)) {
    throw UserError("--log-file: {} holds something other than an scpipe log; choose another name",
                    path.string());
  }
  fs::create_directories(path.parent_path(), ignored);
  std::FILE* stream = std::fopen(path.c_str(), "ae");
  if (stream == nullptr) {
    throw UserError("--log-file: can't write {}: {}; choose another path", path.string(),
                    errno_text(errno));
  }
  using Sink = spdlog::sinks::stdout_sink_base<spdlog::details::console_nullmutex>;
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.stream.reset(stream, std::fclose);
  log.file.emplace("file", std::make_shared<Sink>(stream));
  log.file->set_pattern(kPattern);
  log.file_path = path;
  log.file_is_new = is_new;
}

void keep_file_apart_from(const fs::path& output) {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  std::error_code ignored;
  if (!log.file || !fs::equivalent(log.file_path, output, ignored)) return;
  log.file.reset();
  if (log.file_is_new) fs::remove(output, ignored);
  throw UserError("--log-file: {} is also an output of the run; choose another name",
                  log.file_path.string());
}

void set_activity(std::string activity) {
  const std::lock_guard lock(the_log().mutex);
  the_log().activity = std::move(activity);
}

void from_any_rank(const std::string& message) {
  Log& log = the_log();
  std::unique_lock lock(log.mutex);
  const std::string line = log.activity.empty() ? message : log.activity + ": " + message;
  if (log.speaks) {
    lock.unlock();
    write(Level::info, line);
  } else if (log.level <= Level::info && !log.quiet) {
    emit(log.screen, Level::info, printable(line, ""));
  }
}

void alert(const std::string& message) {
  write(Level::warning, message);
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  const auto own = std::find(log.warnings.rbegin(), log.warnings.rend(), message).base();
  if (log.muted) return;
  std::rotate(log.warnings.begin() + log.alerts++, own - 1, own);
}

size_t status_width() {
  {
    const std::lock_guard lock(the_log().mutex);
    if (the_log().listener.status) return kListenersWidth;
    if (!the_log().shows(Level::info)) return 0;
  }
  const char* kind = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (kind != nullptr && std::string_view(kind) == "dumb") ||
      find_launcher()) {
    return 0;
  }
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  if (foreground > 0 && foreground != getpgrp()) return 0;
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return (size.ws_col > 0 ? size.ws_col : 80) - 1;  // some terminals wrap at the last column
}

void show_status(std::string text) {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  if (text == log.status) return;
  if (log.listener.status) {
    log.listener.status(text);
  } else {
    std::fputs(("\r" + text + "\x1b[K").c_str(), stderr);
  }
  log.status = std::move(text);
}

void write(Level level, const std::string& message) {
  const std::string line = printable(message, "\n\t");
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  if (log.muted && (level == Level::info || level == Level::warning)) return;
  if (level == Level::warning) log.warnings.push_back(message);
  if (log.file && level >= log.level) emit(*log.file, level, line);
  if (!log.shows(level)) return;
  if (log.listener.line) return log.listener.line(level, line);
  log.erase_status();
  emit(log.screen, level, line);
  if (level == Level::error) {  // the run's last words, which nothing may follow
    log.status.clear();
    log.quiet = true;
  }
  std::fputs(log.status.c_str(), stderr);
}

std::vector<std::string> warnings() {
  const std::lock_guard lock(the_log().mutex);
  return the_log().warnings;
}

}  // namespace scpipe::log
