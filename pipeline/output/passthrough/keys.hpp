#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "pipeline/input/input.hpp"

namespace scpipe::passthrough {

// Something that every shard with cells holds, and that the output should get.
struct Key {
  std::string output;               // such as "obsm/X_pca"
  std::vector<std::string> stored;  // its key in each shard

  // "obsm" and "X_pca". Everything of raw is in the part "raw".
  std::string part() const { return output.substr(0, output.find('/')); }
  std::string name() const { return output.substr(output.find('/') + 1); }
};

// What doesn't reach the output, by reason. It is the same on every rank.
class LeftOut {
 public:
  void add(const std::string& key, const std::string& reason) { keys_[reason].push_back(key); }
  // One warning for each reason so far.
  void warn();

 private:
  std::map<std::string, std::vector<std::string>> keys_;
};

// What the parts of the pass-through share.
struct CopyContext {
  const Input& input;
  const InputConfig& config;
  Communicator& ranks;
  LeftOut left_out;

  // Collective. Calls task(i) on all threads for this rank's pieces, or only for those that start
  // a shard. If any rank's task throws an UnsupportedElement, `key` is left out and this is false.
  enum class Pieces { all, first_of_shard };
  bool attempt(const std::string& key, Pieces which, const std::function<void(size_t)>& task);
};

// Collective. The keys that `input.carry` lets through, but for those that are `taken` care of. The
// others go to `left_out`.
std::vector<Key> choose_keys(CopyContext& context, const std::vector<std::string>& taken);

}  // namespace scpipe::passthrough
