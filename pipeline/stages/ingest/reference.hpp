#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/input/record.hpp"
#include "pipeline/model/model.hpp"

namespace scpipe::ingest {

// An earlier output, or the files of one. Every rank reads it for itself.
class Reference {
 public:
  // One that the model leads to from the counts.
  struct Embedding {
    std::string key, fingerprint;
    std::string basis;  // the key of its projection
    const model::Correction* correction = nullptr;
  };
  struct Coordinates {
    std::vector<float> values;
    int32_t dims = 0;
  };
  // k-means' own, in the first `dims` of an embedding.
  struct Centres {
    std::string embedding;
    Coordinates points;
  };

  static std::vector<std::filesystem::path> files_of(const std::filesystem::path& pattern);
  // A UserError if it has no model.
  explicit Reference(const std::filesystem::path& pattern);

  const std::string& name() const { return name_; }
  const std::string& run() const { return record_.run; }
  const model::Model& model() const { return model_; }
  int64_t cells() const { return cells_; }
  // The projections come before their corrections.
  const std::vector<Embedding>& embeddings() const { return embeddings_; }
  const Embedding* embedding(const std::string& key) const;
  // Where its own neighbours were found, and in how many dimensions if not in all.
  std::pair<std::string, std::optional<int64_t>> graph_basis() const;
  // The other embeddings, such as X_umap.
  struct Map {
    std::string key, fingerprint;
    int64_t dims = 0;
  };
  std::vector<Map> maps() const;
  // The columns that it has a classifier for, and its clusterings.
  std::vector<std::string> usual_labels() const;
  std::optional<Centres> centres_of(const std::string& column) const;

  // Without rows.
  const Table& obs_schema() const { return schema_; }
  Table obs(const std::vector<std::string>& names) const;
  Coordinates coordinates(const std::string& key, int64_t dims) const;
  // How far each cell is in that embedding from where it is in `points`.
  std::vector<float> distances_from(const std::string& key, const Coordinates& points) const;

 private:
  // Calls use(row) for every cell in order, with at least `dims` numbers.
  template <typename Use>
  void for_each_row(const std::string& key, int64_t dims, const Use& use) const;
  void open_files(const std::filesystem::path& pattern);
  void find_embeddings();
  const Result* result(const std::string& key) const;

  std::string name_;
  std::vector<std::unique_ptr<Shard>> files_;
  int64_t cells_ = 0;
  Record record_;
  model::Model model_;
  Table schema_;
  std::vector<Embedding> embeddings_;
};

}  // namespace scpipe::ingest
