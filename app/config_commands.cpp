#include <map>
#include <sstream>

#include "app/check/check.hpp"
#include "app/commands.hpp"
#include "core/log.hpp"
#include "core/terminal.hpp"
#include "pipeline/session.hpp"

namespace scpipe {
namespace {

struct ConfigArguments {
  std::string config;
  Overrides overrides;
};

void add_config_arguments(CLI::App& command, ConfigArguments& arguments) {
  Overrides& overrides = arguments.overrides;
  command.add_option("config", arguments.config, "The YAML config")->required();
  command
      .add_option("--set", overrides.settings,
                  "Change a stage's option or a key of the config; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command
      .add_option("--input", overrides.input,
                  "Files, mtx folders or globs, in place of the config's")
      ->type_name("PATH");
  command
      .add_option_function<std::string>(
          "-o,--output", [&overrides](const std::string& path) { overrides.output = path; },
          "The output's path, in place of the config's")
      ->type_name("PATH");
  command
      .add_option_function<std::string>(
          "--backend", [&overrides](const std::string& name) { overrides.backend = name; },
          "Where to compute, in place of the config's")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}));
}

}  // namespace

void add_check(CLI::App& app, Communicator& ranks) {
  constexpr int kMostRanks = 1'000'000;
  struct Arguments : ConfigArguments {
    int ranks = 1;
  };
  const auto arguments = std::make_shared<Arguments>();
  arguments->ranks = ranks.size();
  CLI::App& command =
      *app.add_subcommand("check", "List a config's mistakes, or show its plan; runs no stage");
  add_config_arguments(command, *arguments);
  command.add_option("--ranks", arguments->ranks, "The ranks to plan for")
      ->check(CLI::Range(1, kMostRanks));
  add_examples(command, {"scpipe check config.yaml",
                         "scpipe check config.yaml --ranks 8 --set output.x=none"});
  command.callback([arguments, &ranks] {
    if (!ranks.is_root()) return;
    std::ostringstream plan;
    check_config(arguments->config, arguments->overrides, arguments->ranks, plan);
    print(printable(plan.str(), "\n"));
  });
}

void add_run(CLI::App& app, Communicator& ranks) {
  struct Arguments : ConfigArguments {
    std::string log_level = "info";
    std::string log_file;
    bool quiet = false;
  };
  static const std::map<std::string, log::Level> levels{{"debug", log::Level::debug},
                                                        {"info", log::Level::info},
                                                        {"warn", log::Level::warning},
                                                        {"warning", log::Level::warning},
                                                        {"error", log::Level::error}};
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *app.add_subcommand("run", "Run a config's stages, from its input to its output");
  add_config_arguments(command, *arguments);
  command.add_flag("-q,--quiet", arguments->quiet, "Show only warnings and errors");
  command.add_option("--log-file", arguments->log_file, "Also append the log to this file")
      ->type_name("PATH");
  command.add_option("--log-level", arguments->log_level, "The least severe messages to log")
      ->check(CLI::IsMember(levels))
      ->capture_default_str();
  add_examples(command, {"scpipe run config.yaml",
                         "scpipe run config.yaml --set pca.n_comps=30 --set output.x=none",
                         "scpipe run config.yaml --quiet --log-file run.log",
                         "mpirun -n 8 scpipe run config.yaml --output atlas.h5ad"});
  command.callback([arguments, &command, &ranks] {
    log::set_level(levels.at(arguments->log_level));
    if (arguments->quiet) log::be_quiet();
    if (command.count("--log-file") > 0 && ranks.is_root()) log::copy_to_file(arguments->log_file);
    // Never destroyed: the system frees it far more quickly, and a failure waits for no thread.
    static Session* volatile session = nullptr;
    session = new Session(Context::current(), ranks);
    session->run({arguments->config, arguments->overrides});
  });
}

}  // namespace scpipe
