#pragma once

#include <CLI/CLI.hpp>

#include "core/communicator.hpp"
#include "core/error.hpp"

// Each function adds a subcommand, whose callback is called on every rank.
namespace scpipe {

void add_inspect(CLI::App& app, Communicator& ranks);
void add_init(CLI::App& app, Communicator& ranks);
void add_check(CLI::App& app, Communicator& ranks);
void add_run(CLI::App& app, Communicator& ranks);
void add_stages(CLI::App& app, Communicator& ranks);
void add_doctor(CLI::App& app, Communicator& ranks);
void add_simulate(CLI::App& app, Communicator& ranks);

// Ends the command's help with these lines. CLI11's newer versions would otherwise reflow them.
void add_examples(CLI::App& command, const std::vector<std::string>& lines);

}  // namespace scpipe
