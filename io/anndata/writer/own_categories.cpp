#include "io/anndata/writer/own_categories.hpp"

#include <algorithm>
#include <array>

#include "core/columns.hpp"
#include "io/anndata/writer/legal_text.hpp"

namespace scpipe::output {

std::optional<size_t> OwnCategories::add(const std::string& column_path, const Column& categories,
                                         std::span<int32_t> codes) {
  const auto codes_of = [&](size_t file) {
    return codes.subspan(layout_.local_rows(file).begin, layout_.local_rows(file).size());
  };
  std::vector<std::array<int32_t, 2>> uses;  // a file and a code
  std::vector<int32_t> last_file(categories.size(), -1);
  for (int32_t file = 0; file < static_cast<int32_t>(layout_.files()); ++file) {
    for (const int32_t code : codes_of(file)) {
      if (code >= 0 && std::exchange(last_file[code], file) != file) uses.push_back({file, code});
    }
  }
  uses = ranks_.all_gather(uses);
  std::ranges::sort(uses);
  uses.erase(std::unique(uses.begin(), uses.end()), uses.end());
  const size_t files_with_rows = layout_.files() - std::ranges::count(layout_.rows().totals, 0);
  if (4 * uses.size() > 3 * files_with_rows * categories.size()) return std::nullopt;
  std::vector<std::vector<int32_t>> used(layout_.files());
  for (const auto& [file, code] : uses) used[file].push_back(code);

  size_t most = 0;
  std::vector<int32_t> renumbered(categories.size());
  for (size_t file = 0; file < used.size(); ++file) {
    most = std::max(most, used[file].size());
    for (int32_t own = 0; own < std::ssize(used[file]); ++own) renumbered[used[file][own]] = own;
    for (int32_t& code : codes_of(file)) code = code < 0 ? code : renumbered[code];
  }
  columns_.push_back({column_path, categories, std::move(used)});
  return most;
}

void OwnCategories::take_colours(Mapping& uns) {
  constexpr std::string_view kObs = "obs/";
  for (Listed& column : columns_) {
    if (!column.column_path.starts_with(kObs)) continue;
    const std::string key = column.column_path.substr(kObs.size()) + "_colors";
    const auto* colours = find_as<TextArray>(uns, {key});
    if (colours == nullptr || colours->shape != std::vector{std::ssize(column.categories)})
      continue;
    column.colours_path = "uns/" + key;
    column.colours = Column::of_text(repaired(colours->strings).value_or(colours->strings));
    uns.erase(key);
  }
}

std::vector<std::pair<std::string, Column>> OwnCategories::of_file(size_t file) const {
  std::vector<std::pair<std::string, Column>> lists;
  for (const Listed& column : columns_) {
    lists.emplace_back(column.column_path + "/categories",
                       pick_rows(column.categories, column.used[file]));
    if (!column.colours_path.empty())
      lists.emplace_back(column.colours_path, pick_rows(column.colours, column.used[file]));
  }
  return lists;
}

}  // namespace scpipe::output
