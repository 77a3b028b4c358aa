#pragma once

#include "io/files/staging.hpp"
#include "io/tree/sink.hpp"

namespace scpipe::output {

struct WriteOptions {
  bool gzip = false;
  int threads = 1;
  std::filesystem::path scratch = "/tmp";
  // False sends all rows through each file's owner, as on a file system that needs it.
  bool shared_writes = true;
  std::string preface;  // goes before HDF5's own bytes
};

// The files are whole when the sink is closed, and still hidden.
SinkMaker hdf5_sink(StagedFiles files, WriteOptions options, Communicator& ranks);

}  // namespace scpipe::output
