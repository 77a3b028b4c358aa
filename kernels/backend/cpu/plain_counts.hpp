#pragma once

#include <span>
#include <vector>

#include "kernels/matrix/rows.hpp"

// Most scans of the whole matrix are of 16-bit counts as they were read. These kernels take them as
// integers without unpacking, which is several times faster and gives the very same sums.
namespace scpipe::plain_counts {

// Whether the kernels below can read these rows.
bool suit(const Rows& rows);

CellSum cell_sum(const Rows& rows, uint32_t slot);

// For each gene of var over these slots: the number of non-zeros and the sum, side by side.
void gene_sums(const Rows& rows, std::span<const uint32_t> slots, std::vector<double>& out);

// Where the operations treat all genes alike, a row's few distinct counts are transformed once.
bool suit_tables(const Rows& rows);
// Likewise: the sum and the sum of squares.
void gene_moments(const Rows& rows, std::span<const uint32_t> slots, std::vector<double>& out);

}  // namespace scpipe::plain_counts
