#include "io/anndata/writer/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "core/log.hpp"
#include "io/anndata/writer/legal_text.hpp"
#include "io/anndata/writer/missing_text.hpp"

namespace scpipe::output {
namespace {

// Every rank holds the categories that are made from text.
constexpr size_t kMostMadeCategories = size_t{1} << 22;

int64_t length(size_t size) {
  return static_cast<int64_t>(size);
}

// The type that pandas gives the codes.
DType code_type(size_t categories) {
  if (categories < INT8_MAX) return DType::i8;
  return categories < INT16_MAX ? DType::i16 : DType::i32;
}

bool are_distinct(const Strings& strings) {
  std::unordered_set<std::string_view> seen;
  for (size_t i = 0; i < strings.size(); ++i) {
    if (!seen.insert(strings[i]).second) return false;
  }
  return true;
}

// A record's fields are plain numbers or text.
Column as_field(const Column& column, const std::string& path) {
  if (column.kind == Column::Kind::numeric) {
    std::vector<double> numbers(column.size());
    for (size_t row = 0; row < numbers.size(); ++row) {
      numbers[row] = column.is_missing(row) ? NAN : column.values.number(row);
    }
    return Column::numeric(Array::of(numbers));
  }
  Strings text;
  for (size_t row = 0; row < column.size(); ++row) text.push_back(column.to_text(row));
  std::optional<Strings> legal = repaired(text);
  if (legal) warn_of_repaired_text(path);
  return Column::of_text(legal ? std::move(*legal) : std::move(text));
}

// The fields of a large marker table refer to one copy of each gene's name. A small table has a
// copy for each, as h5py makes them, so that it can be overwritten in place.
bool shares_its_text(const Table& fields) {
  constexpr size_t kMostCopies = 1'000'000;
  const Column& first = *fields.columns.at(0).column;
  const auto is_like_first = [&](const Table::Entry& field) {
    return field.column->categories == first.categories &&
           std::ranges::min(field.column->values.as<int32_t>()) >= 0;
  };
  return first.categories && first.categories->kind == Column::Kind::text &&
         fields.columns.size() * first.size() > kMostCopies && !repaired(first.categories->text) &&
         std::ranges::all_of(fields.columns, is_like_first);
}

// HDF5 describes a compound type in at most 64 KB.
bool fits_a_compound(const Table& fields) {
  constexpr size_t kMostBytes = 60'000;
  constexpr size_t kFieldBytes = 48;
  size_t bytes = 0;
  for (const Table::Entry& field : fields.columns) bytes += field.name.size() + kFieldBytes;
  return bytes > 0 && bytes <= kMostBytes;
}

// Whether anndata takes it as an entry of obsm, varm or varp, after changing its form if need be.
bool make_aligned(const std::string& path, Element& element) {
  if (Records* records = element.get<Records>()) {
    log::warn("{} is a record array, and is written as a table", path);
    element = Element{Table(std::move(records->fields))};
  } else if (Column* column = element.get<Column>()) {
    Table table;
    table.set("0", std::move(*column));
    element = Element{std::move(table)};
  }
  if (const Array* array = element.get<Array>()) return !array->shape.empty();
  if (const TextArray* text = element.get<TextArray>()) return !text->shape.empty();
  return element.get<Table>() != nullptr || element.get<SparseArray>() != nullptr;
}

}  // namespace

std::vector<Attribute> encoded_as(const std::string& type) {
  const bool first_version = type == "anndata" || type == "MuData" || type == "raw" ||
                             type == "dict" || type == "null" || type == "csr_matrix" ||
                             type.starts_with("nullable");
  return {{"encoding-type", type},
          {"encoding-version", std::string(first_version ? "0.1.0" : "0.2.0")}};
}

void Encoder::group(const std::string& path, const std::string& encoding) {
  nodes_.push_back({path, encoded_as(encoding), NewNode::Group{}});
}

void Encoder::element(const std::string& path, Element element) {
  if (auto* values = element.get<Array>()) {
    array(path, std::move(*values));
  } else if (auto* texts = element.get<TextArray>()) {
    text(path, std::make_shared<Strings>(std::move(texts->strings)), texts->shape);
  } else if (auto* series = element.get<Column>()) {
    column(path, std::make_shared<Column>(std::move(*series)));
  } else if (auto* frame = element.get<Table>()) {
    table(path, std::move(*frame));
  } else if (auto* rows = element.get<Records>()) {
    records(path, std::move(rows->fields));
  } else if (auto* matrix = element.get<SparseArray>()) {
    sparse(path, std::move(*matrix));
  } else if (auto* entries = element.get<Mapping>()) {
    mapping(path, std::move(*entries));
  } else if (keep_none_) {
    nodes_.push_back({path, encoded_as("null"), NewNode::Null{}});
  }
}

void Encoder::array(const std::string& path, Array array) {
  const auto held = std::make_shared<const Array>(std::move(array));
  nodes_.push_back({path, encoded_as(held->shape.empty() ? "numeric-scalar" : "array"),
                    NewNode::Numbers{held->shape, held->type, held->span(), held, true},
                    rows_ != nullptr});
}

void Encoder::numbers(const std::string& path, TypedSpan values, DType stored_type,
                      std::shared_ptr<const void> holder) {
  nodes_.push_back({path, encoded_as("array"),
                    NewNode::Numbers{{length(values.size)}, stored_type, values, std::move(holder)},
                    rows_ != nullptr});
}

void Encoder::text(const std::string& path, std::shared_ptr<const Strings> strings,
                   std::vector<int64_t> shape) {
  std::optional<Strings> legal = repaired(*strings);
  if (ranks().max(legal ? 1 : 0) != 0) warn_of_repaired_text(path);
  if (legal) strings = std::make_shared<Strings>(std::move(*legal));
  const std::string encoding = shape.empty() ? "string" : "string-array";
  nodes_.push_back({path, encoded_as(encoding), NewNode::Text{std::move(shape), std::move(strings)},
                    rows_ != nullptr});
}

void Encoder::column(const std::string& path, const SharedColumn& column) {
  if (column->kind == Column::Kind::categorical) return categorical(path, column);
  const bool is_text = column->kind == Column::Kind::text;
  bool masked = column->nullable && (is_text || !is_float(column->values.type));
  if (masked && is_text) masked = ranks().sum(count_kept(column->missing)) > 0;
  if (masked && is_text) {
    if (std::optional<Column> coded = as_categorical(*column, kMostMadeCategories, ranks())) {
      return categorical(path, std::make_shared<Column>(std::move(*coded)));
    }
    log::warn("{} has missing values among more than {} texts; reading it takes anndata 0.11", path,
              with_commas(length(kMostMadeCategories)));
  }

  if (masked) {
    const char* kind = column->is_boolean() ? "nullable-boolean" : "nullable-integer";
    group(path, is_text ? "nullable-string-array" : kind);
    const TypedSpan mask{column->missing.data(), column->missing.size(), DType::boolean};
    numbers(path + "/mask", mask, mask.type, column);
  }
  const std::string values_path = masked ? path + "/values" : path;
  if (is_text) {
    text(values_path, {column, &column->text}, {length(column->size())});
  } else {
    numbers(values_path, column->values.span(), column->values.type, column);
  }
}

void Encoder::categorical(const std::string& path, const SharedColumn& column) {
  group(path, "categorical");
  nodes_.back().attributes.push_back({"ordered", column->ordered});

  Column categories = *column->categories;
  categories.nullable = false;
  if (const std::optional<Strings> legal = repaired(categories.text)) {
    warn_of_repaired_text(path);
    std::vector<std::string> distinct = legal->to_vector();
    std::unordered_set<std::string> taken;
    for (std::string& category : distinct) {
      while (!taken.insert(category).second) category += '_';
    }
    categories.text = Strings(distinct);
  }
  // An order is known only from the whole list.
  if (rows_ != nullptr && rows_->categories != nullptr && !column->ordered) {
    const auto codes = std::make_shared<Array>(column->values);
    if (const auto most = rows_->categories->add(path, categories, codes->as<int32_t>())) {
      return numbers(path + "/codes", codes->span(), code_type(*most), codes);
    }
  }
  numbers(path + "/codes", column->values.span(), code_type(categories.size()), column);
  Encoder(nodes_, keep_none_).element(path + "/categories", {std::move(categories)});
}

// anndata lets a column have the index's name only if it stays equal to the index when saved.
bool Encoder::is_index(const Column& column, const Strings& index) {
  const bool plain = column.kind == Column::Kind::text && count_kept(column.missing) == 0;
  if (rows_ == nullptr) return plain && column.text == index && are_distinct(index);
  return ranks().min(plain && rows_->are_names(column.text) ? 1 : 0) != 0;
}

void Encoder::index(const std::string& path, Table& table) {
  const size_t rows = table.columns.empty() ? 0 : table.columns[0].column->size();
  if (rows_ != nullptr) {
    nodes_.push_back({path, {}, NewNode::Link{rows_->names_path}});
  } else if (table.index.empty() && rows > 0) {
    std::vector<int64_t> positions(rows);
    std::iota(positions.begin(), positions.end(), 0);
    array(path, Array::of(positions));
  } else {
    const auto names = std::make_shared<const Strings>(std::move(table.index));
    text(path, names, {length(names->size())});
  }
}

void Encoder::table(const std::string& path, Table table) {
  const std::vector<std::string> names = legal_names(table.names(), NameOf::column, path);
  std::string index_name = "_index";
  if (!table.index_name.empty()) index_name = legal_names({table.index_name}, NameOf::key, path)[0];
  const size_t twin = std::find(names.begin(), names.end(), index_name) - names.begin();
  if (twin < names.size() && !is_index(*table.columns[twin].column, table.index)) {
    log::warn("the index of {} is written without its name, which the column '{}' has too", path,
              index_name);
    index_name = "_index";
  }

  group(path, "dataframe");
  nodes_.back().attributes.push_back({"_index", index_name});
  nodes_.back().attributes.push_back({"column-order", names});
  index(path + "/" + index_name, table);
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != index_name) column(path + "/" + names[i], table.columns[i].column);
  }
}

