#include "pipeline/stages/harmony/batches.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "pipeline/methods/groups.hpp"

namespace scpipe::harmony {
namespace {

// Splits the batches so far by one more key, whose levels the design already has.
void split(Batches& batches, const std::vector<int32_t>& level_of_cell, Communicator& ranks) {
  Design& design = batches.design;
  const std::vector<int32_t> earlier = std::exchange(design.levels_of_batch, {});
  const size_t earlier_keys = design.keys() - 1;
  for (const auto& [batch, level] : split_groups(batches.of_cell, level_of_cell, ranks)) {
    std::copy_n(earlier.data() + batch * earlier_keys, earlier_keys,
                std::back_inserter(design.levels_of_batch));
    design.levels_of_batch.push_back(level);
  }
}

}  // namespace

Batches Batches::of(Analysis& analysis, const Settings& settings) {
  const Mask& kept = *analysis.view.cells();
  Batches batches{.of_cell = std::vector<int32_t>(count_kept(kept))};
  Design& design = batches.design;
  for (size_t key = 0; key < settings.key.size(); ++key) {
    const std::string& name = settings.key[key];
    const Groups groups = Groups::by(*analysis.obs.find(name), analysis.ranks);
    const std::vector<int64_t> sizes = groups.sizes(kept, analysis.ranks);
    if (sizes.back() > 0) {
      throw UserError(
          "harmony: '{0}' is missing for {1}; label them, or put filter_cells with "
          "where: [\"`{0}` is not null\"] first",
          name, plural(sizes.back(), "cell"));
    }
    const int64_t cells = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
    const int64_t levels = std::ssize(sizes) - std::count(sizes.begin(), sizes.end(), 0);
    if (levels < 2) {
      log::warn("harmony: all cells have the same '{}', so there is nothing to correct for it",
                name);
      continue;
    }
    if (levels > cells / 2) {
      throw UserError(
          "harmony: '{}' has {} values in {}, so it doesn't name batches; choose another key", name,
          with_commas(levels), plural(cells, "cell"));
    }

    std::vector<int32_t> level_of_group(sizes.size());
    for (size_t group = 0; group < sizes.size(); ++group) {
      if (sizes[group] == 0) continue;
      level_of_group[group] = static_cast<int32_t>(design.level_sizes.size());
      design.level_sizes.push_back(sizes[group]);
      batches.key_of_level.push_back(key);
    }
    design.first_level.push_back(static_cast<int32_t>(design.level_sizes.size()));
    std::vector<int32_t> level_of_cell;
    level_of_cell.reserve(batches.of_cell.size());
    for (size_t cell = 0; cell < kept.size(); ++cell) {
      if (kept[cell] != 0) level_of_cell.push_back(level_of_group[groups.of_cell[cell]]);
    }
    split(batches, level_of_cell, analysis.ranks);
  }
  return batches;
}

}  // namespace scpipe::harmony
