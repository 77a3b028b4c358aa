#include "io/anndata/frame_reader.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace scpipe::h5ad {
namespace {

using tree::Node;
using tree::NodePtr;

constexpr std::string_view kCategoriesSuffix = "_categories";

std::vector<int64_t> read_integers(const Node& list, Range rows) {
  const Array numbers = list.read_numbers(rows);
  std::vector<int64_t> integers(numbers.size());
  tree::to_integers(numbers.span(), integers.data());
  return integers;
}

// R's libraries write logical vectors as FALSE, TRUE and NA, and factors by their levels.
Column from_enumeration(const Node& list, Range rows) {
  std::vector<tree::ValueType::Label> labels = list.type().labels;
  std::ranges::sort(labels, [](const auto& a, const auto& b) { return a.value < b.value; });
  Strings names;
  std::map<int64_t, int32_t> code_of;
  for (const auto& label : labels) {
    code_of[label.value] = static_cast<int32_t>(names.size());
    names.push_back(label.name);
  }
  std::vector<int32_t> codes;
  for (const int64_t value : read_integers(list, rows)) {
    const auto code = code_of.find(value);
    codes.push_back(code == code_of.end() ? -1 : code->second);
  }
  const auto is_logical = [](const auto& label) {
    return label.name == "FALSE" || label.name == "TRUE" || label.name == "NA";
  };
  if (!std::ranges::all_of(labels, is_logical)) {
    return Column::categorical(Array::of(codes), Column::of_text(std::move(names)));
  }
  Column column = Column::numeric(Array::zeros(DType::boolean, {rows.size()}));
  column.nullable = true;
  for (size_t row = 0; row < codes.size(); ++row) {
    const std::string_view name = codes[row] < 0 ? "NA" : names[codes[row]];
    column.values.as<uint8_t>()[row] = name == "TRUE" ? 1 : 0;
    column.missing.push_back(name == "NA" ? 1 : 0);
  }
  return column;
}

Column read_list(const Node& list, Range rows) {
  const tree::ValueType& type = list.type();
  if (list.row_size() != 1) throw UnsupportedElement(list.key() + " has several values in a row");
  if (type.is_text()) return Column::of_text(list.read_text(rows));
  if (!list.is_number()) throw UnsupportedElement(list.key() + " holds neither numbers nor text");
  if (!type.labels.empty()) return from_enumeration(list, rows);
  Array values = list.read_numbers(rows);
  values.shape = {rows.size()};
  return Column::numeric(std::move(values));
}

Column read_nullable(const Node& group, Range rows) {
  const NodePtr values = group.at("values");
  Column column = read_list(*values, rows);
  const NodePtr mask = group.find("mask");
  if (!mask) return column;
  if (mask->rows() != values->rows() || mask->row_size() != 1) {
    group.damaged("has a mask that doesn't fit its values");
  }
  const Array marks = mask->read_numbers(rows);
  column.missing.resize(rows.size());
  for (size_t row = 0; row < marks.size(); ++row) column.missing[row] |= marks.number(row) != 0;
  if (column.kind == Column::Kind::numeric && is_float(column.values.type)) {
    with_type(column.values.type, [&](auto zero) {
      using Value = decltype(zero);
      for (size_t row = 0; row < marks.size(); ++row) {
        if (column.missing[row] == 0) continue;
        column.values.as<Value>()[row] = std::numeric_limits<Value>::quiet_NaN();
      }
    });
    column.missing.clear();
    return column;
  }
  column.nullable = true;
  // Some writers store booleans as integers.
  if (group.text("encoding-type") == "nullable-boolean" && column.kind == Column::Kind::numeric) {
    Array truths = Array::zeros(DType::boolean, {rows.size()});
    for (size_t row = 0; row < truths.size(); ++row) {
      truths.as<uint8_t>()[row] = column.values.number(row) != 0 ? 1 : 0;
    }
    column.values = std::move(truths);
  }
  return column;
}

// `flagged` has the attribute `ordered`, if any.
Column read_categorical(const Node& codes, const Node& categories, const Node& flagged,
                        Range rows) {
  if (codes.row_size() != 1) throw UnsupportedElement(codes.key() + " has several values in a row");
  const NodePtr list =
      categories.is_group() ? categories.at("values") : categories.shared_from_this();
  Column levels = read_list(*list, list->all_rows());
  if (levels.kind == Column::Kind::categorical) {
    throw UnsupportedElement(categories.key() + " is an enumeration");
  }
  levels.nullable = false;
  levels.missing.clear();
  Array narrow = Array::zeros(DType::i32, {rows.size()});
  const Array stored = codes.read_numbers(rows);
  const auto count = static_cast<double>(levels.size());
  with_type(stored.type, [&](auto zero) {
    int32_t* next = narrow.as<int32_t>().data();
    for (const auto value : stored.as<decltype(zero)>()) {
      const auto code = static_cast<double>(value);
      if (code >= count) {
        codes.damaged(fmt::format("has the code {}, but only {} categories", code, count));
      }
      *next++ = code >= 0 ? static_cast<int32_t>(code) : -1;
    }
  });
  Column column = Column::categorical(std::move(narrow), std::move(levels));
  column.ordered = flagged.integers("ordered") == std::vector<int64_t>{1};
  return column;
}

// Makes a column of R's integers nullable if any row of it, read or not, is NA.
void mark_missing_integers(const Node& list, Column& column) {
  constexpr int32_t kMissing = std::numeric_limits<int32_t>::min();
  if (column.kind != Column::Kind::numeric || column.values.type != DType::i32) return;
  const Array all = list.read_numbers(list.all_rows());
  const auto values = all.as<int32_t>();
  if (!contains(values, kMissing)) return;
  column.nullable = true;
  for (int32_t& value : column.values.as<int32_t>()) {
    column.missing.push_back(value == kMissing ? 1 : 0);
    if (value == kMissing) value = 0;
  }
}

std::string find_index(const Node& frame) {
  if (frame.is_records()) return frame.names().at(0);
  if (std::string named = frame.text("_index"); !named.empty()) return named;
  for (const char* usual : {"_index", "index"}) {
    if (frame.has(usual)) return usual;
  }
  return {};
}

}  // namespace

