#include "io/files/byte_writer.hpp"

#include <fcntl.h>

#include "core/file.hpp"

namespace scpipe::output {

// Opening costs little beside a block's megabytes, and thousands of outputs then hold no
// descriptors.
void write_bytes(const StagedFiles& staging, size_t file, int64_t address,
                 std::span<const std::byte> bytes) {
  File staged = File::open_to_write(staging.staged(file), staging.shown(file));
  staged.write(address, bytes);
  // The disk then works beside the run, and not after it.
  if (staging.syncs())
    sync_file_range(staged.descriptor(), address, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
  staged.close();
}

}  // namespace scpipe::output
