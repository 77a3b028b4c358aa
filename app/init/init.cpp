#include "app/init/init.hpp"

#include <cerrno>
#include <cstdio>

#include "app/init/config_text.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "core/terminal.hpp"
#include "core/text.hpp"
#include "pipeline/config/yaml.hpp"
#include "pipeline/input/repeated_files.hpp"

namespace scpipe::init {
namespace {

namespace fs = std::filesystem;
using inspect::FileFacts;

bool is_a_config(const fs::path& path) {
  try {
    Mistakes ignored;
    const ConfigNode root = read_yaml(path, ignored);
    return root.kind == ConfigNode::Kind::null || root.find("input") != nullptr ||
           root.find("stages") != nullptr;
  } catch (const UserError&) {
    return false;
  }
}

void check_destination(const fs::path& config, bool may_replace) {
  std::error_code ignored;
  if (fs::is_directory(config, ignored)) {
    throw UserError("{} is a folder; name a file, such as {}", config.string(),
                    (config / "config.yaml").string());
  }
  if (!fs::exists(config, ignored)) return;
  if (!may_replace)
    throw UserError("{} exists; choose another name, or add --force to replace it",
                    config.string());
  const bool is_named_so = config.extension() == ".yaml" || config.extension() == ".yml";
  if (!is_named_so && fs::is_regular_file(config, ignored) && !is_a_config(config)) {
    throw UserError("{} is no config, and --force replaces only those; choose another name",
                    config.string());
  }
}

void save(const std::string& text, const fs::path& config, bool may_replace) {
  std::error_code ignored;
  fs::create_directories(config.parent_path(), ignored);
  std::FILE* file = std::fopen(config.c_str(), may_replace ? "we" : "wxe");
  if (file == nullptr) {
    throw UserError("can't write {}: {}; choose another path", config.string(), errno_text(errno));
  }
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) != 0 || !is_written) fail_to_write(config.string(), errno);
}

// Earlier results lie beside the data that they came from, and a shell's pattern names both.
// Returns a remark on each file that is dropped.
std::vector<std::string> drop_repeats(const std::vector<inspect::FoundFile>& found,
                                      const inspect::Request& request,
                                      std::vector<FileFacts>& files) {
  const auto is_stray_result = [&](size_t i) {
    return !found[i].was_named && files[i].record.exists;
  };
  bool has_data = false;
  for (size_t i = 0; i < files.size(); ++i) has_data |= !is_stray_result(i);
  std::vector<std::string> reasons(files.size());
  std::vector<ListedFile> listed;
  std::vector<size_t> places;
  for (size_t i = 0; i < files.size(); ++i) {
    const FileFacts& file = files[i];
    if (has_data && is_stray_result(i)) {
      reasons[i] = "it is a result of scpipe's";
    } else if (file.fault.empty()) {
      listed.push_back({file.path, file.bytes, file.cells.value_or(0), file.is_pseudobulk,
                        &file.record, file.digest});
      places.push_back(i);
    }
  }
  for (const Repeat& repeat : find_repeats(listed, request.read)) {
    if (!repeat.is_derived)
      throw UserError("{}: {}; leave one out", listed[repeat.file].path.string(), repeat.reason);
    reasons[places[repeat.file]] = repeat.reason;
  }
  std::vector<FileFacts> kept;
  std::vector<std::string> remarks;
  for (size_t i = 0; i < files.size(); ++i) {
    if (reasons[i].empty()) {
      kept.push_back(std::move(files[i]));
    } else {
      remarks.push_back(
          fmt::format("{} is left out, since {}", files[i].path.filename().string(), reasons[i]));
      log::info("{}", remarks.back());
    }
  }
  files = std::move(kept);
  return remarks;
}

// A sheet has one value for a whole file.
void refuse_clash(const Sheet& sheet, const std::vector<FileFacts>& files) {
  for (const FileFacts& file : files) {
    for (const inspect::ColumnFacts& column : file.obs) {
      if (column.distinct < 2 || !contains(sheet.columns, column.name)) continue;
      throw UserError(
          "the column '{}' of the sample sheet {} would replace that of {}, which has {} there; "
          "rename it in the sheet",
          column.name, sheet.table.string(), file.path.string(), plural(column.distinct, "value"));
    }
  }
}

}  // namespace

void run(inspect::Request request, const fs::path& config, bool may_replace) {
  if (!config.empty()) check_destination(config, may_replace);
  const bool has_one_path = request.paths.size() == 1;
  const std::optional<fs::path> named_sheet = take_sheet(request);
  const std::vector<inspect::FoundFile> found =
      inspect::find_files(request.paths, request.read, /*refuses_copies=*/true);
  std::vector<FileFacts> files = inspect::look_at(found, request, {.needs_genes = true});
  const std::vector<std::string> left_out = drop_repeats(found, request, files);

  log::set_level(
      log::Level::error);  // joins are tried out, and the run will speak of the chosen one
  const std::optional<Sheet> sheet =
      find_sheet(named_sheet, mapped(files, &FileFacts::path), request.read);
  if (sheet) refuse_clash(*sheet, files);
  const std::string text = compose(files, request.read, left_out, sheet, config);
  log::set_level(log::Level::info);
  if (sheet && !sheet->lacking.empty() && named_sheet) {
    const std::string fault = fmt::format("{} lists {}, but no such file was found",
                                          sheet->table.string(), some_of(sheet->lacking, 5, "'"));
    if (has_one_path) throw UserError("{}; correct or remove those rows", fault);
    log::warn("{}", fault);
  }
  if (config.empty()) return print(text);
  save(text, config, may_replace);
  log::info("wrote {}; read it, and start it with `scpipe run`", config.string());
}

}  // namespace scpipe::init
