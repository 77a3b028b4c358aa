#include "pipeline/stages/ingest/nearby.hpp"

#include "core/log.hpp"
#include "pipeline/methods/order_statistics.hpp"

namespace scpipe::ingest {
namespace {

using neighbors::Search;

constexpr int64_t kLeastInAPart = 4096;

// With as many of the points, whose own neighbours a caller may ask for.
Memory memory_of_a_cell(int64_t dims, int64_t k) {
  return {.host = 8 * dims + 24 * k + 24, .device = 4 * dims + 8 * k};
}

}  // namespace

std::span<const float> Query::rows_of(Range cells, Buffer& room, int threads) const {
  const size_t count = cells.size() * dims;
  if (shifts.empty() && width == dims) return rows.subspan(cells.begin * dims, count);
  float* some = room.room_for<float>(count);
  parallel_ranges(cells.size(), 4096, threads, [&](size_t cell, size_t end, int) {
    for (; cell < end; ++cell) {
      for (int32_t dim = 0; dim < dims; ++dim)
        some[cell * dims + dim] = at(cells.begin + static_cast<int64_t>(cell), dim);
    }
  });
  return {some, count};
}

float Query::reach(int threads) const {
  Communicator alone;
  return (largest_magnitude(rows, threads, alone) + largest_magnitude(shifts, threads, alone)) *
         std::sqrt(static_cast<float>(dims));
}

Memory Nearby::least_memory(int64_t points, int64_t dims, int64_t k, bool has_device) {
  return Search::least_memory(points, dims, k, has_device) +
         memory_of_a_cell(dims, k) * kLeastInAPart;
}

Nearby::Nearby(Analysis& analysis, std::span<const float> points, const Query& query, int32_t k,
               bool is_exact)
    : query_(query),
      k_(k),
      grid_(analysis.backend, analysis.threads),
      points_(points, query.dims, false, alone_, analysis.threads, "ingest") {
  const bool has_device = analysis.backend.has_device();
  least_ = analysis.store.reserve(
      Search::least_memory(points_.count(), query.dims, k, has_device),
      fmt::format("ingest's search among {} cells", with_commas(points_.count())));
  part_ = analysis.room_for(memory_of_a_cell(query.dims, k), kLeastInAPart,
                            std::min<int64_t>(query.cells(), has_device ? 1 << 20 : 1 << 17),
                            "ingest's search");
  const int64_t batch_bytes =
      Search::more_for_batches(part_.count, k, analysis.store.capacity(), has_device);
  batches_ = analysis.store.reserve({.device = batch_bytes}, "ingest's search");
  search_.emplace(grid_, alone_, points_,
                  Search::Settings{.k = k,
                                   .is_exact = is_exact,
                                   .batch_bytes = batch_bytes,
                                   .reach = has_device ? query.reach(analysis.threads) : 0});
}

std::span<const uint64_t> Nearby::to(std::span<const float> rows, Buffer& room) const {
  const size_t count = rows.size() / query_.dims * k_;
  const std::span keys(room.room_for<uint64_t>(count), count);
  search_->nearest_to(rows, keys);
  return keys;
}

void Nearby::for_each_part(const std::function<void(Range, std::span<const uint64_t>)>& use) const {
  Buffer rows, keys;
  for (int64_t first = 0; first < query_.cells(); first += part_.count) {
    const Range part{first, std::min(query_.cells(), first + part_.count)};
    use(part, to(query_.rows_of(part, rows, grid_.threads()), keys));
  }
}

}  // namespace scpipe::ingest
