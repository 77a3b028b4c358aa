#pragma once

#include <map>
#include <mutex>

#include "pipeline/input/input.hpp"

namespace scpipe {

// Makes the readers of an Input's sources, which share each shard's open matrices.
class SourceReaders {
 public:
  // `input` must be whole before the first reader is made.
  explicit SourceReaders(const Input& input) : input_(input) {}

  std::unique_ptr<BlockReader> make(int source, bool checks_content);

 private:
  class Reader;

  // A shard's matrix, and where its genes go.
  struct Opened {
    std::shared_ptr<MatrixSource> matrix;
    std::shared_ptr<const GeneMap> genes;
  };

  const Opened& open(const ShardPiece& piece, const std::string& key);

  const Input& input_;
  std::mutex mutex_;
  std::map<std::pair<int, std::string>, Opened> opened_;
  std::map<const GeneMap*, std::shared_ptr<const GeneMap>> widened_;
};

}  // namespace scpipe
