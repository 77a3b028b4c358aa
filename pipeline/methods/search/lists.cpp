#include "pipeline/methods/search/lists.hpp"

#include <numeric>

namespace scpipe::neighbors {
namespace {

// Enough to fill a GPU several times over, and few enough for progress to show.
constexpr int64_t kQueriesForALaunch = int64_t{2048} * kTileQueries;

void add_tiles(Range queries, Range panels, std::vector<Tile>& tiles) {
  if (panels.empty()) return;
  for (int64_t first = queries.begin; first < queries.end; first += kTileQueries) {
    tiles.push_back({static_cast<uint32_t>(first),
                     static_cast<uint32_t>(std::min<int64_t>(kTileQueries, queries.end - first)),
                     static_cast<uint32_t>(panels.begin), static_cast<uint32_t>(panels.size())});
  }
}

}  // namespace

int64_t Lists::bytes(int64_t points, int64_t dims, int64_t lists) {
  return (points + lists * kPanelWidth) * (dims + 2) * static_cast<int64_t>(sizeof(float));
}

// The points are scattered: in a file that is sorted along a gradient, each would otherwise be
// nearer to a query than all before it, and so have to be measured.
Lists::Lists(const Grid& grid, const Space& space, int64_t count)
    : first_panels_{0, divide_up<int64_t>(count, kPanelWidth)} {
  int64_t stride = count * 618 / 1000;
  while (std::gcd(stride, count) != 1) ++stride;
  std::vector<uint32_t> positions(first_panels_.back() * kPanelWidth, kNoPoint);
  for (int64_t slot = 0; slot < count; ++slot) {
    positions[slot] = static_cast<uint32_t>(slot * stride % count);
  }
  fill(grid, space, positions);
}

Lists::Lists(const Grid& grid, const Space& space, std::span<const uint32_t> list_of, int32_t lists)
    : first_panels_{0} {
  std::vector<int64_t> next_slots(lists);
  for (const uint32_t list : list_of) ++next_slots[list];
  for (int64_t& next : next_slots) {
    const int64_t size = std::exchange(next, first_panels_.back() * kPanelWidth);
    first_panels_.push_back(first_panels_.back() + divide_up<int64_t>(size, kPanelWidth));
  }
  std::vector<uint32_t> positions(first_panels_.back() * kPanelWidth, kNoPoint);
  for (uint32_t point = 0; point < list_of.size(); ++point) {
    positions[next_slots[list_of[point]]++] = point;
  }
  fill(grid, space, positions);
}

void Lists::fill(const Grid& grid, const Space& space, const std::vector<uint32_t>& positions) {
  positions_ = grid.upload(positions);
  values_ = grid.array<float>(positions.size() * (space.dims + 1));
  panels_ = {values_.data(), positions_.data(), space.centre, space.dims};
  grid.run(positions.size(), FillPanels{space.rows, panels_});
}

int64_t Batch::bytes_for_each_query(int64_t k) {
  return k * static_cast<int64_t>(sizeof(uint64_t)) + 20;
}

Batch::Batch(const Grid& grid, const Space& space, std::span<const uint32_t> positions, int32_t k)
    : grid_(grid),
      positions_(grid.upload(positions)),
      offsets_(grid.array<double>(positions.size())),
      best_(grid.array<uint64_t>(positions.size() * k)),
      queries_{space.rows, positions_.data(), offsets_.data(), best_.data(), k} {
  grid.run(size(), StartQueries{{.centre = space.centre, .dims = space.dims}, queries_});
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
  grid_.run(size(), SortBest{queries_}, kTileQueries);
}

// In each round every query goes to one list, and shares tiles with the others that go there.
void Batch::search_probed(const Lists& lists, const Batch& probes, Progress* progress) {
  const auto order = grid_.array<uint32_t>(size());
  const auto count = static_cast<int64_t>(size());
  const int32_t rounds = probes.queries().k;
  for (int32_t round = 0; round < rounds; ++round) {
    const auto next_places = grid_.filled<uint32_t>(lists.count());
    grid_.run(size(), QueueAtList{probes.queries(), round, next_places.data(), nullptr});
    std::vector<uint32_t> places = grid_.download(next_places);
    std::vector<Tile> tiles;
    uint32_t end = 0;
    for (int32_t list = 0; list < lists.count(); ++list) {
      end += std::exchange(places[list], end);
      add_tiles({places[list], end}, lists.panels_of(list), tiles);
    }
    // The longest first, so that none is left to run alone at the end.
    std::ranges::sort(tiles, std::greater(), &Tile::panels);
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
  grid_.run(size(), SortBest{queries_}, kTileQueries);
}

std::vector<uint32_t> Batch::nearest_positions() const {
  const std::vector<uint64_t> keys = grid_.download(best_);
  std::vector<uint32_t> positions(keys.size());
  std::ranges::transform(keys, positions.begin(), position_of);
  return positions;
}

}  // namespace scpipe::neighbors