int64_t column_rows(const Node& column) {
  if (!column.is_group()) return column.rows();
  const bool is_nullable =
      column.has("values") &&
      (column.has("mask") || column.text("encoding-type").starts_with("nullable-"));
  if (is_nullable) return column.at("values")->rows();
  if (column.has("codes")) return column.at("codes")->rows();
  throw UnsupportedElement(fmt::format("{} has the encoding '{}', which is not that of a column",
                                       column.key(), column.text("encoding-type")));
}

Column read_column(const Node& column, Range rows) {
  if (!column.is_group()) return read_list(column, rows);
  if (!column.has("codes")) return read_nullable(column, rows);
  return read_categorical(*column.at("codes"), *column.at("categories"), column, rows);
}

FrameReader::FrameReader(NodePtr frame, Dialect dialect)
    : frame_(std::move(frame)), dialect_(std::move(dialect)) {
  if (!frame_->is_group() && !(frame_->is_records() && frame_->shape().size() == 1)) {
    throw UnsupportedElement(frame_->key() + " is not a data frame");
  }
  index_key_ = find_index(*frame_);
  if (!index_key_.empty()) {
    const NodePtr index = frame_->at(index_key_);
    rows_ = column_rows(*index);
    if (!index->is_group()) index->check_claim();
  } else if (const std::vector<std::string> names = column_names(); !names.empty()) {
    rows_ = column_rows(*frame_->at(names[0]));
  }
}

Strings FrameReader::index(Range rows) const {
  Strings names;
  if (index_key_.empty()) {
    for (int64_t row = rows.begin; row < rows.end; ++row) names.push_back(std::to_string(row));
    return names;
  }
  Column stored = column(index_key_, rows);
  if (stored.kind == Column::Kind::text) return std::move(stored.text);
  for (size_t row = 0; row < stored.size(); ++row) names.push_back(stored.to_text(row));
  return names;
}

Table FrameReader::columns(Range rows, std::vector<std::string>* left_out) const {
  Table table;
  const bool is_unnamed =
      index_key_ == "_index" ||
      (frame_->is_records() &&
       (index_key_ == "index" || index_key_ == "obs_names" || index_key_ == "var_names"));
  if (!is_unnamed) table.index_name = index_key_;
  for (const std::string& name : column_names()) {
    try {
      table.set(name, column(name, rows));
    } catch (const UnsupportedElement& fault) {
      if (left_out == nullptr) throw;
      left_out->push_back(fmt::format("the column '{}' is left out: {}", name, fault.what()));
    }
  }
  return table;
}

std::optional<Column> FrameReader::find(const std::string& name) const {
  if (!contains(column_names(), name)) return std::nullopt;
  return column(name, {0, rows_});
}

std::vector<std::string> FrameReader::column_names() const {
  const bool is_listed = frame_->has_attribute("column-order");
  std::vector<std::string> names = is_listed ? frame_->texts("column-order") : frame_->names();
  // A named index that is also listed is a column too.
  std::erase_if(names, [&](const std::string& name) {
    return name == "__categories" || (name == index_key_ && (!is_listed || name == "_index"));
  });
  return names;
}

bool FrameReader::has_categories_apart(const std::string& name) const {
  if (!frame_->is_records() || !frame_->has(name) || !dialect_.categories) return false;
  const auto categories = dialect_.categories->find(name + std::string(kCategoriesSuffix));
  const NodePtr codes = frame_->at(name);
  if (!categories || categories->is_group() || !codes->is_number() ||
      is_float(codes->type().number)) {
    return false;
  }
  // obs and var share these keys, so the categories may be those of the other's column.
  const std::vector<int64_t> all = read_integers(*codes, codes->all_rows());
  return all.empty() || *std::max_element(all.begin(), all.end()) < categories->rows();
}

Column FrameReader::column(const std::string& name, Range rows) const {
  const NodePtr node = frame_->find(name);
  if (!node) throw UnsupportedElement(frame_->key() + " lists it, but doesn't hold it");
  if (const int64_t length = column_rows(*node); length != rows_) {
    node->damaged(fmt::format("has {} rows, but {} has {}", length, frame_->key(), rows_));
  }
  if (node->is_number()) {
    if (has_categories_apart(name)) {
      const NodePtr categories = dialect_.categories->at(name + std::string(kCategoriesSuffix));
      return read_categorical(*node, *categories, *categories, rows);
    }
    // By name, since R's writers leave out the attribute that refers to them.
    if (const auto categories = frame_->find("__categories/" + name)) {
      return read_categorical(*node, *categories, *categories, rows);
    }
  }
  Column column = read_column(*node, rows);
  if (dialect_.from_r && !node->is_group()) mark_missing_integers(*node, column);
  return column;
}

}  // namespace scpipe::h5ad
