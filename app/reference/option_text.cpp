#include "app/reference/option_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "core/lists.hpp"

namespace scpipe {
namespace {

using Held = OptionType::Element;
using Kind = ConfigNode::Kind;

struct TypeFinder {
  OptionType operator()(bool* /*variable*/) const { return {Held::boolean}; }
  OptionType operator()(int64_t* /*variable*/) const { return {Held::integer}; }
  OptionType operator()(double* /*variable*/) const { return {Held::number}; }
  OptionType operator()(std::string* /*variable*/) const { return {Held::text}; }
  OptionType operator()(std::filesystem::path* /*variable*/) const { return {Held::path}; }
  OptionType operator()(const Option::Custom& /*custom*/) const { return {Held::custom}; }
  template <typename T>
  OptionType operator()(std::optional<T>* /*variable*/) const {
    return (*this)(static_cast<T*>(nullptr));
  }
  template <typename T>
  OptionType operator()(std::vector<T>* /*variable*/) const {
    return {(*this)(static_cast<T*>(nullptr)).element, true};
  }
};

std::string choices_text(const std::vector<std::string>& choices) {
  std::string text;
  for (size_t i = 0; i < choices.size(); ++i) {
    const char* joint = i + 1 == choices.size() ? " or " : ", ";
    text += fmt::format("{}`{}`", i == 0 ? "" : joint, choices[i]);
  }
  return text;
}

std::string bounds_text(const Option& option) {
  if (option.least && option.most) {
    return fmt::format(" from {:.10g} to {:.10g}", *option.least, *option.most);
  }
  std::string text;
  if (option.least) text += fmt::format(", at least {:.10g}", *option.least);
  if (option.exclusive_least) text += fmt::format(" above {:.10g}", *option.exclusive_least);
  if (option.most) text += fmt::format(", at most {:.10g}", *option.most);
  return text;
}

std::string type_text(const Option& option) {
  const OptionType type = type_of(option);
  if (type.element == Held::custom) return std::get<Option::Custom>(option.target).type;
  if (!option.choices.empty())
    return (type.is_list ? "list of " : "") + choices_text(option.choices);
  constexpr std::array kNames{"`true` or `false`", "whole number", "number", "text", "path"};
  const char* name = kNames.at(static_cast<size_t>(type.element));
  return (type.is_list ? fmt::format("list of {}s", name) : name) + bounds_text(option);
}

std::string value_text(const ConfigNode& value) {
  if (value.kind != Kind::list) {
    const bool has_idle_zero = !value.quoted && value.text.ends_with(".0");
    return value.text.substr(0, value.text.size() - (has_idle_zero ? 2 : 0));
  }
  auto elements =
      mapped(value.children, [&](const ConfigNode& element) { return value_text(element); });
  if (elements.size() > 1) return fmt::format("[{}]", fmt::join(elements, ", "));
  return elements.empty() ? "" : elements[0];
}

std::string default_text(const Option& option, const ConfigNode& value) {
  if (option.is_required) return "required";
  if (!option.default_text.empty()) return option.default_text;
  const std::string text = value_text(value);
  return text.empty() ? "" : fmt::format("`{}`", text);
}

void describe(const Options& options, const std::string& prefix, std::vector<OptionText>& texts) {
  const ConfigNode defaults = options.resolved({});
  for (const Option& option : options.all()) {
    texts.push_back({prefix + option.name, type_text(option),
                     default_text(option, *defaults.find(option.name)), option.help});
    if (const Options* inner = section_keys(option)) {
      describe(*inner, prefix + option.name + ".", texts);
    }
  }
}

}  // namespace

OptionType type_of(const Option& option) {
  return std::visit(TypeFinder(), option.target);
}

std::vector<OptionText> describe_options(const Options& options) {
  std::vector<OptionText> texts;
  describe(options, "", texts);
  return texts;
}

}  // namespace scpipe
