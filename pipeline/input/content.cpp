#include "pipeline/input/content.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace scpipe {
namespace {

constexpr std::array kTransformNames{"normalize_total", "log1p", "regress_out", "scale"};

}  // namespace

Transforms Transforms::named(const std::vector<std::string>& names) {
  Transforms found;
  for (size_t i = 0; i < kTransformNames.size(); ++i) {
    if (std::ranges::count(names, kTransformNames.at(i)) > 0) found.add(static_cast<Transform>(i));
  }
  return found;
}

Transforms Transforms::behind(ValueKind kind) {
  Transforms found;
  if (kind == ValueKind::counts || kind == ValueKind::mixed) return found;
  found.add(Transform::normalize_total);
  if (kind >= ValueKind::logged) found.add(Transform::log1p);
  if (kind >= ValueKind::scaled) found.add(Transform::scale);
  return found;
}

Transforms Transforms::beyond(ValueKind kind) const {
  constexpr std::array kNext{Transform::normalize_total, Transform::log1p, Transform::regress_out};
  const Transform next =
      kind < ValueKind::scaled ? kNext.at(static_cast<size_t>(kind)) : Transform::none;
  return Transforms(bits_ & ~before(next).bits_);
}

std::vector<std::string> Transforms::names() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < kTransformNames.size(); ++i) {
    if (has(static_cast<Transform>(i))) names.emplace_back(kTransformNames.at(i));
  }
  return names;
}

std::string Transforms::text() const {
  const std::vector<std::string> all = names();
  std::string text;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i > 0) text += i + 1 == all.size() ? " and " : ", ";
    text += all[i];
  }
  return text;
}

std::string Content::text() const {
  if (kind == ValueKind::counts) return is_whole ? "counts" : "fractional counts";
  if (kind == ValueKind::mixed) return "values that differ in kind from cell to cell";
  if (is_scaled())
    return kind == ValueKind::centred ? "scaled values, some negative" : "scaled values";
  const bool has_base = kind == ValueKind::logged && log_of_base != 1;
  return fmt::format("{}{} values{}", is_guess ? "what look like " : "", name_of(kind),
                     has_base ? fmt::format(" (base {:.4g})", std::exp(log_of_base)) : "");
}

}  // namespace scpipe
