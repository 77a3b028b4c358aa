#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "pipeline/config/node.hpp"

namespace scpipe {

class Options;

// One key of a config map, bound to the variable that receives it. The variable's value before
// parsing is the default. `null` empties an optional or a list, and leaves anything else at its
// default. A single value stands for a list of one.
struct Option {
  // For a value with a structure of its own.
  struct Custom {
    std::string type;  // in words, for the reference
    std::function<void(const ConfigNode&, Mistakes&)> parse;
    const Options* keys = nullptr;  // of a section
    std::string schema;             // a JSON Schema of the value, unless it is a section
    std::string short_for;  // the key of a section that any other value than a map stands for
  };
  using Target =
      std::variant<bool*, int64_t*, double*, std::string*, std::optional<bool>*,
                   std::optional<int64_t>*, std::optional<double>*, std::optional<std::string>*,
                   std::vector<int64_t>*, std::vector<double>*, std::vector<std::string>*,
                   std::filesystem::path*, Custom>;

  std::string name;
  Target target;
  std::string help;
  std::vector<std::string> choices;
  std::optional<double> least, most, exclusive_least;
  bool is_required = false;
  bool is_output = false;    // a path that the stage writes to
  std::string default_text;  // for the reference, where the variable's first value doesn't say

  // On a list, these hold for each element.
  Option& one_of(std::vector<std::string> allowed) { return with(choices, std::move(allowed)); }
  Option& at_least(double bound) { return with(least, bound); }
  Option& at_most(double bound) { return with(most, bound); }
  Option& above(double bound) { return with(exclusive_least, bound); }
  Option& required() { return with(is_required, true); }
  Option& output() { return with(is_output, true); }
  Option& by_default(std::string text) { return with(default_text, std::move(text)); }

  template <typename Field, typename Value>
  Option& with(Field& field, Value&& value) {
    field = std::forward<Value>(value);
    return *this;
  }
};

// The keys of a config map, declared once for parsing and for the reference.
class Options {
 public:
  // Paths are relative to `folder`.
  explicit Options(std::filesystem::path folder = {}) : folder_(std::move(folder)) {}

  template <typename T>
  Option& add(std::string name, T& variable, std::string help) {
    return all_.emplace_back(Option{std::move(name), &variable, std::move(help)});
  }
  Option& add_custom(std::string name, Option::Custom custom, std::string help);
  // A nested map. Any other value in its place is short for its key `short_for`, if there is one.
  Option& add_section(std::string name, const Options& keys, std::string help,
                      std::string short_for = {});

  // Fills the variables from a map or null. `owner` names the map in messages, as in "pca".
  void parse(const ConfigNode& node, const std::string& owner, Mistakes& mistakes) const;
  // The variables' present values as a map; custom options are copied from `given`.
  ConfigNode resolved(const ConfigNode& given) const;
  const std::filesystem::path& folder() const { return folder_; }
  const std::deque<Option>& all() const { return all_; }

 private:
  std::filesystem::path folder_;
  std::deque<Option> all_;
};

// Null if there is none.
const Option* find_option(const Options& options, const std::string& name);
// Null unless the option is a section.
const Options* section_keys(const Option& option);
// The key that a section's plain value stands for; empty if it must be a map.
std::string short_key(const Option& section);

}  // namespace scpipe
