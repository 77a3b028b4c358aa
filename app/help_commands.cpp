#include "app/commands.hpp"
#include "app/doctor/doctor.hpp"
#include "app/reference/reference.hpp"
#include "core/terminal.hpp"

namespace scpipe {

void add_stages(CLI::App& app, Communicator& ranks) {
  struct Arguments {
    std::string name;
    bool schema = false, markdown = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand("stages", "List the stages, with their options");
  CLI::Option* name = command.add_option("name", arguments->name,
                                         "A stage to explain, or input, output or resources");
  CLI::Option* schema =
      command
          .add_flag("--schema", arguments->schema, "Print a JSON Schema of configs, for editors")
          ->excludes(name);
  command.add_flag("--markdown", arguments->markdown, "Print the reference page")
      ->excludes(name)
      ->excludes(schema);
  add_examples(command, {"scpipe stages", "scpipe stages pca", "scpipe stages --schema"});
  command.callback([arguments, &ranks] {
    if (!ranks.is_root()) return;
    if (arguments->schema) return print(config_schema());
    if (arguments->markdown) return print(reference_page());
    print(arguments->name.empty() ? stage_overview() : stage_help(arguments->name));
  });
}

void add_doctor(CLI::App& app, Communicator& ranks) {
  CLI::App& command =
      *app.add_subcommand("doctor", "Test the cores, GPUs and links that a launch would have");
  add_examples(command, {"scpipe doctor", "mpirun -n 2 scpipe doctor"});
  command.callback([&ranks] { run_doctor(ranks); });
}

}  // namespace scpipe
