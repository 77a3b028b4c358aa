#include "pipeline/input/shard_list.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <unordered_map>

#include "core/columns.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/files/staging_folder.hpp"
#include "io/makers/folders.hpp"
#include "io/table_file.hpp"
#include "pipeline/input/glob.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;

// The places of the first two equal names.
std::optional<std::pair<size_t, size_t>> first_repeat(const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, size_t> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto [earlier, is_new] = seen.emplace(names[i], i);
    if (!is_new) return std::pair(earlier->second, i);
  }
  return std::nullopt;
}

// With `whole`, a folder's name keeps what follows its dot.
std::vector<std::string> parts_of(const fs::path& given, bool whole) {
  fs::path path = fs::absolute(given).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  std::error_code error;
  if (!whole || !fs::is_directory(path, error)) {
    if (path.extension() == ".gz") path.replace_extension();
    path.replace_extension();
  }
  return {path.begin(), path.end()};
}

// Without `whole`, only as deep as the shallowest path goes.
std::vector<std::string> differing_parts(const std::vector<fs::path>& paths, bool whole) {
  std::vector<std::vector<std::string>> parts;
  size_t shared_depth = SIZE_MAX;
  for (const fs::path& path : paths) {
    shared_depth = std::min(shared_depth, parts.emplace_back(parts_of(path, whole)).size());
  }
  std::vector<bool> differs(shared_depth);
  for (const auto& path : parts) {
    for (size_t i = 0; i < shared_depth; ++i) differs[i] = differs[i] || path[i] != parts[0][i];
  }
  std::vector<std::string> names;
  for (const auto& path : parts) {
    std::string name;
    for (size_t i = 0; i < path.size(); ++i) {
      if (i < shared_depth ? differs[i] : whole) name += (name.empty() ? "" : "_") + path[i];
    }
    names.push_back(name.empty() ? path.back() : name);
  }
  return names;
}

ShardList list_paths(const InputConfig& config) {
  ShardList list;
  for (const PathPattern& pattern : config.paths) {
    if (config.read.in_memory.contains(pattern.pattern)) {
      list.paths.emplace_back(pattern.pattern);
      list.by_pattern.push_back(0);
      continue;
    }
    std::error_code ignored;
    const bool is_wildcard = !fs::exists(pattern.folder / pattern.pattern, ignored);
    // A run that was killed among its renames has left gaps in its set.
    if (is_wildcard)
      output::finish_abandoned_renames((pattern.folder / pattern.pattern).parent_path());
    const std::vector<fs::path> found = find_paths(pattern.folder, pattern.pattern);
    if (found.empty()) {
      throw UserError("{}: {}", pattern.place, explain_no_match(pattern.folder, pattern.pattern));
    }
    for (const fs::path& match : found) {
      for (const fs::path& shard : shards_at(match, config.read)) {
        list.paths.push_back(shard);
        list.by_pattern.push_back(is_wildcard || shard != match ? 1 : 0);
      }
    }
  }
  if (list.paths.empty()) throw UserError("{}: input names no file", config.node.place);
  list.names = names_from_paths(list.paths);
  if (const auto repeat = first_repeat(list.names)) {
    throw UserError(
        "{}: the inputs {} and {} would both be the shard '{}'; list each file once, rename one, "
        "or name them in a sample sheet",
        config.paths.front().place, list.paths[repeat->first].string(),
        list.paths[repeat->second].string(), list.names[repeat->first]);
  }
  return list;
}

fs::path find_sample(const SampleSheet& sheet, const std::string& id, std::string pattern,
                     const ReadOptions& options) {
  const char* home = std::getenv("HOME");
  if (pattern.starts_with("~/") && home != nullptr) pattern.replace(0, 1, home);
  std::vector<fs::path> found = find_paths(sheet.path.folder, pattern);
  if (found.empty()) {  // the sheet may have been typed on Windows
    std::replace(pattern.begin(), pattern.end(), '\\', '/');
    found = find_paths(sheet.path.folder, pattern);
  }
  if (found.empty()) {
    throw UserError("{}: sample '{}' of {}: {}", sheet.path.place, id, sheet.table.string(),
                    explain_no_match(sheet.path.folder, pattern));
  }
  if (found.size() == 1) found = shards_at(found[0], options);
  if (found.size() > 1) {
    throw UserError("{}: sample '{}' of {} matches both {} and {}; make the path more exact",
                    sheet.path.place, id, sheet.table.string(), found[0].string(),
                    found[1].string());
  }
  return found[0];
}

ShardList list_samples(const SampleSheet& sheet, const ReadOptions& options) {
  const std::string& place = sheet.path.place;
  const std::string file = sheet.table.string();
  const std::vector<TextPart> parts = split_placeholders(sheet.path.pattern, place);
  std::vector<std::string> needed{sheet.id};
  for (const TextPart& part : parts) {
    if (part.is_placeholder) needed.push_back(part.text);
  }
  ShardList list{.sheet = read_table(sheet.table, needed)};
  for (const std::string& name : needed) {
    const auto column = list.sheet.find(name);
    if (!column) {
      throw UserError("{}: {} has no column '{}'; {}", place, file, name,
                      suggest(name, list.sheet.names()));
    }
    for (size_t row = 0; row < column->size(); ++row) {
      if (column->text[row].empty()) {
        throw UserError(
            "{}: sample {} has nothing in the column '{}'; fill it in, or remove the row", file,
            row + 1, name);
      }
    }
  }

  list.names = list.sheet.find(sheet.id)->text.to_vector();
  if (list.names.empty()) throw UserError("{} lists no sample below its header", file);
  if (const auto repeat = first_repeat(list.names)) {
    throw UserError("{} lists the sample '{}' twice; give each row its own '{}'", file,
                    list.names[repeat->first], sheet.id);
  }
  std::vector<std::string> found;
  for (size_t row = 0; row < list.names.size(); ++row) {
    std::string pattern;
    for (const TextPart& part : parts) {
      pattern += part.is_placeholder ? list.sheet.find(part.text)->to_text(row) : part.text;
    }
    found.push_back(list.paths.emplace_back(find_sample(sheet, list.names[row], pattern, options)));
  }
  if (const auto repeat = first_repeat(found)) {
    throw UserError(
        "{}: the samples '{}' and '{}' of {} are both {}; give each its own path, with "
        "a placeholder such as {{{}}}",
        place, list.names[repeat->first], list.names[repeat->second], file, found[repeat->first],
        sheet.id);
  }
  list.by_pattern.resize(list.paths.size());
  for (const Table::Entry& entry : list.sheet.columns) {
    if (entry.column->kind == Column::Kind::text) *entry.column = to_categorical(*entry.column);
  }
  return list;
}

}  // namespace

std::vector<std::string> names_from_paths(const std::vector<fs::path>& paths) {
  const std::vector<std::string> names = differing_parts(paths, false);
  return first_repeat(names) ? differing_parts(paths, true) : names;
}

void ShardList::keep(const Mask& stays) {
  ShardList kept;
  for (size_t shard = 0; shard < stays.size(); ++shard) {
    if (stays[shard] == 0) continue;
    kept.paths.push_back(paths[shard]);
    kept.by_pattern.push_back(by_pattern[shard]);
  }
  kept.names = names_from_paths(kept.paths);
  *this = std::move(kept);
}

ShardList list_shards(const InputConfig& config) {
  return config.samples ? list_samples(*config.samples, config.read) : list_paths(config);
}

}  // namespace scpipe
