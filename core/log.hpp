#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/text.hpp"

// The log goes to stderr. Ranks other than 0 print only errors, so what one of them finds must be
// sent there first.
namespace scpipe::log {

enum class Level { debug, info, warning, error };

void set_level(Level level);
// Other ranks print only errors.
void set_rank(int rank);
void write(Level level, const std::string& message);
// Every warning so far.
std::vector<std::string> warnings();

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

// A run's log. The functions here work on that of the current Context.
struct Log;
std::shared_ptr<Log> make();

// Leaves all but warnings and errors off stderr. The log file still gets them.
void be_quiet();

// Drops all but errors and details while it lives, for work that is being repeated.
struct Muted {
  Muted();
  Muted(const Muted&) = delete;
  Muted& operator=(const Muted&) = delete;
  ~Muted();
};

// Takes the place of stderr, for a program that has a log of its own. Any thread may call these.
struct Listener {
  std::function<void(Level, const std::string&)> line;
  std::function<void(const std::string&)> status;  // an empty text ends it
};
void send_to(Listener listener);

// Appends the log to this file too. One that holds anything but a log is a UserError, so no input
// can be harmed.
void copy_to_file(const std::filesystem::path& path);
// A UserError if `output` is that file.
void keep_file_apart_from(const std::filesystem::path& output);

// What this rank is doing, such as a stage's name, for from_any_rank().
void set_activity(std::string activity);
// A line of information that other ranks than the first print too.
void from_any_rank(const std::string& message);

// A warning that the report shows before all others.
void alert(const std::string& message);

// The columns for a status line; 0 unless stderr is a terminal that shows this rank's progress.
size_t status_width();
// Keeps this text below the log's lines. An empty one takes it away.
void show_status(std::string text);

}  // namespace scpipe::log
