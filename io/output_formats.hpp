#pragma once

#include "io/anndata/writer/anndata_writer.hpp"
#include "io/hdf5/writer/file_sink.hpp"

namespace scpipe::output {

// Collective. Writes zarr, h5mu or else h5ad, as the files' names end.
AnnDataWriter writer_for(StagedFiles files, WriteOptions options, Communicator& ranks);

}  // namespace scpipe::output
