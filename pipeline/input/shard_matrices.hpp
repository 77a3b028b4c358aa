#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "pipeline/config/config.hpp"
#include "pipeline/input/record.hpp"

namespace scpipe {

// X, raw or a layer of one shard.
struct ShardMatrix {
  std::string key;  // empty if the shard has none for the purpose
  Content content;
  int64_t entries = 0;
  bool is_empty = false;  // no value was seen, so it suits any other

  static auto wired(auto& self) {
    return std::tie(self.key, self.content, self.entries, self.is_empty);
  }
};

// Which of a shard's matrices serves what.
struct ShardMatrices {
  ShardMatrix chosen;  // by input.matrix
  ShardMatrix counts;
  ShardMatrix unscaled;  // for tests and scores: logged if any is, with as many genes as there are
  ShardMatrix raw;

  static auto wired(auto& self) {
    return std::tie(self.chosen, self.counts, self.unscaled, self.raw);
  }
};

// Tells what a shard's matrices hold: by a sample of their values, and where that leaves a doubt,
// by the record of the run that wrote them and by what scanpy leaves in var and uns.
class MatrixJudge {
 public:
  // `var` is the shard's own.
  MatrixJudge(Shard& shard, const Table& var, const Record& record, int threads);

  // A matrix that can't be read passes for empty; whatever reads it will say why.
  ShardMatrix judge(const std::string& key) const;
  // It looks at no more matrices than it must.
  ShardMatrices choose(const InputConfig& config) const;

  // Null if the shard has no raw, or if raw is the chosen matrix.
  const Table* raw_var() const { return raw_var_ ? &*raw_var_ : nullptr; }

 private:
  Judgement look_at(const std::string& key, ShardMatrix& matrix) const;
  void resolve_guess(const std::string& key, Content& content) const;
  bool is_subset(const std::string& key) const;
  std::vector<std::string> likely_counts() const;

  Shard& shard_;
  const Table& var_;
  const Record& record_;
  int threads_;
  std::vector<std::string> keys_;
  std::optional<Table> raw_var_;
  bool has_log_entry_ = false;
  double log_of_base_ = 1;  // as the file states it
};

}  // namespace scpipe
