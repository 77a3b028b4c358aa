#include "pipeline/config/node.hpp"

#include <algorithm>
#include <charconv>

#include "core/error.hpp"

namespace scpipe {

const ConfigNode* ConfigNode::find(std::string_view name) const {
  if (kind != Kind::map) return nullptr;
  for (const ConfigNode& child : children) {
    if (child.key == name) return &child;
  }
  return nullptr;
}

const std::string& ConfigNode::place_of(std::string_view name) const {
  const ConfigNode* child = find(name);
  return child != nullptr ? child->place : place;
}

std::string ConfigNode::described() const {
  if (kind == Kind::scalar) return fmt::format("'{}'", text);
  if (kind == Kind::null) return "nothing";
  return kind == Kind::list ? "a list" : "a map";
}

void Mistakes::add(const std::string& place, const std::string& message) {
  Line line{.text = place.empty() ? message : place + ": " + message};
  if (const size_t colon = place.rfind(':'); colon != std::string::npos) {
    std::from_chars(place.data() + colon + 1, place.data() + place.size(), line.number);
  }
  if (lines_.empty() || lines_.back().text != line.text) lines_.push_back(std::move(line));
}

void Mistakes::throw_if_any() const {
  if (lines_.empty()) return;
  constexpr size_t kMostShown = 40;
  std::vector<Line> sorted = lines_;
  std::ranges::stable_sort(sorted,
                           [](const Line& a, const Line& b) { return a.number < b.number; });
  std::string text = sorted[0].text;
  for (size_t i = 1; i < std::min(sorted.size(), kMostShown); ++i) text += "\n" + sorted[i].text;
  if (sorted.size() > kMostShown) text += fmt::format("\nand {} more", sorted.size() - kMostShown);
  throw UserError("{}", text);
}

}  // namespace scpipe
