#include "io/anndata/writer/h5ad_writer.hpp"

#include <map>
#include <optional>
#include <stdexcept>

#include "io/anndata/writer/encoder.hpp"
#include "io/anndata/writer/file_set.hpp"
#include "io/anndata/writer/legal_text.hpp"
#include "io/anndata/writer/matrix_sinks.hpp"

namespace scpipe {
namespace {

using output::encoded_as;
using output::Node;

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

class H5adWriter::Files {
 public:
  Files(output::StagedFiles staging, WriteOptions options, Communicator& ranks)
      : options_(std::move(options)), ranks_(ranks), staging_(staging) {}

  void set_rows(const std::vector<int64_t>& rows_per_file) {
    if (files_ || rows_per_file.size() != staging_.files()) {
      throw std::logic_error("set_rows comes once, with a number for each file");
    }
    files_ = std::make_unique<output::FileSet>(staging_, rows_per_file, options_, ranks_);
    names_ = &files_->add_text({kNamesPath, encoded_as("string-array")}, {0});
    files_->lay_out([](size_t /*file*/) {
      return std::vector<Node>{{"/", encoded_as("anndata")},
                               {"layers", encoded_as("dict")},
                               {"obsm", encoded_as("dict")},
                               {"obsp", encoded_as("dict")}};
    });
  }

  MatrixSink& add_sparse(const std::string& key, int64_t columns, DType type,
                         std::span<const uint32_t> row_entries) {
    std::vector<int64_t> offsets{0};
    offsets.reserve(row_entries.size() + 1);
    for (const uint32_t entries : row_entries) offsets.push_back(offsets.back() + entries);
    return *sinks_.emplace_back(output::sparse_sink(
        files(), place_for(key), columns, type, std::move(offsets), options_.most_narrow_entries));
  }

  MatrixSink& add_dense(const std::string& key, int64_t columns, DType type) {
    return *sinks_.emplace_back(output::dense_sink(files(), place_for(key), columns, type));
  }

  void write_cell_names(Strings names) {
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

  void finish(Annotations annotations) {
    if (ranks_.max(names_repaired_ ? 1 : 0) != 0) output::warn_of_repaired_text("a cell's name");
    std::vector<Node> nodes;
    output::OwnCategories categories(files().layout(), ranks_);
    const output::Encoder::Rows rows{
        ranks_, staging_.files() > 1 ? &categories : nullptr, kNamesPath,
        [&](const Strings& text) { return fingerprint(text) == names_fingerprint_; }};
    output::Encoder by_rows(nodes, rows);
    by_rows.table("obs", std::move(annotations.obs));
    Mapping matrices = by_rows.aligned("obsm", std::move(annotations.obsm), {});

    output::Encoder whole(nodes, annotations.keep_none);
    categories.take_colours(annotations.uns);
    whole.aligned("varm", std::move(annotations.varm), annotations.var.index);
    whole.aligned("varp", std::move(annotations.varp), annotations.var.index);
    whole.table("var", std::move(annotations.var));
    whole.element("uns", {std::move(annotations.uns)});
    if (has_raw_) {
      whole.aligned("raw/varm", std::move(annotations.raw_varm), annotations.raw_var.index);
      whole.table("raw/var", std::move(annotations.raw_var));
    }

    std::erase_if(nodes, [](const Node& node) { return node.path == "obsm"; });  // laid out already
    files().write(nodes);
    files().write_own([&](size_t file) {
      std::vector<Node> own;
      output::Encoder encoder(own, false);
      for (auto& [path, list] : categories.of_file(file)) encoder.element(path, {std::move(list)});
      for (const auto& [path, texts] : annotations.one_for_each_file) {
        encoder.element(path, Element::texts({std::string(texts[file])}));
      }
      return own;
    });
    nodes.clear();  // frees their values
    for (Mapping::Entry& entry : matrices.entries) {
      write_sparse_rows(entry.name, std::move(std::get<SparseArray>(entry.element.value)));
    }
    files().close(kNamesPath);
  }

 private:
  output::FileSet& files() {
    if (!files_) throw std::logic_error("set_rows comes first");
    return *files_;
  }

  // The path of a matrix, in a group that exists.
  std::string place_for(const std::string& key) {
    if (key == "X") return key;
    if (key == "raw/X") {
      has_raw_ = true;
      files().lay_out([](size_t /*file*/) {
        return std::vector<Node>{{"raw", encoded_as("raw")}};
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

  void write_sparse_rows(const std::string& path, SparseArray matrix) {
    const std::unique_ptr<MatrixSink> sink =
        output::sparse_sink(files(), path, matrix.columns, matrix.values.type, matrix.offsets,
                            options_.most_narrow_entries);
    for (size_t file = 0; file < staging_.files(); ++file) {
      const Range rows = files().layout().local_rows(file);
      const size_t first = matrix.offsets[rows.begin];
      const size_t count = matrix.offsets[rows.end] - first;
      sink->write(rows, std::span(matrix.indices).subspan(first, count),
                  matrix.values.span().slice(first, count));
    }
  }

  WriteOptions options_;
  Communicator& ranks_;
  output::StagedFiles staging_;
  std::unique_ptr<output::FileSet> files_;
  std::vector<std::unique_ptr<MatrixSink>> sinks_;
  std::map<std::string, std::vector<std::string>> matrix_names_;
  bool has_raw_ = false;
  output::TextDataset* names_ = nullptr;
  std::pair<size_t, size_t> names_fingerprint_ = fingerprint({});
  bool names_repaired_ = false;
};

H5adWriter::H5adWriter(output::StagedFiles files, WriteOptions options, Communicator& ranks)
    : files_(std::make_unique<Files>(files, std::move(options), ranks)) {}

H5adWriter::~H5adWriter() = default;

void H5adWriter::set_rows(const std::vector<int64_t>& rows_per_file) {
  files_->set_rows(rows_per_file);
}

MatrixSink& H5adWriter::add_sparse(const std::string& key, int64_t columns, DType type,
                                   std::span<const uint32_t> row_entries) {
  return files_->add_sparse(key, columns, type, row_entries);
}

MatrixSink& H5adWriter::add_dense(const std::string& key, int64_t columns, DType type) {
  return files_->add_dense(key, columns, type);
}

void H5adWriter::write_cell_names(Strings names) {
  files_->write_cell_names(std::move(names));
}

void H5adWriter::finish(Annotations annotations) {
  files_->finish(std::move(annotations));
}

}  // namespace scpipe
