#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/table.hpp"

namespace scpipe {

// An embedding, graph, clustering or choice of genes, and what it came from.
struct Result {
  std::string key;    // such as "obsm/X_pca" or "obs/leiden"
  std::string stage;  // the kind that makes it
  // Of that stage, its options, and all that came before; and of its run. Empty in other tools'
  // files.
  std::string fingerprint, run;
  std::vector<std::string> sources;
  std::string corrects;  // the embedding that it is a batch-corrected copy of
  int64_t clusters = 0;  // how many a clustering found, if that is known

  // What has happened to a source since. Naming the key still gets the result.
  std::string outdated;
  // Why no stage may use it, as the end of a sentence that has the remedy.
  std::string fault;

  // Its key without the part.
  std::string name() const { return key.substr(key.find('/') + 1); }

  static auto wired(auto& self) {
    return std::tie(self.key, self.stage, self.fingerprint, self.run, self.sources, self.corrects,
                    self.clusters, self.outdated, self.fault);
  }
};

// The results that there are at some point of a run.
class Results {
 public:
  const Result* find(const std::string& key) const;
  Result* find(const std::string& key);
  std::vector<Result> all() const;

  // One of the input's.
  void adopt(Result result);
  // Outdates what came from an earlier result under its key, or from the embedding that it
  // corrects.
  void add(Result result);
  // Those that were made from the matrix itself, and what came from them.
  void outdate_embeddings(const std::string& reason);
  void forget(const std::string& key) { results_.erase(key); }

  // Those that came from `key`, at any remove. Without `through_corrections`, not by way of a
  // batch-corrected embedding.
  std::vector<Result*> derived_from(const std::string& key, bool through_corrections = true);
  // A batch-corrected embedding that isn't outdated, or null.
  const Result* corrected() const;

 private:
  std::map<std::string, Result> results_;
};

// As an output's record holds them.
Table as_table(const std::vector<Result>& results);
std::vector<Result> results_in(const Table& table);

}  // namespace scpipe
