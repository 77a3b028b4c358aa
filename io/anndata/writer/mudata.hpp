#pragma once

#include "io/anndata/writer/encoder.hpp"

namespace scpipe::output {

// Turns a finished AnnData into MuData: it becomes the modality rna, and each kind of other
// features one of its own.
class MuDataLayout {
 public:
  // Takes the features' tables out of `uns`. `matrices` are the names in obsm.
  MuDataLayout(const Strings& genes, Mapping& uns, const std::vector<std::string>& matrices);

  // For a file of so many cells, whose names are at `names_path`. `parts` are its root's.
  std::vector<NewNode> nodes(int64_t cells, const std::string& names_path,
                             const std::vector<std::string>& parts) const;

 private:
  std::vector<std::pair<std::string, Table>>
      modalities_;  // each one's var; of the first, the index
};

}  // namespace scpipe::output
