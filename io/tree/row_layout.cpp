#include "io/tree/row_layout.hpp"

#include <algorithm>
#include <stdexcept>

namespace scpipe::output {
namespace {

struct Share {
  int64_t rank;
  size_t file;
  int64_t amount;
};

// In rank order. Ranks hold runs of files, so there are no more of these than files plus ranks.
std::vector<Share> all_shares(const std::vector<int64_t>& amounts, Communicator& ranks) {
  std::vector<Share> mine;
  for (size_t file = 0; file < amounts.size(); ++file) {
    if (amounts[file] > 0) mine.push_back({ranks.rank(), file, amounts[file]});
  }
  return ranks.all_gather(mine);
}

}  // namespace

Spread Spread::of(const std::vector<int64_t>& amounts, Communicator& ranks) {
  Spread spread{std::vector<int64_t>(amounts.size()), std::vector<Range>(amounts.size())};
  for (const Share& share : all_shares(amounts, ranks)) {
    int64_t& total = spread.totals[share.file];
    Range& mine = spread.mine[share.file];
    total += share.amount;
    if (share.rank < ranks.rank()) mine.begin = total;
    if (share.rank <= ranks.rank()) mine.end = total;
  }
  return spread;
}

RowLayout::RowLayout(const std::vector<int64_t>& rows_per_file, bool can_own, Communicator& ranks)
    : rank_(ranks.rank()),
      rows_(Spread::of(rows_per_file, ranks)),
      owners_(rows_per_file.size(), 0),
      guests_(rows_per_file.size()) {
  const std::vector<int> able = ranks.all_gather(std::vector{can_own ? 1 : 0});
  for (const Share& share : all_shares(rows_per_file, ranks)) {
    guests_[share.file].push_back(static_cast<int>(share.rank));
  }
  for (size_t file = 0; file < files(); ++file) {
    starts_.push_back(starts_.back() + rows_per_file[file]);
    std::vector<int>& writers = guests_[file];
    if (files() > 1 && !writers.empty() && able[writers.front()] != 0)
      owners_[file] = writers.front();
    std::erase(writers, owners_[file]);
  }
}

size_t RowLayout::file_of(Range local_rows) const {
  const auto next = std::upper_bound(starts_.begin(), starts_.end(), local_rows.begin);
  if (next == starts_.begin() || next == starts_.end() || local_rows.end > *next) {
    throw std::logic_error("rows to be written don't lie within one file");
  }
  return next - starts_.begin() - 1;
}

}  // namespace scpipe::output
