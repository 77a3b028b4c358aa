#include "app/init/sample_sheet.hpp"

#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/makers/folders.hpp"
#include "io/table_file.hpp"
#include "pipeline/input/glob.hpp"
#include "pipeline/input/shard_list.hpp"

namespace scpipe::init {
namespace {

using Path = std::filesystem::path;

// All as text. Nothing if it is no small table.
std::optional<Table> read_sheet(const Path& path) {
  constexpr uintmax_t kLargestSheet = 5'000'000;
  std::error_code error;
  if (!contains(std::array{".csv", ".tsv", ".txt"}, lower_case(path.extension().native())) ||
      std::filesystem::file_size(path, error) > kLargestSheet)
    return std::nullopt;
  try {
    const log::Muted muted;
    return read_table(path, read_table(path).names());
  } catch (const UserError&) {
    return std::nullopt;
  }
}

Path plain(const Path& path) {
  return (std::filesystem::absolute(path) / "").lexically_normal().parent_path();
}

// Where a column's values may stand for paths, as patterns. Values that are paths come first.
std::vector<Path> likely_patterns(const Path& folder, const std::string& column,
                                  const std::string& value, const std::vector<Path>& files) {
  const std::string mark = "{" + column + "}";
  std::vector<Path> patterns{Path(value).is_absolute() ? Path(mark) : folder / mark};
  if (files.empty()) {
    for (const char* form : {".h5ad", ".h5", ".zarr", ".loom", ".h5mu",
                             "_filtered_feature_bc_matrix.h5", "_raw_feature_bc_matrix.h5"})
      patterns.push_back(folder / (mark + form));
  }
  for (const Path& file : files) {
    // Once in the last part that has it, or else in every part.
    std::string last = plain(file), all = last;
    const size_t place = last.rfind(value);
    if (place == last.npos) continue;
    patterns.emplace_back(last.replace(place, value.size(), mark));
    const size_t start = all.starts_with(folder.native()) ? folder.native().size() : 0;
    for (size_t at = all.find(value, start); at != all.npos; at = all.find(value, at + mark.size()))
      all.replace(at, value.size(), mark);
    patterns.emplace_back(all);
  }
  return patterns;
}

// Each row's shard, or nothing unless every row has one of its own.
std::vector<Path> shards_by(const Path& pattern, const Table::Entry& column,
                            const ReadOptions& options) {
  const std::string mark = "{" + column.name + "}";
  const log::Muted muted;
  std::vector<Path> shards;
  for (const std::string& value : column.column->text.to_vector()) {
    std::string path = pattern;
    for (size_t at = path.find(mark); at != path.npos; at = path.find(mark, at + value.size()))
      path.replace(at, mark.size(), value);
    std::error_code ignored;
    if (value.empty() || !std::filesystem::exists(path, ignored)) return {};
    const std::vector<Path> found = shards_at(path, options);
    if (found.size() != 1) return {};
    shards.push_back(plain(found[0]));
  }
  return std::set(shards.begin(), shards.end()).size() == shards.size() ? shards
                                                                        : std::vector<Path>();
}

bool is_id_heading(const std::string& heading) {
  return contains(std::array{"sample", "sample_id", "sample_name", "library", "library_id"},
                  lower_case(heading));
}

// Ages may all differ too.
int fitness_as_id(const Table::Entry& column) {
  const std::string name = lower_case(column.name);
  if (is_id_heading(name) || name == "id" || name == "name") return 4;
  if (name.starts_with("sample") || name.starts_with("library")) return 3;
  return column.column->text.characters().find_first_not_of("0123456789.,-") != std::string::npos
             ? 2
             : 1;
}

// With `files`, the pattern must lead to just those.
std::optional<Sheet> by_pattern(const Path& path, const Table& table,
                                const std::vector<Path>& files, const ReadOptions& options,
                                std::vector<Path>* found = nullptr) {
  const auto listed = mapped(files, plain);
  const std::set<Path> wanted(listed.begin(), listed.end());
  for (const Table::Entry& column : table.columns) {
    const Strings& values = column.column->text;
    if (values.empty() || values[0].empty() || column.name.find_first_of("{}") != column.name.npos)
      continue;
    for (const Path& pattern :
         likely_patterns(plain(path).parent_path(), column.name, std::string(values[0]), files)) {
      const std::vector<Path> shards = shards_by(pattern, column, options);
      if (shards.empty() || (!files.empty() && std::set(shards.begin(), shards.end()) != wanted))
        continue;
      if (found != nullptr) *found = shards;
      // A column of paths makes poor names.
      const auto names_samples = [](const Table::Entry& other) {
        const std::vector<std::string> all = other.column->text.to_vector();
        return std::set(all.begin(), all.end()).size() == all.size() && !contains(all, "") &&
               !contains(other.column->text.characters(), '/');
      };
      const bool is_path =
          values[0].find_first_of("/.") != std::string_view::npos ||
          contains(std::array{"path", "folder", "dir", "file"}, lower_case(column.name));
      std::string id = column.name;
      int best = 0;
      for (const Table::Entry& other : table.columns) {
        if (!is_path || &other == &column || !names_samples(other) || fitness_as_id(other) <= best)
          continue;
        id = other.name, best = fitness_as_id(other);
      }
      return Sheet{path, id, pattern, table.names()};
    }
  }
  return std::nullopt;
}

std::optional<Sheet> by_names(const Path& path, const Table& table,
                              const std::vector<Path>& files) {
  const std::vector<std::string> names = names_from_paths(files);
  for (const auto& [name, column] : table.columns) {
    const std::vector<std::string> values = column->text.to_vector();
    const auto has_one_row = [&](const std::string& shard) {
      return std::ranges::count(values, shard) == 1;
    };
    if (table.columns.size() < 2 || !std::ranges::all_of(names, has_one_row)) continue;
    Sheet sheet{path, name, {}, table.names(), values};
    std::erase(sheet.columns, name);
    std::erase_if(sheet.lacking, [&](const std::string& row) { return contains(names, row); });
    return sheet;
  }
  return std::nullopt;
}

// The folder that has all the files, and the one above.
std::vector<Path> tables_near(const std::vector<Path>& files) {
  Path folder = plain(files[0]).parent_path();
  for (const Path& file : files) {
    while (!plain(file).native().starts_with((folder / "").native())) folder = folder.parent_path();
  }
  std::vector<Path> tables;
  for (const Path& place : {folder, folder.parent_path()}) {
    for (const char* pattern : {"*.csv", "*.tsv", "*.txt"}) {
      for (const Path& path : find_paths(place, pattern)) tables.push_back(path);
    }
  }
  return tables;
}

// A matrix has numbers in nearly all its columns, and has more than a few.
bool is_no_matrix(const Path& path) {
  constexpr size_t kFewColumns = 4;
  const Table table = read_table(path);
  if (table.columns.size() <= kFewColumns && std::ranges::any_of(table.names(), is_id_heading))
    return true;
  const auto texts = std::ranges::count_if(table.columns, [](const Table::Entry& entry) {
    return entry.column->kind != Column::Kind::numeric;
  });
  return texts >= 2 && 2 * texts >= std::ssize(table.columns);
}

}  // namespace

std::optional<Path> take_sheet(inspect::Request& request) {
  std::vector<std::string>& paths = request.paths;
  for (auto argument = paths.begin(); argument != paths.end(); ++argument) {
    Path path = *argument;
    const std::optional<Table> table = read_sheet(path);
    if (!table) continue;
    std::vector<Path> listed;
    if (!by_pattern(path, *table, {}, request.read, &listed) && !is_no_matrix(path)) continue;
    paths.erase(argument);
    if (paths.empty()) paths = mapped(listed, [](const Path& shard) { return shard.string(); });
    if (paths.empty()) paths.push_back(plain(path).parent_path());
    return path;
  }
  return std::nullopt;
}

std::optional<Sheet> find_sheet(const std::optional<Path>& named, const std::vector<Path>& files,
                                const ReadOptions& options) {
  if (!named && files.size() < 2) return std::nullopt;
  std::vector<Sheet> sheets;
  for (const Path& path : named ? std::vector{*named} : tables_near(files)) {
    const std::optional<Table> table = read_sheet(path);
    if (!table || (!named && table->columns.size() < 2)) continue;
    std::optional<Sheet> sheet = by_pattern(path, *table, files, options);
    if (!sheet) sheet = by_names(path, *table, files);
    if (sheet) sheets.push_back(*sheet);
  }
  if (named && sheets.empty()) {
    throw UserError(
        "{} has no column with each sample's folder or file, such as {}, in a row of its own; add "
        "one",
        named->string(), files[0].string());
  }
  if (sheets.size() > 1) {
    throw UserError("both {} and {} have a row for each sample; name the sample sheet too",
                    sheets[0].table.string(), sheets[1].table.string());
  }
  return sheets.empty() ? std::nullopt : std::optional(sheets[0]);
}

}  // namespace scpipe::init
