#include "io/parquet/fields.hpp"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/properties.h>

#include <algorithm>

#include "io/parquet/chunk_reader.hpp"

namespace scpipe::pq {
namespace {

Field::Kind kind_of(const parquet::ColumnDescriptor& column) {
  if (holds_text(column)) return Field::Kind::text;
  const std::optional<DType> type = decoded_type(column);
  if (column.logical_type()->is_float16() || column.logical_type()->is_decimal()) {
    return Field::Kind::real;
  }
  if (!type || type == DType::boolean) return Field::Kind::other;
  return is_float(*type) ? Field::Kind::real : Field::Kind::integer;
}

bool is_plain_list(const parquet::ColumnDescriptor& column, const parquet::schema::Node& root) {
  if (column.max_repetition_level() != 1) return false;
  for (const parquet::schema::Node* node = &root; node->is_group();) {
    const auto* group = static_cast<const parquet::schema::GroupNode*>(node);
    if (group->field_count() != 1) return false;
    node = group->field(0).get();
  }
  return true;
}

// Parquet has no categorical type; Arrow's writers note it in the footer.
void mark_categoricals(const parquet::FileMetaData& metadata, std::vector<Field>& fields) {
  const auto is_text = [](const Field& field) { return field.kind == Field::Kind::text; };
  if (std::ranges::count_if(fields, is_text) == 0) return;
  parquet::arrow::SchemaManifest manifest;
  if (!parquet::arrow::SchemaManifest::Make(metadata.schema(), metadata.key_value_metadata(),
                                            parquet::default_arrow_reader_properties(), &manifest)
           .ok()) {
    return;
  }
  for (Field& field : fields) {
    const parquet::arrow::SchemaField* described = nullptr;
    if (!is_text(field) || !manifest.GetColumnField(field.column, &described).ok()) continue;
    const arrow::DataType& type = *described->field->type();
    field.is_categorical = type.id() == arrow::Type::DICTIONARY;
    field.is_ordered =
        field.is_categorical && static_cast<const arrow::DictionaryType&>(type).ordered();
  }
}

}  // namespace

const Field* Fields::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(all, [&](const Field& field) { return field.name == name; });
  return found == all.end() ? nullptr : &*found;
}

std::vector<std::string> Fields::names() const {
  return mapped(all, &Field::name);
}

bool Fields::is_index(const Field& field) const {
  return is_unnamed_index(field.name) || contains(index.columns, field.name);
}

Fields describe_fields(const Footer& footer) {
  const parquet::FileMetaData& metadata = *footer.metadata;
  Fields fields;
  for (int index = 0; index < metadata.num_columns(); ++index) {
    const parquet::ColumnDescriptor& column = footer.column(index);
    const parquet::schema::Node& root = *metadata.schema()->GetColumnRoot(index);
    Field field{.name = root.name(), .column = index, .kind = kind_of(column)};
    if (column.max_repetition_level() > 0) {
      field.shape = is_plain_list(column, root) ? Field::Shape::list : Field::Shape::nested;
    } else if (root.is_group()) {
      field.name = column.path()->ToDotString();
    }
    fields.all.push_back(std::move(field));
  }
  mark_categoricals(metadata, fields.all);
  if (const auto& notes = metadata.key_value_metadata()) {
    const int place = notes->FindKey("pandas");
    if (place >= 0) fields.index = parse_pandas_index(notes->value(place));
  }
  return fields;
}

}  // namespace scpipe::pq
