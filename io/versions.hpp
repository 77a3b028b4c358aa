#pragma once

#include <string>
#include <vector>

namespace scpipe {

// The libraries that read and write files, each as a name and a version.
std::vector<std::string> io_libraries();

// Whether this HDF5 lets threads read a file's chunks side by side.
bool reads_chunks_in_parallel();

}  // namespace scpipe
