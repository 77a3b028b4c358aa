#include "pipeline/config/options.hpp"

#include <type_traits>

#include "core/error.hpp"
#include "pipeline/config/paths.hpp"
#include "pipeline/config/scalars.hpp"
#include "pipeline/config/settings.hpp"

namespace scpipe {
namespace {

using Kind = ConfigNode::Kind;

// Stores one option's value in its variable, or reports why not and leaves the variable alone.
class ValueReader {
 public:
  ValueReader(const Option& option, const std::string& owner, const std::filesystem::path& folder,
              Mistakes& mistakes)
      : option_(option),
        folder_(folder),
        name_(owner.empty() ? option.name : owner + "." + option.name),
        mistakes_(mistakes) {}

  void read(const ConfigNode& node, const Option::Custom& custom) const {
    if (node.kind != Kind::null) custom.parse(node, mistakes_);
  }

  template <typename T>
  void read(const ConfigNode& node, T* variable) const {
    if (node.kind != Kind::null) {
      convert(node, *variable);
    } else if constexpr (std::is_same_v<T, std::string>) {
      if (node.text == "None" && is_choice("none")) *variable = "none";
    }
  }

  template <typename T>
  void read(const ConfigNode& node, std::optional<T>* variable) const {
    if (node.kind == Kind::null) return variable->reset();
    if (T value{}; convert(node, value)) *variable = std::move(value);
  }

  template <typename T>
  void read(const ConfigNode& node, std::vector<T>* variable) const {
    std::vector<T> values;
    bool valid = true;
    if (node.kind == Kind::list) {
      for (const ConfigNode& element : node.children) {
        valid = convert(element, values.emplace_back()) && valid;
      }
    } else if (node.kind != Kind::null) {
      valid = convert(node, values.emplace_back());
    }
    if (valid) *variable = std::move(values);
  }

 private:
  bool refuse(const ConfigNode& node, const std::string& expected,
              const std::string& hint = {}) const {
    mistakes_.add(node.place, fmt::format("{} must be {}, not {}{}{}", name_, expected,
                                          node.described(), hint.empty() ? "" : "; ", hint));
    return false;
  }

  bool is_choice(const std::string& word) const { return contains(option_.choices, word); }

  bool within_bounds(const ConfigNode& node, double number) const {
    if (option_.least && number < *option_.least) {
      return refuse(node, "at least " + number_text(*option_.least));
    }
    if (option_.exclusive_least && number <= *option_.exclusive_least) {
      return refuse(node, "above " + number_text(*option_.exclusive_least));
    }
    if (option_.most && number > *option_.most) {
      return refuse(node, "at most " + number_text(*option_.most));
    }
    return true;
  }

  template <typename T>
  bool store_number(const ConfigNode& node, std::optional<T> number, const char* expected,
                    T& value) const {
    if (!number) {
      const bool has_comma = node.text.find(',') != std::string::npos;
      return refuse(node, expected, has_comma ? "write numbers as 10000 and 0.5" : "");
    }
    if (!within_bounds(node, static_cast<double>(*number))) return false;
    value = *number;
    return true;
  }

  bool convert(const ConfigNode& node, int64_t& value) const {
    return store_number(node, parse_integer(node.text), "a whole number", value);
  }

  bool convert(const ConfigNode& node, double& value) const {
    return store_number(node, parse_number(node.text), "a number", value);
  }

  bool convert(const ConfigNode& node, bool& value) const {
    const auto boolean = parse_boolean(node.text);
    if (!boolean) return refuse(node, "true or false");
    value = *boolean;
    return true;
  }

  bool convert(const ConfigNode& node, std::string& value) const {
    if (node.kind != Kind::scalar) {
      const bool misread = node.kind == Kind::map || !node.text.empty();
      return refuse(node, "text", misread ? "put the value in quotes" : "");
    }
    if (!option_.choices.empty() && !is_choice(node.text)) {
      mistakes_.add(node.place, fmt::format("{} can't be '{}'; {}", name_, node.text,
                                            suggest(node.text, option_.choices)));
      return false;
    }
    value = node.text;
    return true;
  }

  bool convert(const ConfigNode& node, std::filesystem::path& value) const {
    std::string text;
    if (!convert(node, text)) return false;
    value = resolve_path(base_folder(node.place, folder_), text);
    return true;
  }

