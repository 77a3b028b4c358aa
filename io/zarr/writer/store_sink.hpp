#pragma once

#include "io/files/staging.hpp"
#include "io/tree/sink.hpp"

namespace scpipe::zarr {

// Writes stores of version 3. They are whole when the sink is closed, and still hidden.
output::SinkMaker store_sink(output::StagedFiles files, bool gzip, int threads,
                             Communicator& ranks);

}  // namespace scpipe::zarr
