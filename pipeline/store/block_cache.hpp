#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "core/file.hpp"
#include "kernels/squeeze/squeezed.hpp"
#include "pipeline/store/memory.hpp"
#include "pipeline/store/workers.hpp"

namespace scpipe {

enum class Tier : uint8_t { device, host, scratch };

struct CachedBlock {
  Tier tier = Tier::host;
  Block block;  // in scratch, or if it is squeezed, only its shape
  std::optional<Squeezed> squeezed;
  Buffer memory;
  int64_t scratch_offset = 0;

  size_t bytes() const { return squeezed ? squeezed->bytes() : block.packed_bytes(); }
};

// From anywhere to anywhere, packed.
Block copy_block(const Block& from, std::byte* memory, Lane& lane);

// Keeps blocks in the fastest place that has room, and brings them back to the back end.
// Thread-safe. A block's room is given back when its last holder lets go.
class BlockCache {
 public:
  using Handle = std::shared_ptr<const CachedBlock>;

  // Without `scratch`, blocks are kept only in memory.
  BlockCache(Backend& backend, Memory budget, std::filesystem::path scratch);

  // Where kernels read without a copy.
  Tier top_tier() const { return backend_.has_device() ? Tier::device : Tier::host; }
  // What is left, which is negative while more is claimed than there is.
  Memory room() const { return {host_room_, device_room_}; }
  // Takes memory out of the budget whether or not it is free; negative amounts give it back.
  void claim(Memory amount);

  // Copies a block from anywhere, or else its `squeezed` form. Null if there is no room.
  Handle keep(const Block& block, const std::optional<Squeezed>& squeezed, Worker& worker,
              bool may_spill);
  // The block in the back end's memory: where it lies, or in the worker's until its next block.
  Block load(const CachedBlock& cached, Worker& worker) const;
  // The same for a block on the host.
  Block stage(const Block& block, Worker& worker) const;

 private:
  Handle keep_in_memory(Tier tier, const CachedBlock& given, Worker& worker);
  Handle spill(const CachedBlock& given, Worker& worker);

  Backend& backend_;
  std::atomic<int64_t> host_room_, device_room_;
  std::filesystem::path scratch_;
  std::once_flag spool_opened_;
  std::unique_ptr<Spool> spool_;
  std::atomic<bool> scratch_is_full_ = false;
};

}  // namespace scpipe
