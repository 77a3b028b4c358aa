#include "app/init/config_paths.hpp"

#include <fnmatch.h>

#include <fstream>
#include <optional>
#include <set>

#include "core/lists.hpp"
#include "core/text.hpp"
#include "pipeline/config/yaml.hpp"
#include "pipeline/input/glob.hpp"

namespace scpipe::init {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostListed = 8;

// Links keep their names, which name the shards. But `..` after one leads elsewhere than it seems.
fs::path in_full(const fs::path& path) {
  fs::path full;
  for (const fs::path& part : fs::absolute(path)) {
    if (part == "..") {
      full = fs::weakly_canonical(full).parent_path();
    } else if (part != "." && !part.empty()) {
      full /= part;
    }
  }
  return full;
}

std::string stem_for(const std::vector<fs::path>& inputs) {
  constexpr size_t kLongest = 60;
  if (inputs.size() > 1) return "combined";
  std::string name = inputs[0].filename();
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  name = fs::path(name).stem().string().substr(0, kLongest);
  for (char& letter : name) {
    const bool is_letter = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
    if (!is_letter && !is_digit(letter) && letter != '-') letter = '_';
  }
  name.erase(0, name.find_first_not_of("_-"));
  return name.empty() ? "cells" : name;
}

std::string other_configs(const fs::path& folder, const fs::path& own) {
  std::string text;
  for (const char* pattern : {"*.yaml", "*.yml"}) {
    for (const fs::path& path : find_paths(folder, pattern)) {
      std::error_code ignored;
      if (fs::equivalent(path, own, ignored) || fs::file_size(path, ignored) > kMostConfigBytes)
        continue;
      std::ifstream file(path);
      text.append(std::istreambuf_iterator<char>(file), {});
    }
  }
  return text;
}

// With a star for each part in which the paths differ, and the extension if they share it.
std::optional<fs::path> common_glob(const std::vector<fs::path>& paths) {
  std::vector<fs::path> parts(paths[0].begin(), paths[0].end());
  for (const fs::path& path : paths) {
    if (std::distance(path.begin(), path.end()) != std::ssize(parts)) return std::nullopt;
    size_t depth = 0;
    for (const fs::path& part : path) {
      fs::path& common = parts[depth++];
      if (part == common) continue;
      common = part.extension() == common.extension() ? "*" + part.extension().string() : "*";
    }
  }
  fs::path glob;
  for (const fs::path& part : parts) glob /= part;
  return glob;
}

}  // namespace

ConfigPaths::ConfigPaths(const std::vector<fs::path>& inputs, const fs::path& config)
    : folder_(config.empty() ? fs::current_path() : in_full(config).parent_path()),
      is_placed_(!config.empty()) {
  for (const fs::path& input : inputs) inputs_.push_back(in_full(input));
  const std::string stem = stem_ = stem_for(inputs_);
  // Every Cell Ranger sample's file has one name, and the configs may all be made before any runs.
  const std::string configs = other_configs(folder_, config);
  const auto is_taken = [&](const std::string& name) {
    std::error_code ignored;
    return fs::exists(folder_ / name, ignored) || configs.find('"' + name + '"') != configs.npos;
  };
  for (int number = 2; is_taken(output()) || is_taken(report()); ++number) {
    stem_ = stem + "_" + std::to_string(number);
  }
}

std::string ConfigPaths::spelled(const fs::path& path) const {
  const fs::path full = in_full(path);
  const fs::path relative = full.lexically_relative(folder_);
  if (!is_placed_ || relative.empty() || *relative.begin() == "..") return full;
  return relative.native().starts_with('~') ? "./" + relative.string() : relative.string();
}

std::vector<std::string> ConfigPaths::inputs() const {
  const std::optional<fs::path> glob =
      inputs_.size() > kMostListed ? common_glob(inputs_) : std::nullopt;
  if (glob && fnmatch(glob->c_str(), (folder_ / output()).c_str(), FNM_PATHNAME) != 0) {
    const std::vector<fs::path> matches = find_paths({}, *glob);
    if (std::set(matches.begin(), matches.end()) == std::set(inputs_.begin(), inputs_.end())) {
      return {spelled(*glob)};
    }
  }
  return mapped(inputs_, [&](const fs::path& input) { return spelled(input); });
}

}  // namespace scpipe::init
