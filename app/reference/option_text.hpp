#pragma once

#include <string>
#include <vector>

#include "pipeline/config/options.hpp"

namespace scpipe {

// What an option's variable holds.
struct OptionType {
  enum class Element { boolean, integer, number, text, path, custom };

  Element element = Element::custom;
  bool is_list = false;
};

OptionType type_of(const Option& option);

// An option in words. Backticks mark what is to be typed as it stands.
struct OptionText {
  std::string name;  // with its sections, as in "samples.table"
  std::string type;  // with its choices or bounds
  std::string by_default;
  std::string help;
};

// In order, with each section followed by its keys.
std::vector<OptionText> describe_options(const Options& options);

}  // namespace scpipe
