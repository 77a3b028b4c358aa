#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "core/log.hpp"

// Where the log goes, beside plain lines on stderr.
namespace scpipe::log {

// A run's log. The functions here and in log.hpp work on that of the current Context.
struct Log;
std::shared_ptr<Log> make();

// Leaves all but warnings and errors off stderr. The log file still gets them.
void be_quiet();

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
