#pragma once

#include <span>
#include <vector>

#include "core/communicator.hpp"

// Moves values between all ranks, in rank order, and rank 0 alone. Both are collective.
namespace scpipe::graph {

// On rank 0, calls take(first, values) for each rank's values, so that it holds only one's at once.
template <typename T, typename Take>
void send_to_root(Communicator& ranks, std::span<const T> mine, Take take) {
  if (!ranks.is_root()) return ranks.send(0, std::as_bytes(mine));
  take(size_t{0}, mine);
  size_t first = mine.size();
  for (int rank = 1; rank < ranks.size(); ++rank) {
    const Bytes bytes = ranks.receive(rank);
    const std::span theirs(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T));
    take(first, theirs);
    first += theirs.size();
  }
}

// Gives each rank the next `count` of rank 0's values.
template <typename T>
std::vector<T> scatter_from_root(Communicator& ranks, std::vector<T> all, size_t count) {
  const std::vector<size_t> counts = ranks.all_gather(std::vector{count});
  if (!ranks.is_root()) {
    const Bytes bytes = ranks.receive(0);
    const auto* values = reinterpret_cast<const T*>(bytes.data());
    return {values, values + count};
  }
  size_t first = count;
  for (int rank = 1; rank < ranks.size(); ++rank) {
    ranks.send(rank, std::as_bytes(std::span(all).subspan(first, counts[rank])));
    first += counts[rank];
  }
  all.resize(count);
  return all;
}

}  // namespace scpipe::graph
