#include "pipeline/stages/neighbors/graph.hpp"

#include <cmath>

#include "kernels/backend/sort_and_scan.hpp"
#include "kernels/neighbors/fuzzy_graph.hpp"

namespace scpipe::neighbors {
namespace {

constexpr int64_t kEdgeBytes = sizeof(int32_t) + sizeof(float);
constexpr int64_t kOffsetBytes = sizeof(int64_t);
constexpr size_t kRowsAtOnce = 256;

Array download_floats(const Grid& grid, const BackendArray<float>& values) {
  Array array = Array::zeros(DType::f32, {static_cast<int64_t>(values.size())});
  grid.copy(array.as<float>().data(), values.data(), values.size());
  return array;
}

// Collective. Replaces this rank's part, which begins at `first`, by all ranks'.
template <typename T>
void gather(BackendArray<T>& values, int64_t first, int64_t total, const Grid& grid,
            Communicator& ranks) {
  if (ranks.size() == 1) return;
  std::vector<T> all(total);
  grid.copy(all.data() + first, values.data(), values.size());
  share_parts(std::span(all), {first, first + static_cast<int64_t>(values.size())}, ranks);
  values = grid.upload(all);
}

void sort_hubs(const Grid& grid, const int64_t* ends, size_t rows,
               const BackendArray<uint64_t>& entries) {
  const auto count = grid.filled<int64_t>(1);
  const auto listed = grid.array<int64_t>(2 * (entries.size() / kMostEntriesForAThread));
  grid.run(rows, ListHubs{ends, count.data(), listed.data()});
  const std::vector<int64_t> bounds = grid.download(listed.data(), grid.read(count.data()));
  for (size_t i = 0; i < bounds.size(); i += 2) {
    grid.call(SortByKey{.keys = entries.data() + bounds[i],
                        .count = static_cast<size_t>(bounds[i + 1] - bounds[i]),
                        .first_bit = 32});
  }
}

}  // namespace

Memory Graph::held_memory(int64_t own_cells, int64_t k) {
  return {.device = own_cells * (k - 1) * kEdgeBytes};
}

Memory Graph::working_memory(int64_t own_cells, int64_t all_cells, int64_t k, int ranks) {
  const int64_t gathered = ranks == 1 ? 0 : all_cells * (k - 1) * kEdgeBytes;
  // A row has its edges in both directions, once as they come and once packed.
  return {.host = gathered / 2,
          .device = gathered + own_cells * (4 * (k - 1) * kEdgeBytes + 2 * kOffsetBytes)};
}

Graph::Graph(const Grid& grid, Range mine, int64_t all_cells, int32_t k, bool is_cosine)
    : grid_(grid),
      mine_(mine),
      all_cells_(all_cells),
      others_(k - 1),
      is_cosine_(is_cosine),
      targets_(grid.array<int32_t>(mine.size() * others_)),
      values_(grid.array<float>(mine.size() * others_)) {}

void Graph::record(const Batch& batch) {
  grid_.run(batch.size(),
            RecordNeighbors{batch.queries(), batch.dims(), static_cast<uint32_t>(mine_.begin),
                            is_cosine_, targets_.data(), values_.data()});
}

SparseArray Graph::distances() const {
  std::vector<int64_t> offsets(mine_.size() + 1);
  for (int64_t row = 0; row <= mine_.size(); ++row) offsets[row] = row * others_;
  return {all_cells_, std::move(offsets), grid_.download(targets_),
          download_floats(grid_, values_)};
}

SparseArray Graph::connectivities(Communicator& ranks) {
  const size_t rows = mine_.size();
  grid_.run(rows, WeighEdges{values_.data(), others_, std::log2(others_ + 1)}, kRowsAtOnce);
  gather(targets_, mine_.begin * others_, all_cells_ * others_, grid_, ranks);
  gather(values_, mine_.begin * others_, all_cells_ * others_, grid_, ranks);

  // Counted, then summed into the rows' starts, and then moved on to their ends.
  const auto places = grid_.filled<int64_t>(rows + 1);
  PlaceEdges place{targets_.data(), values_.data(), others_, mine_.begin,
                   mine_.size(),    places.data(),  nullptr};
  grid_.run(targets_.size(), place);
  const auto entries = grid_.array<uint64_t>(grid_.call(ExclusiveSum{places.data(), rows + 1}));
  place.entries = entries.data();
  grid_.run(targets_.size(), place);
  targets_.release();
  values_.release();

  sort_hubs(grid_, places.data(), rows, entries);
  const auto offsets = grid_.filled<int64_t>(rows + 1);
  grid_.run(rows, UniteEdges{places.data(), entries.data(), offsets.data()}, kRowsAtOnce);
  const size_t edges = grid_.call(ExclusiveSum{offsets.data(), rows + 1});
  const auto columns = grid_.array<int32_t>(edges);
  const auto weights = grid_.array<float>(edges);
  grid_.run(rows * grid_.team_size(), PackRows{places.data(), entries.data(), offsets.data(),
                                               columns.data(), weights.data()});
  return {all_cells_, grid_.download(offsets), grid_.download(columns),
          download_floats(grid_, weights)};
}

}  // namespace scpipe::neighbors
