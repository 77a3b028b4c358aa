#pragma once

#include "core/block.hpp"
#include "io/shard.hpp"
#include "io/value_kind.hpp"

namespace scpipe {

// Some whole cells from several places of the matrix, with about `budget` values between them. They
// depend on the file alone. A matrix that is stored by genes is scanned to its end if it starts
// with fractions; else its cells may be cut short. A damaged row is a BadRow or a UserError.
CellValues sample_values(MatrixSource& source, int64_t rows, int64_t budget, int threads);

// Some cells of a block on the host that have a fraction.
CellValues fractional_cells(const Block& block);

}  // namespace scpipe
