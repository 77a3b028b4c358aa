#include "io/anndata/writer/anndata_writer.hpp"

#include <optional>
#include <set>
#include <stdexcept>

#include "io/anndata/writer/encoder.hpp"
#include "io/anndata/writer/legal_text.hpp"
#include "io/anndata/writer/matrix_sinks.hpp"
#include "io/anndata/writer/mudata.hpp"

namespace scpipe {
namespace {

using output::encoded_as;
using output::NewNode;

// The names are written before the index's own name is known, and linked there at the end.
constexpr const char* kNamesPath = "cell-names";

// Lets finish() tell whether a column repeats the names, which are freed by then.
std::pair<size_t, size_t> fingerprint(const Strings& strings) {
  const std::hash<std::string_view> hash;
  const std::span<const std::byte> ends = std::as_bytes(std::span(strings.ends()));
  return {hash(strings.characters()),
          hash({reinterpret_cast<const char*>(ends.data()), ends.size()})};
}

}  // namespace

void AnnDataWriter::set_rows(const std::vector<int64_t>& rows_per_file) {
  if (files_) throw std::logic_error("set_rows comes once");
  files_ = make_sink_(rows_per_file);
  names_fingerprint_ = fingerprint({});
  names_ = &files_->add_text({kNamesPath, encoded_as("string-array")}, {0});
  files_->lay_out([&](size_t /*file*/) {
    return std::vector<NewNode>{{"/", encoded_as(is_mudata_ ? "MuData" : "anndata")},
                                {"layers", encoded_as("dict")},
                                {"obsm", encoded_as("dict")},
                                {"obsp", encoded_as("dict")}};
  });
}

MatrixSink& AnnDataWriter::add_sparse(const std::string& key, int64_t columns, DType type,
                                      std::span<const uint32_t> row_entries, bool is_like_x) {
  std::vector<int64_t> offsets{0};
  offsets.reserve(row_entries.size() + 1);
  for (const uint32_t entries : row_entries) offsets.push_back(offsets.back() + entries);
  return *sinks_.emplace_back(output::sparse_sink(files(), place_for(key), columns, type,
                                                  std::move(offsets), most_narrow_entries_,
                                                  is_like_x ? "X" : ""));
}

MatrixSink& AnnDataWriter::add_dense(const std::string& key, int64_t columns, DType type) {
  return *sinks_.emplace_back(output::dense_sink(files(), place_for(key), columns, type));
}

void AnnDataWriter::write_cell_names(Strings names) {
  const output::RowLayout& layout = files().layout();
  if (static_cast<int64_t>(names.size()) != layout.local_rows()) {
    throw std::logic_error("there must be a name for each of this rank's rows");
  }
  names_fingerprint_ = fingerprint(names);
  if (std::optional<Strings> legal = output::repaired(names)) {
    names = std::move(*legal);
    names_repaired_ = true;
  }
  for (size_t file = 0; file < layout.files(); ++file) names_->write(file, names);
}

void AnnDataWriter::finish(Annotations annotations) {
  if (ranks_.max(names_repaired_ ? 1 : 0) != 0) output::warn_of_repaired_text("a cell's name");
  std::vector<NewNode> nodes;
  output::OwnCategories categories(files().layout(), ranks_);
  const output::Encoder::Rows rows{
      ranks_, files().layout().files() > 1 ? &categories : nullptr, kNamesPath,
      [&](const Strings& text) { return fingerprint(text) == names_fingerprint_; }};
  output::Encoder by_rows(nodes, rows);
  by_rows.table("obs", std::move(annotations.obs));
  Mapping matrices = by_rows.aligned("obsm", std::move(annotations.obsm), {});

  output::Encoder whole(nodes, annotations.keep_none);
  categories.take_colours(annotations.uns);
  std::optional<output::MuDataLayout> mudata;
  if (is_mudata_) mudata.emplace(annotations.var.index, annotations.uns, matrix_names_["obsm"]);
  whole.aligned("varm", std::move(annotations.varm), annotations.var.index);
  whole.aligned("varp", std::move(annotations.varp), annotations.var.index);
  whole.table("var", std::move(annotations.var));
  whole.element("uns", {std::move(annotations.uns)});
  if (has_raw_) {
    whole.aligned("raw/varm", std::move(annotations.raw_varm), annotations.raw_var.index);
    whole.table("raw/var", std::move(annotations.raw_var));
  }

  std::set<std::string> laid_out{"obsm"};
  for (const std::string& name : matrix_names_["obsm"]) laid_out.insert("obsm/" + name);
  std::erase_if(nodes, [&](const NewNode& node) { return laid_out.contains(node.path); });
  files().write(nodes);
  for (size_t file = 0; file < files().layout().files(); ++file) {
    if (!files().layout().owns(file)) continue;
    std::vector<NewNode> own;
    output::Encoder encoder(own, false);
    for (auto& [path, list] : categories.of_file(file)) encoder.element(path, {std::move(list)});
    for (const auto& [path, texts] : annotations.one_for_each_file) {
      encoder.element(path, Element::texts({std::string(texts[file])}));
    }
    for (const NewNode& node : own) files().write_whole(file, node);
  }
  nodes.clear();  // frees their values
  for (Mapping::Entry& entry : matrices.entries) {
    write_sparse_rows(entry.name, std::move(std::get<SparseArray>(entry.element.value)));
  }
  for (size_t file = 0; mudata && file < files().layout().files(); ++file) {
    if (!files().layout().owns(file)) continue;
    std::vector<std::string> parts{"layers", "obs", "obsm", "obsp", "uns", "var", "varm", "varp"};
    if (has_x_) parts.emplace_back("X");
    if (has_raw_) parts.emplace_back("raw");
    files().write_last(file,
                       mudata->nodes(files().layout().rows().totals[file], kNamesPath, parts));
  }
  files().close(kNamesPath);
}

output::Sink& AnnDataWriter::files() {
  if (!files_) throw std::logic_error("set_rows comes first");
  return *files_;
}

// The path of a matrix, in a group that exists.
std::string AnnDataWriter::place_for(const std::string& key) {
  has_x_ |= key == "X";
  if (key == "X") return key;
  if (key == "raw/X") {
    has_raw_ = true;
    files().lay_out([](size_t /*file*/) {
      return std::vector<NewNode>{{"raw", encoded_as("raw")}};
    });
    return key;
  }
  const std::string group = key.substr(0, key.find('/'));
  if (group == key || (group != "layers" && group != "obsm" && group != "obsp")) {
    throw std::logic_error(key + " is no place for a matrix");
  }
  std::vector<std::string>& names = matrix_names_[group];
  names.push_back(key.substr(group.size() + 1));
  names = output::legal_names(names, output::NameOf::key, group);
  return group + "/" + names.back();
}

void AnnDataWriter::write_sparse_rows(const std::string& path, SparseArray matrix) {
  const std::unique_ptr<MatrixSink> sink = output::sparse_sink(
      files(), path, matrix.columns, matrix.values.type, matrix.offsets, most_narrow_entries_);
  for (size_t file = 0; file < files().layout().files(); ++file) {
    const Range rows = files().layout().local_rows(file);
    const size_t first = matrix.offsets[rows.begin];
    const size_t count = matrix.offsets[rows.end] - first;
    sink->write(rows, std::span(matrix.indices).subspan(first, count),
                matrix.values.span().slice(first, count));
  }
}

}  // namespace scpipe
