#include "core/error.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <system_error>

namespace scpipe {

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  if (known.empty()) return "there is none to choose from";
  const std::string* nearest = nearest_word(word, known);
  if (nearest != nullptr) return fmt::format("did you mean '{}'?", *nearest);

  constexpr size_t kMostListed = 24;
  std::string text = "choose from " + known[0];
  for (size_t i = 1; i < std::min(known.size(), kMostListed); ++i) text += ", " + known[i];
  if (known.size() > kMostListed) text += fmt::format(" and {} more", known.size() - kMostListed);
  return text;
}

std::string errno_text(int code) {
  return std::generic_category().message(code);
}

namespace {

// Edits between two words, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

}  // namespace

const std::string* nearest_word(std::string_view word, const std::vector<std::string>& known) {
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, word.size() / 3) + 1;
  for (const std::string& candidate : known) {
    const size_t distance = edit_distance(word, candidate);
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest;
}

}  // namespace scpipe
