#pragma once

#include <cstdint>
#include <span>

#include "io/files/staging.hpp"

namespace scpipe::output {

// How the bytes of contiguous datasets reach a staged file, which already has its full length. Any
// threads and ranks may write different ranges at once.
void write_bytes(const StagedFiles& staging, size_t file, int64_t address,
                 std::span<const std::byte> bytes);

}  // namespace scpipe::output
