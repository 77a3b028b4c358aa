#include "io/tenx/h5_shard.hpp"

#include "io/anndata/frame_reader.hpp"
#include "io/shard_checks.hpp"
#include "io/shard_parts.hpp"
#include "io/tenx/features.hpp"
#include "io/tree/stored_matrix.hpp"

namespace scpipe::tenx {
namespace {

using tree::Node;
using tree::NodePtr;

Column read_rows(const Node& list, int64_t expected_rows, Range rows) {
  if (list.is_group() || list.rows() != expected_rows) {
    list.damaged(fmt::format("has {} entries, but the matrix has {}", list.rows(), expected_rows));
  }
  return h5ad::read_column(list, rows);
}

Strings read_barcodes(const Node& root, const std::string& key, int64_t cells, Range rows) {
  return text_of(read_rows(*root.at(key + "/barcodes"), cells, rows));
}

// Cell Ranger 3 and later have one group, with a table of features. Cell Ranger 2 has a group for
// each genome. Both store genes by cells as CSC, which is cells by genes as CSR.
class H5Shard final : public Shard {
 public:
  H5Shard(const Node& group, const ReadOptions& options)
      : path_(group.path()),
        open_(group.opener()),
        options_(options),
        key_(group.key()),
        has_features_(group.has("features")) {
    const NodePtr stored_shape = group.at("shape");
    if (stored_shape->shape() != std::vector<int64_t>{2})
      stored_shape->damaged("is not two numbers");
    std::array<int64_t, 2> shape{};
    tree::to_integers(stored_shape->read_numbers({0, 2}).span(), shape.data());
    features_ = shape[0];
    cells_ = shape[1];
    check_gene_count(features_, path_);
    stored_ = tree::StoredMatrix::sparse(group, tree::StoredMatrix::Form::csr, cells_, features_);
    read_rows(*group.at("barcodes"), cells_, {});

    Table kinds;
    add_if_there(group, "features/feature_type", "feature_types", kinds);
    add_if_there(group, "features/genome", "genome", kinds);
    choice_ = choose_features(kinds, features_, options.genome, path_);
    choice_.cut(kinds);
    if (const auto types = kinds.find("feature_types")) types_ = *types;
    format_ = stored_.compression.empty() ? "10x h5" : "10x h5, " + stored_.compression;
    stored_.kept_columns = choice_.numbers;
    stored_.cell_name = [open = open_, key = key_, cells = cells_](int64_t row) {
      return std::string(read_barcodes(*open(), key, cells, {row, row + 1})[0]);
    };
    matrix_ = tree::open_matrix(stored_, options);
  }

  std::string format() const override { return format_; }
  std::vector<std::filesystem::path> files() const override { return {path_}; }
  int64_t cells() const override { return cells_; }
  std::shared_ptr<MatrixSource> matrix() override { return matrix_; }
  std::vector<std::string> warnings() override { return choice_.warnings; }

  std::optional<Column> feature_types(const std::string& key) override {
    return key == "X" ? std::exchange(types_, std::nullopt) : std::nullopt;
  }

  std::shared_ptr<MatrixSource> some_columns(const std::string& /*key*/,
                                             const ColumnNumbers& numbers) override {
    tree::StoredMatrix stored = stored_;
    stored.kept_columns = choice_.then(numbers);
    return tree::open_matrix(std::move(stored), options_);
  }

  Table var() override {
    Table table = tree::needing(path_, [&] { return features(*open_()->at(key_)); });
    check_name_lengths(table.index, "gene", path_);
    choice_.cut(table);
    return table;
  }

  Table obs(Range rows) override {
    return tree::needing(path_, [&] {
      Table table;
      if (const auto passed = open_()->find(key_ + "/filtered_barcodes")) {
        const Array stored = read_rows(*passed, cells_, rows).values;
        Mask truths(rows.size());
        for (size_t row = 0; row < stored.size(); ++row) truths[row] = stored.number(row) != 0;
        table.set("filtered_barcodes", Column::numeric(Array::of(truths, DType::boolean)));
      }
      return table;
    });
  }

  Strings cell_names(Range rows) override {
    Strings names =
        tree::needing(path_, [&] { return read_barcodes(*open_(), key_, cells_, rows); });
    check_name_lengths(names, "cell", path_);
    return names;
  }

 private:
  Strings feature_text(const Node& list) const {
    return text_of(read_rows(list, features_, {0, features_}));
  }

  bool add_if_there(const Node& group, const std::string& key, const std::string& name,
                    Table& table) const {
    const NodePtr list = group.find(key);
    if (list) table.set(name, Column::of_text(feature_text(*list)));
    return list != nullptr;
  }

  // With the columns that scanpy's read_10x_h5 gives.
  Table features(const Node& group) const {
    Table table;
    if (!has_features_) {
      table.index = feature_text(*group.at(group.has("gene_names") ? "gene_names" : "genes"));
      add_if_there(group, "genes", "gene_ids", table);
      return table;
    }
    const NodePtr stored = group.at("features");
    table.index = feature_text(*stored->at(stored->has("name") ? "name" : "id"));
    const bool has_probes = add_if_there(*stored, "gene_id", "gene_ids", table);
    add_if_there(*stored, "id", has_probes ? "probe_ids" : "gene_ids", table);
    add_if_there(*stored, "feature_type", "feature_types", table);
    for (const std::string& name : stored->names()) {
      const std::array known{"name", "id", "gene_id", "feature_type", "_all_tag_keys"};
      if (contains(known, name)) continue;
      const NodePtr list = stored->at(name);
      if (list->shape() != std::vector<int64_t>{features_}) continue;  // such as target_sets
      table.set(name, h5ad::read_column(*list, {0, features_}));
    }
    return table;
  }

  std::filesystem::path path_;
  tree::Opener open_;
  ReadOptions options_;
  std::string key_;
  bool has_features_;
  int64_t features_ = 0, cells_ = 0;
  FeatureChoice choice_;
  std::optional<Column> types_;
  tree::StoredMatrix stored_;
  std::string format_;
  std::shared_ptr<MatrixSource> matrix_;
};

}  // namespace

std::vector<std::string> matrix_groups(const Node& root) {
  const auto is_matrix = [&](const std::string& name) {
    const NodePtr group = root.find(name);
    return group && group->is_group() && (group->has("indptr") || group->has("indices")) &&
           (group->has("barcodes") || group->has("features") || group->has("gene_names"));
  };
  if (is_matrix("matrix")) return {"matrix"};
  std::vector<std::string> genomes = root.names();
  std::erase_if(genomes, [&](const std::string& name) { return !is_matrix(name); });
  return genomes;
}

std::unique_ptr<Shard> open_h5(const Node& root, const ReadOptions& options) {
  const std::vector<std::string> genomes = matrix_groups(root);
  if (genomes.empty()) return nullptr;
  if (genomes[0] == "matrix") return std::make_unique<H5Shard>(*root.at("matrix"), options);
  const std::string genome =
      options.genome.empty() && genomes.size() == 1 ? genomes[0] : options.genome;
  if (!contains(genomes, genome)) {
    refuse_genome(root.path(), genome, genomes);
  }
  return std::make_unique<H5Shard>(*root.at(genome), options);
}

}  // namespace scpipe::tenx
