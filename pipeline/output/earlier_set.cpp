#include "pipeline/output/earlier_set.hpp"

#include <set>

#include "core/element.hpp"
#include "core/error.hpp"
#include "io/matrix_sample.hpp"
#include "pipeline/config/paths.hpp"
#include "pipeline/input/glob.hpp"
#include "pipeline/input/record.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;

// From the part with the shard's name on, since the folder may have been moved.
std::string form_of(const std::string& pattern) {
  const size_t mark = pattern.find(kShardMark);
  return mark == pattern.npos ? "" : pattern.substr(pattern.rfind('/', mark) + 1);
}

// Empty unless a run wrote it for one of its shards, under that pattern.
std::string config_behind(const fs::path& file, const std::string& pattern) {
  try {
    const Element record = optional_element(*open_shard(file, {.matrix = {"X", kAnyMatrix}}),
                                            std::string("uns/") + kRecordKey);
    const std::string config =
        record.get<Mapping>() != nullptr ? text_at(*record.get<Mapping>(), {"config"}) : "";
    return form_of(output_path_in(config)) == form_of(pattern) ? config : "";
  } catch (const UserError&) {
    return {};
  }
}

std::string input_section(const std::string& config) {
  return config.substr(0, config.find("\noutput:"));
}

}  // namespace

std::vector<output::Move> retire_earlier_files(const std::string& pattern,
                                               const std::vector<fs::path>& outputs,
                                               const std::vector<fs::path>& inputs,
                                               const std::string& config) {
  std::set<fs::path> in_use;
  for (const auto* files : {&outputs, &inputs}) {
    for (const fs::path& file : *files) in_use.insert(fs::weakly_canonical(file));
  }
  std::string glob = with_shard(as_glob({pattern, ""}), "*");
  glob.pop_back();  // the slash after a folder
  std::vector<fs::path> others = find_paths({}, glob);
  std::erase_if(others,
                [&](const fs::path& file) { return in_use.contains(fs::weakly_canonical(file)); });
  if (others.empty()) return {};

  std::set<std::string> replaced;
  for (const fs::path& file : outputs) {
    if (fs::exists(file)) replaced.insert(config_behind(file, pattern));
  }
  std::vector<output::Move> moves;
  for (const fs::path& file : others) {
    const std::string own = config_behind(file, pattern);
    if (own.empty() || (!replaced.contains(own) && input_section(own) != input_section(config)))
      continue;
    // Hidden, since a pattern without an ending would still find it.
    const fs::path from = fs::weakly_canonical(file.parent_path()) / file.filename();
    std::string name = "." + file.filename().string() + ".outdated";
    while (fs::exists(from.parent_path() / name)) name += "_";
    moves.push_back({from, from.parent_path() / name});
  }
  return moves;
}

}  // namespace scpipe
