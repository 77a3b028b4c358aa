#pragma once

#include "core/element.hpp"
#include "pipeline/methods/search/search.hpp"

namespace scpipe::neighbors {

// The nearest others of this rank's cells, and the two matrices of obsp that follow from them.
class Graph {
 public:
  // What it holds from the start, and what connectivities() needs beside that.
  static Memory held_memory(int64_t own_cells, int64_t k);
  static Memory working_memory(int64_t own_cells, int64_t all_cells, int64_t k, int ranks);

  Graph(const Grid& grid, Range mine, int64_t all_cells, int32_t k, bool is_cosine);

  void record(const Batch& batch);
  // Each row has its neighbours nearest first, as scanpy expects.
  SparseArray distances() const;
  // Collective. It uses up the distances.
  SparseArray connectivities(Communicator& ranks);

 private:
  const Grid& grid_;
  Range mine_;
  int64_t all_cells_;
  int32_t others_;
  bool is_cosine_;
  BackendArray<int32_t> targets_;
  BackendArray<float> values_;
};

}  // namespace scpipe::neighbors
