#include "io/table_file.hpp"

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "io/files/text_stream.hpp"
#include "io/parquet/table_columns.hpp"
#include "io/table/delimited.hpp"

namespace scpipe {
namespace {

constexpr int64_t kLargestTextTable = 1'000'000'000;

template <typename Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
  const std::optional<std::string> bytes = whole_text(path, kLargestTextTable);
  if (!bytes) {
    throw UserError("{} has more than the {} of text that a table may have; save it as parquet",
                    path.string(), as_size(kLargestTextTable));
  }
  try {
    return parse(*bytes);
  } catch (const UserError& error) {
    throw UserError("{}: {}", path.string(), error.what());
  }
}

}  // namespace

Table read_table(const std::filesystem::path& path, const std::vector<std::string>& text_columns) {
  if (File::open_to_read(path).has_at(0, "PAR1")) return pq::read_whole_table(path, text_columns);
  ParsedTable parsed = parse_file(
      path, [&](std::string_view bytes) { return parse_delimited(bytes, text_columns); });
  for (const std::string& warning : parsed.warnings) log::warn("{}: {}", path.string(), warning);
  return std::move(parsed.table);
}

std::vector<std::vector<std::string>> read_list(const std::filesystem::path& path) {
  if (!File::open_to_read(path).has_at(0, "PAR1")) return parse_file(path, parse_list);
  const Table table = pq::read_whole_table(path, {});
  std::vector<std::vector<std::string>> rows{table.names()};
  for (const Table::Entry& entry : table.columns) {
    rows.resize(entry.column->size() + 1);
    for (size_t row = 0; row < entry.column->size(); ++row) {
      if (!entry.column->is_missing(row)) rows[row + 1].push_back(entry.column->to_text(row));
    }
  }
  std::erase(rows, std::vector<std::string>());
  return rows;
}

}  // namespace scpipe
