#include "pipeline/config/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>

#include "core/error.hpp"
#include "pipeline/config/scalars.hpp"
#include "pipeline/config/yaml.hpp"

namespace scpipe {
namespace {

using Kind = ConfigNode::Kind;

constexpr std::string_view kPlacePrefix = "--set ";

void place_all(ConfigNode& node, const std::string& place) {
  node.place = place;
  for (ConfigNode& child : node.children) place_all(child, place);
}

// Its faults are a UserError without a place.
ConfigNode read_value(const std::string& text) {
  if (text.empty()) throw UserError("the value is missing; write null to leave a key empty");
  if (text.find_first_of("\"'") == std::string::npos &&
      (" " + text).find(" #") != std::string::npos) {
    throw UserError("YAML reads # as the start of a comment; put the value in quotes");
  }
  try {
    Mistakes faults;
    ConfigNode value = parse_yaml(text, "", faults);
    faults.throw_if_any();
    return value;
  } catch (const UserError& error) {
    const std::string_view message = error.what();
    throw UserError("{}", message.substr(message.find(' ') + 1));
  }
}

// Whether `key` is `name`, or goes on from it.
bool starts_at(std::string_view key, std::string_view name) {
  return !name.empty() && key.starts_with(name) &&
         (key.size() == name.size() || key[name.size()] == '.');
}

std::string first_part(const std::string& key) {
  return key.substr(0, key.find('.'));
}

std::string after(const std::string& key, const std::string& name) {
  return key.substr(std::min(key.size(), name.size() + 1));
}

// Names may have dots of their own, so the longest that the map has counts.
ConfigNode& entry_for(ConfigNode& map, const std::string& key, const std::string& place) {
  ConfigNode* found = nullptr;
  for (ConfigNode& entry : map.children) {
    if (starts_at(key, entry.key) && (found == nullptr || entry.key.size() > found->key.size())) {
      found = &entry;
    }
  }
  if (found != nullptr) return *found;
  return map.children.emplace_back(ConfigNode{.place = place, .key = first_part(key)});
}

// `declared` has the keys of `map`, where they are known. An empty key stands for the map itself,
// which takes each entry of the value.
void assign(ConfigNode& map, const Options* declared, const std::string& key,
            const ConfigNode& value) {
  if (map.kind != Kind::map && map.kind != Kind::null) {
    throw UserError("{} is {}, which has no keys; set it as a whole",
                    map.key.empty() ? "the config" : map.key, map.described());
  }
  map.kind = Kind::map;
  if (key.empty()) {
    if (value.kind != Kind::map) throw UserError("name an option, as in {}.OPTION=VALUE", map.key);
    for (const ConfigNode& entry : value.children) assign(map, declared, entry.key, entry);
    return;
  }
  ConfigNode& entry = entry_for(map, key, value.place);
  std::string rest = after(key, entry.key);
  const Option* option = declared != nullptr ? find_option(*declared, entry.key) : nullptr;
  const Options* inner = option != nullptr ? section_keys(*option) : nullptr;
  if (const std::string plain = inner != nullptr ? short_key(*option) : ""; !plain.empty()) {
    if (entry.kind == Kind::scalar || entry.kind == Kind::list) {
      entry = {.kind = Kind::map, .place = entry.place, .key = entry.key, .children = {entry}};
      entry.children[0].key = plain;
    }
    if (rest.empty() && value.kind != Kind::map) rest = plain;
  }
  if (!rest.empty() || (inner != nullptr && value.kind == Kind::map)) {
    return assign(entry, inner, rest, value);
  }
  const std::string name = entry.key;
  entry = value;
  entry.key = name;
}

// The ways to refer to one entry of the list of stages.
struct StageNames {
  std::string id, name, alias;
  std::string numbered, numbered_alias;  // among those of its kind without an id, as in the log

