#include "io/parquet/layout.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <span>

namespace scpipe::pq {
namespace {

using Shape = Field::Shape;

constexpr std::array kCellColumns{"soma_dim_0", "cell",      "cells",   "cell_id",
                                  "cell_index", "cell_name", "barcode", "cell_barcode",
                                  "obs_id",     "row",       "i"};
constexpr std::array kGeneColumns{
    "genes",      "gene_token_id", "soma_dim_1",  "gene",     "gene_id", "gene_ids",
    "gene_index", "gene_name",     "gene_symbol", "token_id", "tokens",  "indices",
    "feature",    "feature_id",    "var_id",      "col",      "column",  "j"};
constexpr std::array kValueColumns{
    "expressions", "gene_expression", "soma_data",  "value", "values",
    "count",       "counts",          "expression", "data",  "x"};

class Recogniser {
 public:
  Recogniser(const Fields& fields, const ReadOptions::Columns& given, std::string file)
      : fields_(fields), given_(given), file_(std::move(file)) {
    for (const Field& field : fields.all) {
      if (field.shape == Shape::list) lists_.push_back(&field);
      if (!fields.is_index(field)) plain_.push_back(&field);
    }
  }

  Layout run() {
    if (!find_lists() && !find_triplets()) refuse_if_unclear();
    if (layout_.kind != Layout::Kind::triplet) find_names();
    sort_the_rest();
    if (layout_.kind == Layout::Kind::wide && layout_.wide.empty()) {
      throw UserError("{} has no column of counts, only {}; leave it out of the input", file_,
                      fmt::join(fields_.names(), ", "));
    }
    return std::move(layout_);
  }

 private:
  const Field& named(std::string_view key, const std::string& name) const {
    if (const Field* field = fields_.find(name)) return *field;
    throw UserError("{} has no column '{}', which input.columns.{} names; {}", file_, name, key,
                    suggest(name, fields_.names()));
  }

  // The one that the config names or, in a file of another layout, one with a usual name.
  const Field* choose(const std::string& given, std::span<const char* const> usual,
                      Shape shape) const {
    const Field* field = given.empty() ? nullptr : fields_.find(given);
    if (field != nullptr) return field->shape == shape ? field : nullptr;
    for (const std::string_view name : usual) {
      field = fields_.find(name);
      if (field != nullptr && field->shape == shape) return field;
    }
    return nullptr;
  }

  bool has_given_columns() const {
    return std::ranges::any_of(fields_.all, [&](const Field& field) {
      return !field.name.empty() && (field.name == given_.cells || field.name == given_.genes ||
                                     field.name == given_.values);
    });
  }

  // A misspelt name must not fall back on another column.
  void require_given_columns(bool with_cells) const {
    if (with_cells && !given_.cells.empty()) named("cells", given_.cells);
    if (!given_.genes.empty()) named("genes", given_.genes);
    if (!given_.values.empty()) named("values", given_.values);
  }

  void use(Layout::Kind kind, const Field& genes, const Field& values) {
    require_given_columns(kind == Layout::Kind::triplet);
    if (genes.kind == Field::Kind::other || !values.is_number() || &genes == &values) {
      throw UserError(
          "{}: '{}' must hold gene numbers or names, and '{}' numbers; name the right "
          "columns in input.columns",
          file_, genes.name, values.name);
    }
    layout_.kind = kind;
    layout_.genes = genes;
    layout_.values = values;
    used_ = {&genes, &values};
  }

  bool find_lists() {
    const Field* genes = choose(given_.genes, kGeneColumns, Shape::list);
    const Field* values = choose(given_.values, kValueColumns, Shape::list);
    if (lists_.size() == 2) {
      const auto other = [&](const Field* one) { return lists_[lists_[0] == one ? 1 : 0]; };
      const auto is_real = [](const Field* field) { return field->kind == Field::Kind::real; };
      if (genes == nullptr && values == nullptr && is_real(lists_[0]) != is_real(lists_[1])) {
        values = lists_[is_real(lists_[0]) ? 0 : 1];
      }
      if (genes == nullptr && values != nullptr) genes = other(values);
      if (values == nullptr && genes != nullptr) values = other(genes);
    }
    if (genes == nullptr || values == nullptr) return false;
    use(Layout::Kind::list, *genes, *values);
    return true;
  }

