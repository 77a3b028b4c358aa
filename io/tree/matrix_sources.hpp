#pragma once

#include "io/tree/stored_matrix.hpp"

namespace scpipe::tree {

// What open_matrix() chooses from.
std::shared_ptr<MatrixSource> open_csr(StoredMatrix matrix);
std::shared_ptr<MatrixSource> open_csc(StoredMatrix matrix, const ReadOptions& options);
std::shared_ptr<MatrixSource> open_dense(StoredMatrix matrix, const ReadOptions& options);

// What a reader takes from a dataset at a time: little enough to be still in the core's cache when
// it is packed.
constexpr int64_t kBatchBytes = 256 << 10;

}  // namespace scpipe::tree
