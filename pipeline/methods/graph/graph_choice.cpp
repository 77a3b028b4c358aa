#include "pipeline/methods/graph/graph_choice.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/methods/graph/root_share.hpp"

namespace scpipe::graph {
namespace {

// Two graphs take up to 12 each, and the tables 18. The sort that symmetrises takes 48.
constexpr int64_t kBytesPerEntry = 42;
constexpr int64_t kMoreBytesToSort = 6;
constexpr int64_t kBackendBytesPerCell = 160;
constexpr int64_t kHostBytesPerCell = 32;
constexpr int64_t kUsualNeighbours = 15;

template <typename T>
const T* find_in(const Mapping* mapping, std::string_view name) {
  const Element* element = mapping == nullptr ? nullptr : mapping->find(name);
  return element == nullptr ? nullptr : element->get<T>();
}

int64_t neighbours_of(const Mapping* record) {
  const auto* count = find_in<Array>(find_in<Mapping>(record, "params"), "n_neighbors");
  const bool is_known = count != nullptr && count->size() == 1 && count->number(0) >= 2 &&
                        count->number(0) <= INT32_MAX;
  return is_known ? static_cast<int64_t>(count->number(0)) : kUsualNeighbours;
}

template <typename T>
void gather_into(const BackendArray<T>& all, std::span<const T> mine, const Grid& grid,
                 Communicator& ranks) {
  send_to_root(ranks, mine, [&](size_t first, std::span<const T> values) {
    grid.copy(all.data() + first, values.data(), values.size());
  });
}

// Collective. `whole` has its full size on rank 0.
void gather_matrix(const SquareMatrix& whole, const SparseArray& mine, const Grid& grid,
                   Communicator& ranks) {
  const int64_t before = ranks.sum_before(mine.offsets.back());
  std::vector<int64_t> ends(mine.offsets.begin() + (ranks.is_root() ? 0 : 1), mine.offsets.end());
  for (int64_t& end : ends) end += before;
  gather_into<int64_t>(whole.offsets, ends, grid, ranks);
  gather_into<int32_t>(whole.columns, mine.indices, grid, ranks);
  if (mine.values.type == DType::f32) {
    return gather_into(whole.values, mine.values.as<float>(), grid, ranks);
  }
  const std::vector<float> values = with_type(mine.values.type, [&](auto zero) {
    const auto given = mine.values.as<decltype(zero)>();
    return std::vector<float>(given.begin(), given.end());
  });
  gather_into<float>(whole.values, values, grid, ranks);
}

}  // namespace

void GraphChoice::declare(Options& options) {
  options.add("neighbors_key", neighbors_key_, "The entry of uns that names the graph")
      .by_default("neighbors");
  options.add("obsp", obsp_, "The graph's key in obsp, in place of neighbors_key");
}

Memory GraphChoice::memory(int64_t cells, int64_t entries, int64_t entries_in_transit) const {
  return {.host = (kHostBytesPerCell + bytes_per_cell_) * cells + 4 * entries_in_transit,
          .device = (kBackendBytesPerCell + bytes_per_cell_) * cells + kBytesPerEntry * entries};
}

Schedule GraphChoice::plan(Plan& plan, int64_t bytes_per_cell) {
  bytes_per_cell_ = bytes_per_cell;
  const std::string record_key = neighbors_key_.value_or("neighbors");
  const auto* record = find_in<Mapping>(&plan.forecast.uns, record_key);
  const auto* named = find_in<TextArray>(record, "connectivities_key");
  if (obsp_ && neighbors_key_) {
    plan.mistake("obsp", "neighbors_key and obsp both name the graph; give only one");
  } else if (neighbors_key_ && record == nullptr) {
    plan.mistake("neighbors_key",
                 fmt::format("uns has no '{}' at this point; put first a neighbors stage with that "
                             "key_added, or name the graph with obsp",
                             record_key));
  } else {
    const bool is_named = named != nullptr && named->strings.size() == 1;
    const std::string usual =
        record_key == "neighbors" ? "connectivities" : record_key + "_connectivities";
    key_ = obsp_.value_or(is_named ? std::string(named->strings[0]) : usual);
    const char* option = obsp_ ? "obsp" : "neighbors_key";
    const auto keys =
        mapped(plan.forecast.obsp_is_made, [](const auto& entry) { return entry.first; });
    if (plan.forecast.obsp_is_made.contains(key_)) {
      plan.need_obsp(key_);
      plan.reads(option, "obsp/" + key_, obsp_ || neighbors_key_);
    } else {
      plan.mistake(option, fmt::format("obsp has no '{}' at this point; {}", key_,
                                       keys.empty() ? "put neighbors first" : suggest(key_, keys)));
    }
  }

  // Each cell brings at most an edge, stored twice, for each of its neighbours but itself.
  const int64_t cells = plan.forecast.most_cells;
  const int64_t entries = cells * std::min(2 * (neighbours_of(record) - 1), cells);
  plan.works_alone_in(memory(cells, entries, entries / plan.forecast.ranks));
  return {.starts_pass = true, .ends_pass = true};
}

GraphChoice::Gathered GraphChoice::gather(Analysis& analysis, const Grid& grid, bool use_weights,
                                          const Mask& chosen) const {
  analysis.cut_obsm();
  Communicator& ranks = analysis.ranks;
  const std::string name = fmt::format("{}: obsp's '{}'", stage_, key_);
  const int64_t cells = analysis.count_cells(analysis.view);
  const auto* mine = find_in<SparseArray>(&analysis.obsp, key_);
  if (mine == nullptr || mine->columns != cells) {
    throw UserError("{} is not a sparse matrix of cells by cells; make one with neighbors", name);
  }
  const int64_t entries = ranks.sum(mine->offsets.back());
  const int64_t entries_in_transit = ranks.max(mine->offsets.back());

  Gathered gathered;
  const std::string purpose = fmt::format("{}, which holds the graph of all {} cells on one rank,",
                                          stage_, with_commas(cells));
  SquareMatrix whole;
  if (ranks.is_root()) {
    gathered.room.push_back(
        analysis.store.reserve(memory(cells, entries, entries_in_transit), purpose));
    whole = {grid.array<int64_t>(cells + 1), grid.array<int32_t>(entries),
             grid.array<float>(entries)};
  }
  gather_matrix(whole, *mine, grid, ranks);
  if (!ranks.is_root()) return gathered;

  BlockStore::Reservation sorting;
  gathered.graph = undirected(
      grid, std::move(whole), grid.upload(chosen).data(), use_weights, name,
      [&] { sorting = analysis.store.reserve({.device = kMoreBytesToSort * entries}, purpose); });
  sorting.reset();
  const auto edges = static_cast<int64_t>(gathered.graph.edges());
  if (edges > entries) {  // it was not symmetric
    gathered.room.push_back(analysis.store.reserve(memory(0, edges - entries, 0), purpose));
  }
  if (edges == 0) log::warn("{} has no edge between the cells", name);
  return gathered;
}

}  // namespace scpipe::graph
