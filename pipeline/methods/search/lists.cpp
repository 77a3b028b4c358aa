#include "pipeline/methods/search/lists.hpp"

#include <numeric>

namespace scpipe::neighbors {
namespace {

// Enough to fill a GPU several times over, and few enough for progress to show.
constexpr int64_t kQueriesForALaunch = int64_t{1} << 19;

}  // namespace

int64_t Lists::bytes(int64_t points, int64_t dims, int64_t lists, bool has_device) {
  return (points + lists * kPanelWidth) *
         (Panels::slot_bytes(static_cast<int32_t>(dims), has_device) + int64_t{sizeof(uint32_t)});
}

// The points are scattered: in a file that is sorted along a gradient, each would otherwise be
// nearer to a query than all before it, and so have to be measured.
Lists::Lists(const Grid& grid, const Space& space, std::span<const uint32_t> points)
    : first_panels_{0, divide_up<int64_t>(std::ssize(points), kPanelWidth)} {
  const int64_t count = std::ssize(points);
  int64_t stride = count * 618 / 1000;
  while (std::gcd(stride, count) != 1) ++stride;
  std::vector<uint32_t> positions(first_panels_.back() * kPanelWidth, kNoPoint);
  for (int64_t slot = 0; slot < count; ++slot) positions[slot] = points[slot * stride % count];
  fill(grid, space, positions);
}

Lists::Lists(const Grid& grid, const Space& space, std::span<const uint32_t> points,
             std::span<const uint32_t> list_of, int32_t lists)
    : first_panels_{0} {
  std::vector<int64_t> next_slots(lists);
  for (const uint32_t point : points) ++next_slots[list_of[point]];
  for (int64_t& next : next_slots) {
    const int64_t size = std::exchange(next, first_panels_.back() * kPanelWidth);
    first_panels_.push_back(first_panels_.back() + divide_up<int64_t>(size, kPanelWidth));
  }
  std::vector<uint32_t> positions(first_panels_.back() * kPanelWidth, kNoPoint);
  for (const uint32_t point : points) positions[next_slots[list_of[point]]++] = point;
  fill(grid, space, positions);
}

void Lists::fill(const Grid& grid, const Space& space, const std::vector<uint32_t>& positions) {
  positions_ = grid.upload(positions);
  values_ = grid.array<std::byte>(positions.size() *
                                  Panels::slot_bytes(space.dims, grid.backend().has_device()));
  panels_ = {space, positions_.data(), values_.data()};
  grid.call(FillPanels{panels_, positions.size()});
}

int64_t Batch::bytes_for_each_query(int64_t k) {
  return (Queries::full_for(k, true) + kPanelWidth) * static_cast<int64_t>(sizeof(uint64_t)) +
         4 * k + 16;
}

Batch::Batch(const Grid& grid, const Space& space, std::span<const uint32_t> positions, int32_t k,
             bool sorts)
    : grid_(grid),
      dims_(space.dims),
      sorts_(sorts),
      positions_(grid.upload(positions)),
      counts_(grid.array<uint32_t>(positions.size())),
      worst_(grid.array<float>(positions.size())),

      queries_{space.rows,
               positions_.data(),
               nullptr,
               counts_.data(),
               worst_.data(),
               k,
               static_cast<uint32_t>(Queries::full_for(k, grid.backend().has_device()))} {
  candidates_ = grid.array<uint64_t>(size() * queries_.room());
  queries_.candidates = candidates_.data();
  grid.run(size(), StartQueries{queries_});
}

void Batch::add_tiles(Range queries, Range panels, std::vector<Tile>& tiles) const {
  if (panels.empty()) return;
  // A warp measures one query at a time, so a small batch is spread over more of them.
  constexpr int64_t kEnoughWarps = 512;
  const int64_t most =
      grid_.backend().has_device()
          ? std::clamp<int64_t>(static_cast<int64_t>(size()) / kEnoughWarps, 8, kGpuTileQueries)
          : kCpuTileQueries;
  for (int64_t first = queries.begin; first < queries.end; first += most) {
    tiles.push_back({static_cast<uint32_t>(first),
                     static_cast<uint32_t>(std::min(most, queries.end - first)),
                     static_cast<uint32_t>(panels.begin), static_cast<uint32_t>(panels.size())});
  }
}

void Batch::search(const Lists& lists, const std::vector<Tile>& tiles,
                   const uint32_t* order) const {
  const BackendArray<Tile> uploaded = grid_.upload(tiles);
  grid_.call(SearchTiles{lists.panels(), queries_, order, uploaded.data(), tiles.size()});
}

void Batch::search_all(const Lists& lists, Progress* progress) {
  const auto count = static_cast<int64_t>(size());
  for (int64_t first = 0; first < count; first += kQueriesForALaunch) {
    const Range part{first, std::min(count, first + kQueriesForALaunch)};
    std::vector<Tile> tiles;
    add_tiles(part, lists.all_panels(), tiles);
    search(lists, tiles, nullptr);
    if (progress != nullptr) progress->advance(part.size());
  }
  grid_.call(FinishQueries{lists.panels(), queries_, size(), sorts_});
}

// In each round every query goes to one list, and shares tiles with the others that go there.
void Batch::search_probed(const Lists& lists, const Batch& probes, Progress* progress) {
  const auto order = grid_.array<uint32_t>(size());
  const auto count = static_cast<int64_t>(size());
  const int32_t rounds = probes.queries().k;
  // The longest first, so that none is left to run alone at the end.
  std::vector<int32_t> by_length(lists.count());
  std::iota(by_length.begin(), by_length.end(), 0);
  std::ranges::sort(by_length, std::greater(),
                    [&](int32_t list) { return lists.panels_of(list).size(); });
  for (int32_t round = 0; round < rounds; ++round) {
    const auto next_places = grid_.filled<uint32_t>(lists.count());
    grid_.run(size(), QueueAtList{probes.queries(), round, next_places.data(), nullptr});
    std::vector<uint32_t> places = grid_.download(next_places);
    std::vector<Tile> tiles;
    uint32_t end = 0;
    for (const int32_t list : by_length) {
      end += std::exchange(places[list], end);
      add_tiles({places[list], end}, lists.panels_of(list), tiles);
    }
    grid_.copy(next_places.data(), places.data(), places.size());
    grid_.run(size(), QueueAtList{probes.queries(), round, next_places.data(), order.data()});
    search(lists, tiles, order.data());
    if (progress != nullptr) {
      progress->advance(count * (round + 1) / rounds - count * round / rounds);
    }
  }

  const auto unfilled = grid_.filled<uint32_t>(1);
  grid_.run(size(), RestartUnfilled{queries_, unfilled.data(), order.data()});
  std::vector<Tile> tiles;
  add_tiles({0, grid_.read(unfilled.data())}, lists.all_panels(), tiles);
  search(lists, tiles, order.data());
  grid_.call(FinishQueries{lists.panels(), queries_, size(), sorts_});
}

std::vector<uint32_t> Batch::nearest_positions() const {
  const auto positions = grid_.array<uint32_t>(size() * queries_.k);
  grid_.run(positions.size(), ListPositions{queries_, positions.data()});
  return grid_.download(positions);
}

void Batch::put_keys(uint64_t* keys) const {
  grid_.run(size() * queries_.k, ListKeys{queries_, keys});
}

}  // namespace scpipe::neighbors
