#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/engine/reading.hpp"
#include "pipeline/stages/ingest/reference.hpp"

namespace scpipe::ingest {

struct Settings {
  std::filesystem::path reference;
  std::vector<std::string> obs, batch_key;
  std::optional<std::string> use_rep, prefix;
  int64_t n_neighbors = 15;
  double min_gene_share = 0.6;
  std::optional<double> max_distance;

  std::string predicted(const std::string& column) const {
    return prefix.value_or("predicted_") + column;
  }
  std::string confidence(const std::string& column) const {
    return predicted(column) + "_confidence";
  }
  std::string distance_key() const { return prefix.value_or("") + "mapping_distance"; }
  std::string uns_key() const { return prefix.value_or("") + "ingest"; }
};

// What planning has settled.
struct Task {
  const Settings& settings;
  Reference reference;
  Reading counts;
  const Reference::Embedding* basis = nullptr;  // of the neighbours, if it has any embedding
  int32_t dims = 0;
  std::vector<Reference::Map> maps;
  std::vector<std::string> projections, classified;  // the keys of the model's that are applied
  double gene_share = 1;

  bool looks_for_new_types() const {
    return basis != nullptr && !settings.max_distance &&
           !reference.model().gene_means.means.empty();
  }
};

inline bool is_measurement(const Column& column) {
  return column.kind == Column::Kind::numeric && is_float(column.values.type);
}

}  // namespace scpipe::ingest
