#pragma once

#include <memory>
#include <string>

#include "io/anndata/writer/anndata_writer.hpp"

// Each function is collective, and lays out a matrix in every file.
namespace scpipe::output {

// `offsets` says where each of this rank's rows starts among its entries, and where the last ends.
// A file with more than `most_narrow_entries` gets 64-bit index arrays. With the path of a `twin`,
// they are links to its own.
std::unique_ptr<MatrixSink> sparse_sink(Sink& files, const std::string& path, int64_t columns,
                                        DType type, std::vector<int64_t> offsets,
                                        int64_t most_narrow_entries, const std::string& twin = {});

std::unique_ptr<MatrixSink> dense_sink(Sink& files, const std::string& path, int64_t columns,
                                       DType type);

}  // namespace scpipe::output
