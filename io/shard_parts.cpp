#include "io/shard_parts.hpp"

#include <fmt/ranges.h>

#include <numeric>
#include <unordered_map>

#include "core/columns.hpp"
#include "core/error.hpp"
#include "io/matrix_sample.hpp"
#include "io/shard_checks.hpp"

namespace scpipe {
namespace {

class PartsShard final : public Shard {
 public:
  PartsShard(ShardParts parts, const ReadOptions& options) : parts_(std::move(parts)) {
    const std::vector<std::string> keys = mapped(parts_.matrices, &ShardParts::Matrix::key);
    const auto chosen = std::ranges::find_first_of(options.matrix, keys);
    // open_shard() judges a format that has one matrix.
    if (chosen == options.matrix.end() && keys.size() > 1 &&
        !contains(options.matrix, kAnyMatrix)) {
      throw UserError("{} has no {}; set input.matrix to one that it has: {}",
                      parts_.files.at(0).string(), fmt::join(options.matrix, " or "),
                      fmt::join(keys, ", "));
    }
    key_ = chosen == options.matrix.end() ? keys.at(0) : *chosen;
    matrix_ = some_columns(key_, nullptr);
  }

  std::string format() const override { return parts_.format; }
  std::vector<std::filesystem::path> files() const override { return parts_.files; }
  int64_t cells() const override { return parts_.cells; }
  std::shared_ptr<MatrixSource> matrix() override { return matrix_; }
  std::string matrix_key() const override { return key_; }
  std::vector<std::string> warnings() override { return parts_.warnings; }

  Table var() override {
    Table table = parts_.var();
    check_name_lengths(table.index, "gene", parts_.files[0]);
    return table;
  }

  Table obs(Range rows) override {
    return parts_.obs.columns.empty() ? Table() : rows_of(parts_.obs, numbers_of_rows(rows));
  }

  Strings cell_names(Range rows) override {
    Strings names = parts_.cell_names(rows);
    check_name_lengths(names, "cell", parts_.files[0]);
    return names;
  }

  std::vector<std::string> other_keys() override {
    std::vector<std::string> keys = mapped(parts_.matrices, &ShardParts::Matrix::key);
    std::erase(keys, key_);
    for (const std::string& name : parts_.obsm.names()) keys.push_back("obsm/" + name);
    return keys;
  }

  std::shared_ptr<MatrixSource> other_matrix(const std::string& key) override {
    return some_columns(key, nullptr);
  }

  Element other_rows(const std::string& key, Range rows) override {
    const Element* whole = parts_.obsm.find(key.substr(key.find('/') + 1));
    if (whole == nullptr) return Shard::other_rows(key, rows);
    Mask keep(parts_.cells);
    std::fill(keep.begin() + rows.begin, keep.begin() + rows.end, 1);
    Element part = *whole;
    part.keep_rows(keep);
    return part;
  }

  std::optional<Column> feature_types(const std::string& key) override {
    return key == "X" ? std::exchange(parts_.feature_types, std::nullopt) : std::nullopt;
  }

  std::shared_ptr<MatrixSource> some_columns(const std::string& key,
                                             const ColumnNumbers& numbers) override {
    const auto found = std::ranges::find(parts_.matrices, key, &ShardParts::Matrix::key);
    return found == parts_.matrices.end() ? Shard::other_matrix(key) : found->open(numbers);
  }

 private:
  ShardParts parts_;
  std::string key_;
  std::shared_ptr<MatrixSource> matrix_;
};

}  // namespace

std::unique_ptr<Shard> shard_of(ShardParts parts, const ReadOptions& options) {
  return std::make_unique<PartsShard>(std::move(parts), options);
}

std::vector<int32_t> numbers_of_rows(Range rows) {
  std::vector<int32_t> numbers(rows.size());
  std::iota(numbers.begin(), numbers.end(), static_cast<int32_t>(rows.begin));
  return numbers;
}

Strings rows_of(const Strings& strings, Range rows) {
  Strings part;
  for (int64_t row = rows.begin; row < rows.end; ++row) part.push_back(strings[row]);
  return part;
}

Table rows_of(const Table& table, std::span<const int32_t> rows) {
  Table part;
  for (const auto& [name, column] : table.columns) part.set(name, pick_rows(*column, rows));
  return part;
}

Strings text_of(const Column& column) {
  if (column.kind == Column::Kind::text) return column.text;
  Strings text;
  for (size_t row = 0; row < column.size(); ++row) text.push_back(column.to_text(row));
  return text;
}

std::vector<int32_t> places_of(const Strings& names, const Strings& among) {
  if (names == among) return numbers_of_rows({0, std::ssize(names)});
  std::unordered_map<std::string_view, int32_t> place_of(among.size());
  for (size_t i = 0; i < among.size(); ++i) place_of.emplace(among[i], i);
  std::vector<int32_t> places(names.size(), -1);
  for (size_t i = 0; i < names.size(); ++i) {
    if (const auto found = place_of.find(names[i]); found != place_of.end())
      places[i] = found->second;
  }
  return places;
}

}  // namespace scpipe