void Encoder::records(const std::string& path, Table fields) {
  const bool fits = fits_a_compound(fields);
  const bool shares = fits && shares_its_text(fields);
  for (auto& [name, column] : fields.columns) {
    const bool stays = fits ? shares || (column->kind == Column::Kind::numeric && !column->nullable)
                            : !column->categories;
    if (!stays) column = std::make_shared<Column>(as_field(*column, path));
  }
  if (!fits) {
    log::warn("{} has {} fields, which a record array can't hold; it is written as a table", path,
              fields.columns.size());
    return table(path, std::move(fields));
  }
  const std::vector<std::string> names = legal_names(fields.names(), NameOf::field, path);
  NewNode::Compound compound;
  for (size_t i = 0; i < names.size(); ++i) {
    compound.fields.columns.push_back({names[i], fields.columns[i].column});
  }
  nodes_.push_back({path, encoded_as("rec-array"), std::move(compound)});
}

void Encoder::sparse(const std::string& path, SparseArray matrix) {
  const auto held = std::make_shared<const SparseArray>(std::move(matrix));
  const DType index_type = held->offsets.back() > INT32_MAX ? DType::i64 : DType::i32;
  group(path, "csr_matrix");
  nodes_.back().attributes.push_back(
      {"shape", std::vector{length(held->offsets.size()) - 1, held->columns}});
  numbers(path + "/data", held->values.span(), held->values.type, held);
  numbers(path + "/indices", TypedSpan::of(held->indices.data(), held->indices.size()), index_type,
          held);
  numbers(path + "/indptr", TypedSpan::of(held->offsets.data(), held->offsets.size()), index_type,
          held);
}

void Encoder::mapping(const std::string& path, Mapping mapping) {
  group(path, "dict");
  const std::vector<std::string> names = legal_names(mapping.names(), NameOf::key, path);
  for (size_t i = 0; i < names.size(); ++i) {
    element(path + "/" + names[i], std::move(mapping.entries[i].element));
  }
}

Mapping Encoder::aligned(const std::string& path, Mapping mapping, const Strings& index) {
  group(path, "dict");
  Mapping matrices;
  const std::vector<std::string> names = legal_names(mapping.names(), NameOf::key, path);
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string entry_path = path + "/" + names[i];
    Element& entry = mapping.entries[i].element;
    if (!make_aligned(entry_path, entry)) {
      log::warn("{} is left out: anndata takes only arrays, matrices and tables there", entry_path);
    } else if (rows_ != nullptr && entry.get<SparseArray>() != nullptr) {
      matrices.set(entry_path, std::move(entry));
    } else {
      if (auto* frame = entry.get<Table>()) frame->index = index;
      element(entry_path, std::move(entry));
    }
  }
  return matrices;
}

}  // namespace scpipe::output
