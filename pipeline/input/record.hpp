#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "io/shard.hpp"
#include "pipeline/input/content.hpp"
#include "pipeline/input/results.hpp"

namespace scpipe {

// The key of uns that holds the run's record.
inline constexpr const char* kRecordKey = "scpipe";

// 16 hexadecimal digits that are the same in every build.
std::string fingerprint_of(std::string_view text);

// What a run notes of its matrices.
struct MatrixRecord {
  ValueKind x_kind = ValueKind::counts;
  bool knows_x = false;
  double log_of_base = 0;  // 0 if it isn't known
  Transforms analysed;
  bool is_subset = false;
  int64_t genes = -1;  // of X, lest the file was cut since
  std::optional<bool> raw_is_subset;
};

// What later runs need of uns["scpipe"]. A file without one has an empty record.
struct Record {
  bool exists = false;
  // The same for the files of one run.
  std::string run;
  // The files that its cells came from, and fingerprints of those and of their own sources.
  std::vector<std::string> inputs, origins;
  MatrixRecord matrices;
  std::vector<Result> results;
  // The fingerprint of uns["pca"], also in another tool's file; empty if there is none.
  std::string pca;
  std::string history;  // for the report, as JSON

  static Record of(Shard& shard);
  // Adds `run`, `matrices`, `results`, `pca` and `history`.
  void write(Mapping& to) const;

  static auto wired(auto& self) {
    return std::tie(self.exists, self.run, self.inputs, self.origins, self.matrices, self.results,
                    self.pca, self.history);
  }
};

// Of a recorded config; empty if it has none, or is damaged.
std::string output_path_in(const std::string& config);
// An element of uns by its path, or None.
Element optional_element(Shard& shard, const std::string& key);
std::string fingerprint_of_pca(const Element* uns_pca);

}  // namespace scpipe