  const std::string& own() const { return id.empty() ? numbered : id; }
};

std::vector<StageNames> name_stages(const std::vector<StageConfig>& stages, StageFinder find_name) {
  std::vector<StageNames> all;
  std::map<std::string, int> uses;
  for (const StageConfig& stage : stages) {
    StageNames& names = all.emplace_back(StageNames{stage.id, stage.name});
    if (const StageName* kind = find_name(stage.name)) {
      names = {stage.id, kind->name, kind->alias};
    }
    if (!stage.id.empty()) continue;
    names.numbered = fmt::format("{}_{}", names.name, ++uses[names.name]);
    if (!names.alias.empty()) {
      names.numbered_alias = fmt::format("{}_{}", names.alias, uses[names.name]);
    }
  }
  return all;
}

[[noreturn]] void refuse_unknown(const std::string& word, const std::vector<StageNames>& stages,
                                 const Options& top, StageFinder find_name) {
  if (find_name(word) != nullptr) {
    throw UserError("the config has no stage {}; add it to the list of stages first", word);
  }
  std::vector<std::string> known;
  known.reserve(stages.size() + top.all().size());
  for (const StageNames& names : stages) known.push_back(names.id.empty() ? names.name : names.id);
  for (const Option& option : top.all()) known.push_back(option.name);
  throw UserError(
      "a key starts with a stage or a section, as pca.n_comps and output.x do, and '{}' is "
      "neither; {}",
      word, suggest(word, known));
}

// The stage's position, and the name by which `key` refers to it.
std::pair<size_t, std::string> find_stage(const std::string& key,
                                          const std::vector<StageConfig>& stages,
                                          const Options& top, StageFinder find_name) {
  const std::vector<StageNames> all = name_stages(stages, find_name);
  std::optional<size_t> by_id;
  for (size_t i = 0; i < all.size(); ++i) {
    if (starts_at(key, all[i].id) && (!by_id || all[i].id.size() > all[*by_id].id.size()))
      by_id = i;
  }
  if (by_id) return {*by_id, all[*by_id].id};

  const std::string word = first_part(key);
  std::vector<std::string> meant;
  size_t position = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    const StageNames& names = all[i];
    if (word != names.name && word != names.alias && word != names.numbered &&
        word != names.numbered_alias) {
      continue;
    }
    meant.push_back(fmt::format("{} ({})", names.own(), stages[i].options.place));
    position = i;
  }
  if (meant.empty()) refuse_unknown(word, all, top, find_name);
  if (meant.size() > 1) {
    throw UserError("the config has {} {} times; write {}", word, meant.size(),
                    fmt::join(meant, " or "));
  }
  return {position, word};
}

}  // namespace

SetFlags::SetFlags(const std::vector<std::string>& flags, const Options& top, Mistakes& mistakes)
    : top_(top), mistakes_(mistakes) {
  for (const std::string& text : flags) {
    const std::string place = std::string(kPlacePrefix) + text;
    const size_t equals = text.find('=');
    Flag flag{std::string(trimmed(std::string_view(text).substr(0, equals)))};
    try {
      if (equals == std::string::npos || ("." + flag.key + ".").find("..") != std::string::npos) {
        throw UserError("write KEY=VALUE, as in pca.n_comps=30");
      }
      flag.value = read_value(std::string(trimmed(std::string_view(text).substr(equals + 1))));
    } catch (const UserError& error) {
      mistakes.add(place, error.what());
      continue;
    }
    place_all(flag.value, place);
    const bool under_stages = flag.key.starts_with("stages.");
    if (under_stages) flag.key = after(flag.key, "stages");
    const bool is_section = !under_stages && find_option(top, first_part(flag.key)) != nullptr;
    (is_section ? of_sections_ : of_stages_).push_back(std::move(flag));
  }
}

void SetFlags::apply_to_sections(ConfigNode& root) const {
  for (const Flag& flag : of_sections_) {
    try {
      assign(root, &top_, flag.key, flag.value);
    } catch (const UserError& error) {
      mistakes_.add(flag.value.place, error.what());
    }
  }
}

void SetFlags::apply_to_stages(std::vector<StageConfig>& stages, StageFinder find_name) const {
  for (const Flag& flag : of_stages_) {
    try {
      const auto [position, name] = find_stage(flag.key, stages, top_, find_name);
      assign(stages[position].options, nullptr, after(flag.key, name), flag.value);
    } catch (const UserError& error) {
      mistakes_.add(flag.value.place, error.what());
    }
  }
}

bool is_flag(const std::string& place) {
  return place.starts_with(kPlacePrefix);
}

std::filesystem::path base_folder(const std::string& place,
                                  const std::filesystem::path& config_folder) {
  return is_flag(place) ? std::filesystem::current_path() : config_folder;
}

}  // namespace scpipe
