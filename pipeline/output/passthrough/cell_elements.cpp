#include "pipeline/output/passthrough/cell_elements.hpp"

#include <algorithm>

#include "core/columns.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/wire.hpp"
#include "pipeline/input/stack_tables.hpp"

namespace scpipe::passthrough {
namespace {

bool can_stack(const Element& a, const Element& b) {
  if (a.value.index() != b.value.index()) return false;
  if (const auto* array = a.get<Array>()) return array->shape == b.get<Array>()->shape;
  if (const auto* texts = a.get<TextArray>()) return texts->shape == b.get<TextArray>()->shape;
  if (const auto* matrix = a.get<SparseArray>())
    return matrix->columns == b.get<SparseArray>()->columns;
  return a.get<Table>() != nullptr;
}

const Array* numbers_of(const Element& element) {
  const auto* matrix = element.get<SparseArray>();
  return matrix != nullptr ? &matrix->values : element.get<Array>();
}

DType common_type(const std::vector<Element>& forms) {
  DType type = DType::boolean;
  for (const Element& form : forms) {
    if (const Array* numbers = numbers_of(form)) type = promoted(type, numbers->type);
  }
  return type;
}

// The parts' numbers in one dimension.
Array stack_numbers(const std::vector<Element>& parts, DType type) {
  int64_t size = 0;
  for (const Element& part : parts) size += static_cast<int64_t>(numbers_of(part)->size());
  Array stacked = Array::zeros(type, {size});
  with_type(type, [&](auto to_zero) {
    auto next = stacked.as<decltype(to_zero)>().begin();
    for (const Element& part : parts) {
      const Array& from = *numbers_of(part);
      with_type(from.type, [&](auto zero) {
        next = std::copy_n(from.as<decltype(zero)>().begin(), from.size(), next);
      });
    }
  });
  return stacked;
}

Element stack_arrays(const std::vector<Element>& parts, Element stacked, DType type, int64_t rows) {
  if (auto* array = stacked.get<Array>()) {
    array->shape.at(0) = rows;
    array->type = type;
    array->bytes = stack_numbers(parts, type).bytes;
  } else if (auto* texts = stacked.get<TextArray>()) {
    texts->shape.at(0) = rows;
    for (const Element& part : parts) texts->strings.append(part.get<TextArray>()->strings);
  } else if (auto* matrix = stacked.get<SparseArray>()) {
    matrix->values = stack_numbers(parts, type);
    for (const Element& element : parts) {
      const SparseArray& part = *element.get<SparseArray>();
      const int64_t before = matrix->offsets.back();
      for (size_t row = 1; row < part.offsets.size(); ++row)
        matrix->offsets.push_back(before + part.offsets[row]);
      matrix->indices.insert(matrix->indices.end(), part.indices.begin(), part.indices.end());
    }
  }
  return stacked;
}

}  // namespace

std::optional<CellElement> CellElement::survey(const Key& key, CopyContext& context) {
  const std::vector<ShardPiece>& pieces = context.input.my_pieces();
  std::vector<Element> forms(pieces.size());
  if (!context.attempt(key.output, CopyContext::Pieces::first_of_shard, [&](size_t i) {
        forms[i] = (*pieces[i].file)->other_rows(key.stored[pieces[i].shard], {});
      })) {
    return std::nullopt;
  }
  if (!pieces.empty() && pieces[0].rows.begin > 0) forms.erase(forms.begin());
  forms = all_gather_values(context.ranks, std::move(forms));
  const auto fits = [&](const Element& form) { return can_stack(forms[0], form); };
  if (forms.size() > 1 && !std::ranges::all_of(forms, fits)) {
    context.left_out.add(key.output, "its form differs between the shards");
    return std::nullopt;
  }
  return CellElement(key, std::move(forms));
}

std::optional<int64_t> CellElement::width() const {
  const auto* array = forms_[0].get<Array>();
  if (array == nullptr || array->shape.size() != 2) return std::nullopt;
  return array->shape[1];
}

int64_t CellElement::bytes_per_cell(size_t pieces) const {
  size_t bytes = 0;
  if (const auto* array = forms_[0].get<Array>())
    bytes = array->row_size() * size_of(common_type(forms_));
  if (const auto* table = forms_[0].get<Table>()) bytes = table->columns.size() * sizeof(double);
  return static_cast<int64_t>(pieces > 1 ? 2 * bytes : bytes);
}

Element CellElement::read(CopyContext& context) const {
  const std::vector<ShardPiece>& pieces = context.input.my_pieces();
  const int threads = context.config.read.threads;
  std::vector<Element> parts(pieces.size());
  parallel_for(pieces.size(), threads, [&](size_t i, int) {
    const WatchedShard& file = *pieces[i].file;
    try {
      parts[i] = file.guarded(
          [&] { return file->other_rows(key_.stored[pieces[i].shard], pieces[i].rows); });
    } catch (const UnsupportedElement& fault) {
      throw UserError("{}: {}; leave obsm out of input.carry", file.path().string(), fault.what());
    }
    if (auto* table = parts[i].get<Table>()) table->index = {};
  });
  if (forms_.size() == 1 && parts.empty()) return forms_[0];
  if (forms_.size() == 1) return std::move(parts[0]);

  if (forms_[0].get<Table>() == nullptr) {
    const DType type = common_type(forms_);
    const Array* only = parts.size() == 1 ? numbers_of(parts[0]) : nullptr;
    if (only != nullptr && only->type == type) return std::move(parts[0]);
    return stack_arrays(parts, forms_[0], type, context.input.my_cells().size());
  }
  std::vector<TableSchema> schemas;
  for (const ShardInfo& shard : context.input.shards()) {
    if (!shard.cells.empty())
      schemas.push_back({forms_[schemas.size()].get<Table>(), shard.cells.size()});
  }
  std::vector<Table> tables;
  tables.reserve(parts.size());
  for (Element& part : parts) tables.push_back(std::move(*part.get<Table>()));
  return {stack_tables(schemas, pieces, std::move(tables), key_.output, threads, context.ranks)};
}

}  // namespace scpipe::passthrough
