#pragma once

#include "kernels/backend/team.hpp"
#include "kernels/neighbors/tiles.hpp"

namespace scpipe::neighbors {

// A team for each finished query, whose keys may be in any order: how many of the k - 1 others are
// simulated doublets, which come after the cells.
struct CountSimulated {
  Queries queries;
  uint32_t cells;
  int32_t* counts;  // by position

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t query = team::task(index);
    const uint32_t own = queries.positions[query];
    int64_t count = 0;
    uint64_t left_out = 0;  // itself, or the farthest where its copies have crowded it out
    for (int32_t i = team::member(index); i < queries.k; i += team::kSize) {
      const uint64_t key = queries.best(query)[i];
      count += position_of(key) >= cells ? 1 : 0;
      const uint64_t order = position_of(key) == own ? key | uint64_t{1} << 63 : key;
      left_out = order > left_out ? order : left_out;
    }
    count = team::sum(count) - (position_of(team::max(left_out)) >= cells ? 1 : 0);
    if (team::member(index) == 0) counts[own] = static_cast<int32_t>(count);
  }
};

}  // namespace scpipe::neighbors
