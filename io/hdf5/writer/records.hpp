#pragma once

#include "io/hdf5/writer/row_dataset.hpp"

namespace scpipe::output {

// Writes a NewNode::Compound into a file that this rank owns, mostly without HDF5's lock.
void write_records(const Routes& routes, size_t file, const NewNode& node, int threads);

}  // namespace scpipe::output
