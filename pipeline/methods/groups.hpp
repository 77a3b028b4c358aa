#pragma once

#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "core/table.hpp"

namespace scpipe {

// Cells grouped by an obs column of any kind.
struct Groups {
  // In place of a group, for cells that sizes() and GeneMoments are to pass over.
  static constexpr int32_t kLeftOut = -1;

  // Those that occur: in the categories' order, or sorted as text.
  std::vector<std::string> names;
  // For each of this rank's cells. A missing value puts it in an extra group, after the named ones.
  std::vector<int32_t> of_cell;

  // Collective.
  static Groups by(const Column& column, Communicator& ranks);

  int32_t count() const { return static_cast<int32_t>(names.size()) + 1; }
  // Collective. How many of the kept cells each group has.
  std::vector<int64_t> sizes(const Mask& cells, Communicator& ranks) const;
};

// Collective. Of a categorical column, those that no rank has. Returns which of them stay.
Mask drop_unused_categories(Column& column, Communicator& ranks);

// Collective. Splits each cell's group by its code in one more column; -1 in either gives -1.
// Returns, for each new group, the old one and the code, in ascending order.
std::vector<std::pair<int32_t, int32_t>> split_groups(std::span<int32_t> group_of_cell,
                                                      std::span<const int32_t> codes,
                                                      Communicator& ranks);

}  // namespace scpipe
