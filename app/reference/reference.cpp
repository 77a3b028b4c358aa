#include "app/reference/reference.hpp"

#include "app/reference/option_text.hpp"
#include "core/error.hpp"
#include "core/terminal.hpp"
#include "pipeline/config/keys.hpp"
#include "pipeline/config/options.hpp"
#include "pipeline/stages/registry.hpp"

namespace scpipe {
namespace {

std::string without_backticks(std::string text) {
  std::erase(text, '`');
  return text;
}

std::string title(const StageKind& kind) {
  return kind.alias.empty() ? kind.name : fmt::format("{} (or {})", kind.name, kind.alias);
}

std::string options_help(const Options& options) {
  std::string text;
  for (const OptionText& option : describe_options(options)) {
    std::string facts = option.type;
    if (!option.by_default.empty()) {
      facts += (option.by_default == "required" ? "; " : "; default: ") + option.by_default;
    }
    text += wrapped(without_backticks(fmt::format("{}  ({})", option.name, facts)), "  ");
    text += wrapped(option.help, "      ");
  }
  return text;
}

std::string table_cell(const std::string& text) {
  std::string cell;
  bool in_code = false;
  for (const char letter : text) {
    in_code = in_code != (letter == '`');
    const bool is_markup = std::string_view("*<$\\").find(letter) != std::string_view::npos;
    if (letter == '|' || (is_markup && !in_code)) cell += '\\';
    cell += letter;
  }
  return cell;
}

std::string options_table(const Options& options, const char* heading) {
  std::string text = fmt::format("| {} | Type | Default | Meaning |\n|---|---|---|---|\n", heading);
  for (const OptionText& option : describe_options(options)) {
    text += fmt::format("| `{}` | {} | {} | {} |\n", option.name, table_cell(option.type),
                        table_cell(option.by_default), table_cell(option.help));
  }
  return text;
}

}  // namespace

std::string stage_overview() {
  std::string text;
  for (const StageKind& kind : stage_kinds()) {
    const DeclaredStage declared(kind);
    std::string options;
    for (const OptionText& option : describe_options(declared.options)) {
      if (!options.empty()) options += ", ";
      options += option.name;
      if (option.by_default == "required") options += "*";
      if (option.by_default.starts_with('`')) options += "=" + without_backticks(option.by_default);
    }
    text += fmt::format("{}: {}\n{}", title(kind), kind.summary, wrapped(options, "    "));
  }
  return text +
         "\n* is required. `scpipe stages NAME` explains a stage, or input, output or resources.\n";
}

std::string stage_help(const std::string& name) {
  if (const StageKind* kind = find_stage_kind(name)) {
    return fmt::format("{}: {}\n\n{}", title(*kind), kind->summary,
                       options_help(DeclaredStage(*kind).options));
  }
  std::vector<std::string> known;
  for (const StageKind& kind : stage_kinds()) known.push_back(kind.name);
  const ConfigKeys keys;
  for (const Option& option : keys.top.all()) {
    const Options* section = section_keys(option);
    if (section == nullptr) continue;
    if (option.name == name) {
      return fmt::format("{}: {}\n\n{}", name, option.help, options_help(*section));
    }
    known.push_back(option.name);
  }
  throw UserError("unknown stage '{}'; {}", name, suggest(name, known));
}

std::string reference_page() {
  std::string page =
      "# Reference\n\n"
      "<!-- Made by `scpipe stages --markdown > docs/reference.md`. Edit the declarations. -->\n\n"
      "Every key of a [config](config.md), and every option of a stage. A key without a default is "
      "unset\nunless it is given. Each stage also takes `id`, which names it in the log and for "
      "`--set`.\n\nWhat the stages compute and write is in [stages.md](stages.md) and the pages "
      "that it lists.\n\n## The config\n\n";
  const ConfigKeys keys;
  page += options_table(keys.top, "Key");
  for (const StageKind& kind : stage_kinds()) {
    const std::string alias = kind.alias.empty() ? "" : fmt::format(" Also `{}`.", kind.alias);
    page += fmt::format("\n## {}\n\n{}.{}\n\n{}", kind.name, kind.summary, alias,
                        options_table(DeclaredStage(kind).options, "Option"));
  }
  return page;
}

}  // namespace scpipe
