#include "io/anndata/writer/missing_text.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/wire.hpp"

namespace scpipe::output {

std::optional<Column> as_categorical(const Column& text, size_t most_categories,
                                     Communicator& ranks) {
  std::unordered_map<std::string_view, int32_t> code_of;
  for (size_t row = 0; row < text.size() && code_of.size() <= most_categories; ++row) {
    if (!text.is_missing(row)) code_of.emplace(text.text[row], 0);
  }
  if (ranks.max(code_of.size() > most_categories ? 1 : 0) != 0) return std::nullopt;

  std::vector<std::string> mine;
  mine.reserve(code_of.size());
  for (const auto& entry : code_of) mine.emplace_back(entry.first);
  std::vector<std::string> distinct = all_gather_values(ranks, std::move(mine));
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  if (distinct.size() > most_categories) return std::nullopt;

  Strings categories;
  for (const std::string_view category : distinct) {
    code_of[category] = static_cast<int32_t>(categories.size());
    categories.push_back(category);
  }
  Array codes = Array::zeros(DType::i32, {static_cast<int64_t>(text.size())});
  const std::span<int32_t> code = codes.as<int32_t>();
  for (size_t row = 0; row < code.size(); ++row) {
    code[row] = text.is_missing(row) ? -1 : code_of[text.text[row]];
  }
  return Column::categorical(std::move(codes), Column::of_text(std::move(categories)));
}

}  // namespace scpipe::output