  bool find_triplets() {
    const Field* cells = choose(given_.cells, kCellColumns, Shape::flat);
    const Field* genes = choose(given_.genes, kGeneColumns, Shape::flat);
    const Field* values = choose(given_.values, kValueColumns, Shape::flat);
    if (cells == nullptr || genes == nullptr || values == nullptr) return false;
    use(Layout::Kind::triplet, *genes, *values);
    if (cells->kind == Field::Kind::other || cells == genes || cells == values) {
      throw UserError("{}: '{}' must hold cell numbers or names; set input.columns.cells", file_,
                      cells->name);
    }
    layout_.cells = *cells;
    used_.push_back(cells);
    return true;
  }

  // Whatever is left would be read as wide, with the wrong columns for genes.
  void refuse_if_unclear() const {
    auto lists = mapped(lists_, [&](const Field* list) { return list->name; });
    if (has_given_columns() || !lists.empty()) require_given_columns(lists.empty());
    const auto numbers = std::ranges::count_if(plain_, [](const Field* field) {
      return field->shape == Shape::flat && field->is_number();
    });
    constexpr int kFewestGenesBesideLists = 50;
    if (!lists.empty() && numbers < kFewestGenesBesideLists) {
      throw UserError(
          "{} has the list columns {}; say which hold the genes and the values, as in "
          "`input: {{columns: {{genes: NAME, values: NAME}}}}`",
          file_, fmt::join(lists, ", "));
    }
    const auto holds_ids = [&](size_t i) { return plain_[i]->kind != Field::Kind::real; };
    const bool has_names =
        !given_.names.empty() || std::ranges::any_of(fields_.all, [&](const Field& field) {
          return fields_.is_index(field) && field.kind == Field::Kind::text;
        });
    if (has_given_columns() || (plain_.size() == 3 && holds_ids(0) && holds_ids(1) && !has_names)) {
      throw UserError(
          "{} may hold triplets; name their columns, as in `input: {{columns: {{cells: "
          "NAME, genes: NAME, values: NAME}}}}`, or, if it has a column for each "
          "gene, only `names`",
          file_);
    }
  }

  void find_names() {
    const Field* names =
        given_.names.empty() ? fields_.find("BARCODE_SUB_LIB_ID") : &named("names", given_.names);
    // X-Atlas/Orion's. It stays a column too, for joins by barcode.
    const Field* barcodes =
        layout_.kind == Layout::Kind::list ? fields_.find("cell_barcode") : nullptr;
    if (names == nullptr && barcodes != nullptr && barcodes->shape == Shape::flat) {
      layout_.names = *barcodes;
      return;
    }
    for (const Field& field : fields_.all) {
      if (names == nullptr && fields_.is_index(field)) names = &field;
    }
    if (names == nullptr) return;
    if (names->shape != Shape::flat) {
      throw UserError("{}: '{}' holds lists, so it can't name the cells; set input.columns.names",
                      file_, names->name);
    }
    layout_.names = *names;
    used_.push_back(names);
  }

  void sort_the_rest() {
    for (const Field& field : fields_.all) {
      if (contains(used_, &field)) continue;
      if (is_unnamed_index(field.name) && field.kind == Field::Kind::integer) continue;
      if (field.shape != Shape::flat || layout_.kind == Layout::Kind::triplet) {
        if (layout_.left_out.empty() || layout_.left_out.back() != field.name)
          layout_.left_out.push_back(field.name);
      } else if (layout_.kind == Layout::Kind::wide && field.is_number() &&
                 !fields_.is_index(field)) {
        layout_.wide.push_back(field);
      } else {
        layout_.obs.push_back(field);
      }
    }
  }

  const Fields& fields_;
  const ReadOptions::Columns& given_;
  std::string file_;
  std::vector<const Field*> lists_, plain_, used_;
  Layout layout_;
};

}  // namespace

Layout recognise_layout(const Fields& fields, const ReadOptions::Columns& given,
                        const std::filesystem::path& path) {
  return Recogniser(fields, given, path.string()).run();
}

}  // namespace scpipe::pq
