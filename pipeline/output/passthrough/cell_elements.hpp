#pragma once

#include <optional>
#include <vector>

#include "pipeline/output/passthrough/keys.hpp"

namespace scpipe::passthrough {

// An element of obsm, with a row for each cell of every shard.
class CellElement {
 public:
  // Collective. Reads no rows. Nothing, and a note in `left_out`, if the shards' forms differ.
  static std::optional<CellElement> survey(const Key& key, CopyContext& context);

  std::string name() const { return key_.name(); }
  // Of a dense table of numbers.
  std::optional<int64_t> width() const;
  // The most that reading holds at once, where the form tells.
  int64_t bytes_per_cell(size_t pieces) const;
  // Collective. This rank's rows.
  Element read(CopyContext& context) const;

 private:
  CellElement(Key key, std::vector<Element> forms)
      : key_(std::move(key)), forms_(std::move(forms)) {}

  Key key_;
  std::vector<Element> forms_;  // without rows, for each shard that has cells
};

}  // namespace scpipe::passthrough
