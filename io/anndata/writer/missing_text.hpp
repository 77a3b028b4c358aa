#pragma once

#include <optional>

#include "core/communicator.hpp"
#include "core/table.hpp"

namespace scpipe::output {

// A text column with missing values as a categorical one, the only form of it that every anndata
// reads and saves. Collective: the categories are those of all ranks' rows, sorted. Nothing if
// there are more than `most_categories`.
std::optional<Column> as_categorical(const Column& text, size_t most_categories,
                                     Communicator& ranks);

}  // namespace scpipe::output