  const Option& option_;
  const std::filesystem::path& folder_;
  std::string name_;
  Mistakes& mistakes_;
};

ConfigNode to_node(bool value) {
  return {.kind = Kind::scalar, .text = value ? "true" : "false"};
}

ConfigNode to_node(int64_t value) {
  return {.kind = Kind::scalar, .text = std::to_string(value)};
}

ConfigNode to_node(double value) {
  return {.kind = Kind::scalar, .text = number_text(value)};
}

ConfigNode to_node(const std::string& value) {
  return {.kind = Kind::scalar, .text = value, .quoted = true};
}

ConfigNode to_node(const std::filesystem::path& value) {
  return value.empty() ? ConfigNode{} : to_node(value.string());
}

template <typename T>
ConfigNode to_node(const std::optional<T>& value) {
  return value ? to_node(*value) : ConfigNode{};
}

template <typename T>
ConfigNode to_node(const std::vector<T>& values) {
  ConfigNode list{.kind = Kind::list};
  for (const T& value : values) list.children.push_back(to_node(value));
  return list;
}

template <typename T>
ConfigNode present_value(const T* variable, const ConfigNode* /*given*/) {
  return to_node(*variable);
}

ConfigNode present_value(const Option::Custom& custom, const ConfigNode* given) {
  ConfigNode written = given != nullptr ? *given : ConfigNode{};
  return custom.keys != nullptr ? custom.keys->resolved(written) : written;
}

std::string unknown_key_hint(const Options& options, const std::string& key) {
  if (key.find_first_of(":=") != std::string::npos) {
    return "write 'key: value', with a space after the colon";
  }
  if (parse_number(key)) return "write numbers as 10000 and 0.5, and lists as [50, 500]";
  std::vector<std::string> names;
  for (const Option& option : options.all()) {
    names.push_back(option.name);
    const Options* inner = section_keys(option);
    if (inner != nullptr && find_option(*inner, key) != nullptr) {
      return fmt::format("it belongs under '{}', indented", option.name);
    }
  }
  return suggest(key, names);
}

}  // namespace

const Option* find_option(const Options& options, const std::string& name) {
  for (const Option& option : options.all()) {
    if (option.name == name) return &option;
  }
  return nullptr;
}

const Options* section_keys(const Option& option) {
  const auto* custom = std::get_if<Option::Custom>(&option.target);
  return custom != nullptr ? custom->keys : nullptr;
}

std::string short_key(const Option& section) {
  return std::get<Option::Custom>(section.target).short_for;
}

Option& Options::add_custom(std::string name, Option::Custom custom, std::string help) {
  return all_.emplace_back(Option{std::move(name), std::move(custom), std::move(help)});
}

Option& Options::add_section(std::string name, const Options& keys, std::string help,
                             std::string short_for) {
  std::string type = short_for.empty() ? "a map" : "a map, or just its " + short_for;
  auto parse = [&keys, name, key = short_for](const ConfigNode& node, Mistakes& mistakes) {
    if (node.kind == Kind::map || key.empty()) return keys.parse(node, name, mistakes);
    ConfigNode map{.kind = Kind::map, .place = node.place, .children = {node}};
    map.children[0].key = key;
    keys.parse(map, name, mistakes);
  };
  return add_custom(std::move(name),
                    {std::move(type), std::move(parse), &keys, {}, std::move(short_for)},
                    std::move(help));
}

void Options::parse(const ConfigNode& node, const std::string& owner, Mistakes& mistakes) const {
  const std::string shown = owner.empty() ? "the config" : owner;
  if (node.kind != Kind::map && node.kind != Kind::null) {
    const char* hint = node.kind == Kind::list ? "; leave out the dashes before its keys" : "";
    mistakes.add(node.place, fmt::format("{} must be a map of 'key: value', not {}{}", shown,
                                         node.described(), hint));
    return;
  }
  for (const ConfigNode& entry : node.children) {
    if (const Option* option = find_option(*this, entry.key)) {
      const ValueReader reader(*option, owner, folder_, mistakes);
      std::visit([&](const auto& target) { reader.read(entry, target); }, option->target);
    } else {
      mistakes.add(entry.place, fmt::format("unknown key '{}' in {}; {}", entry.key, shown,
                                            unknown_key_hint(*this, entry.key)));
    }
  }
  for (const Option& option : all_) {
    const ConfigNode* entry = node.find(option.name);
    if (option.is_required && (entry == nullptr || entry->kind == Kind::null)) {
      mistakes.add(node.place_of(option.name),
                   fmt::format("{} needs '{}': {}", shown, option.name, option.help));
    }
  }
}

ConfigNode Options::resolved(const ConfigNode& given) const {
  ConfigNode map{.kind = Kind::map, .place = given.place, .key = given.key};
  for (const Option& option : all_) {
    const ConfigNode* written = given.find(option.name);
    ConfigNode& entry = map.children.emplace_back(std::visit(
        [&](const auto& target) { return present_value(target, written); }, option.target));
    entry.key = option.name;
    entry.place = given.place_of(option.name);
  }
  return map;
}

}  // namespace scpipe
