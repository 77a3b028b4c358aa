#include <array>

#include "app/inspect/file_facts.hpp"
#include "app/inspect/inspect.hpp"
#include "core/json.hpp"

namespace scpipe::inspect {
namespace {

Json or_null(std::optional<int64_t> number) {
  return number ? Json(*number) : Json(nullptr);
}

Json or_null(const std::string& text) {
  return text.empty() ? Json(nullptr) : Json(text);
}

Json mitochondrial_json(const std::optional<Mitochondrial>& found) {
  if (!found) return nullptr;
  return {{"pattern", found->pattern}, {"column", or_null(found->column)}, {"genes", found->names}};
}

Json matrix_json(const FileFacts& file, const MatrixFacts& matrix) {
  constexpr std::array kKinds{"counts", "fractions", "normalised", "logged",
                              "scaled", "mixed",     "zeros",      "not_finite"};
  if (!matrix.fault.empty()) return {{"error", matrix.fault}};
  const MatrixSample& sample = matrix.sample;
  const GeneFacts* genes = matrix.genes.get();
  return {{"genes", genes != nullptr ? Json(genes->var.index.size()) : Json(nullptr)},
          {"dtype", type_name(matrix.type)},
          {"stored_values", or_null(sample.stored_values)},
          {"sampled", !sample.is_whole},
          {"values_read", sample.nonzeros},
          {"nonzeros", or_null(likely_nonzeros(file, sample))},
          {"largest", sample.traits.largest},
          {"looks_like", kKinds.at(static_cast<size_t>(matrix.kind()))},
          {"var_columns", genes != nullptr ? Json(genes->var.names()) : Json(nullptr)},
          {"mitochondrial",
           genes != nullptr ? mitochondrial_json(genes->mitochondrial) : Json(nullptr)}};
}

Json file_json(const FileFacts& file) {
  if (!file.fault.empty()) return {{"path", file.path.string()}, {"error", file.fault}};
  Json matrices = Json::object();
  for (const MatrixFacts& matrix : file.matrices) matrices[matrix.key] = matrix_json(file, matrix);
  Json obs = Json::object();
  for (const ColumnFacts& column : file.obs) {
    obs[column.name] = {{"type", column.type},
                        {"categories", or_null(column.categories)},
                        {"distinct", column.distinct > 0 ? Json(column.distinct) : Json(nullptr)},
                        {"examples", column.examples}};
  }
  return {{"path", file.path.string()},
          {"format", file.format},
          {"bytes", file.bytes},
          {"cells", or_null(file.cells)},
          {"genes", or_null(file.genes)},
          {"gene_table", or_null(file.gene_table.string())},
          {"matrices", matrices},
          {"obs", obs},
          {"obs_rows_read", file.obs_rows_read},
          {"other_keys", file.other_keys},
          {"notes", file.notes}};
}

}  // namespace

std::string as_json(const std::vector<FileFacts>& files) {
  Json list = Json::array();
  for (const FileFacts& file : files) list.push_back(file_json(file));
  // In ASCII, so that it is as safe on a terminal as the text.
  return Json{{"files", list}}.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace scpipe::inspect
