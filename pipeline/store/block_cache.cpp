#include "pipeline/store/block_cache.hpp"

#include <cstring>

#include "core/error.hpp"
#include "core/log.hpp"

namespace scpipe {

Block copy_block(const Block& from, std::byte* memory, Lane& lane) {
  const Block to = from.placed_at(memory);
  const Block if_packed = from.placed_at(reinterpret_cast<std::byte*>(from.offsets));
  if (from.genes == if_packed.genes && from.values == if_packed.values) {
    lane.copy(memory, from.offsets, from.packed_bytes());
  } else {
    lane.copy(to.offsets, from.offsets, from.offset_bytes());
    if (from.entries == 0) return to;
    lane.copy(to.genes, from.genes, from.gene_bytes());
    lane.copy(to.values, from.values, from.value_bytes());
  }
  return to;
}

BlockCache::BlockCache(Backend& backend, Memory budget, std::filesystem::path scratch)
    : backend_(backend),
      host_room_(budget.host),
      device_room_(budget.device),
      scratch_(std::move(scratch)) {}

void BlockCache::claim(Memory amount) {
  host_room_ -= amount.host;
  device_room_ -= amount.device;
}

namespace {

void copy_out(const CachedBlock& given, std::byte* memory, Lane& lane) {
  if (given.squeezed) {
    lane.copy(memory, given.squeezed->memory, given.bytes());
  } else {
    copy_block(given.block, memory, lane);
  }
}

}  // namespace

BlockCache::Handle BlockCache::keep(const Block& block, const std::optional<Squeezed>& squeezed,
                                    Worker& worker, bool may_spill) {
  const CachedBlock given{.block = block, .squeezed = squeezed, .memory = Buffer()};
  Handle kept;
  if (backend_.has_device()) kept = keep_in_memory(Tier::device, given, worker);
  if (!kept) kept = keep_in_memory(Tier::host, given, worker);
  if (!kept && may_spill) kept = spill(given, worker);
  return kept;
}

BlockCache::Handle BlockCache::keep_in_memory(Tier tier, const CachedBlock& given, Worker& worker) {
  std::atomic<int64_t>& room = tier == Tier::device ? device_room_ : host_room_;
  const auto bytes = static_cast<int64_t>(given.bytes());
  if (room.fetch_sub(bytes) < bytes) {
    room += bytes;
    return nullptr;
  }
  const auto give_back = [&room, bytes](const CachedBlock* cached) {
    delete cached;
    room += bytes;
  };
  const std::shared_ptr<CachedBlock> cached(
      new CachedBlock{tier, given.block, given.squeezed, Buffer()}, give_back);
  cached->memory = Buffer(tier == Tier::device ? backend_.memory() : host_memory(), bytes);
  if (tier == top_tier()) {
    copy_out(given, cached->memory.data(), *worker.lane);
  } else {
    // Through pinned memory, since the driver lets only one thread at a time copy to ordinary
    // pages.
    copy_out(given, worker.transfer.room_for(bytes), *worker.lane);
    std::memcpy(cached->memory.data(), worker.transfer.data(), bytes);
  }
  if (!given.squeezed) cached->block = given.block.placed_at(cached->memory.data());
  return cached;
}

BlockCache::Handle BlockCache::spill(const CachedBlock& given, Worker& worker) {
  if (scratch_.empty() || scratch_is_full_) return nullptr;
  std::call_once(spool_opened_, [&] { spool_ = std::make_unique<Spool>(scratch_); });
  std::byte* packed = worker.transfer.room_for(given.bytes());
  copy_out(given, packed, *worker.lane);
  try {
    const int64_t offset = spool_->append({packed, given.bytes()});
    return std::make_shared<CachedBlock>(
        CachedBlock{Tier::scratch, given.block, given.squeezed, Buffer(), offset});
  } catch (const SystemError& error) {
    if (!scratch_is_full_.exchange(true)) {
      log::warn("{}; the remaining blocks will be read from the input again", error.what());
    }
    return nullptr;
  }
}

Block BlockCache::load(const CachedBlock& cached, Worker& worker) const {
  const size_t bytes = cached.bytes();
  std::byte* packed = cached.memory.data();
  if (cached.tier != top_tier()) {
    packed = worker.transfer.room_for(bytes);
    if (cached.tier == Tier::host) {
      std::memcpy(packed, cached.memory.data(), bytes);
    } else {
      spool_->file().read(cached.scratch_offset, {packed, bytes});
    }
    if (!cached.squeezed) return stage(cached.block.placed_at(packed), worker);
    worker.lane->copy(worker.narrowed.room_for(bytes), packed, bytes);
    packed = worker.narrowed.data();
  }
  if (!cached.squeezed) return cached.block;
  Squeezed squeezed = *cached.squeezed;
  squeezed.memory = packed;
  return expand(squeezed, Grid(backend_, *worker.lane), worker.staged);
}

Block BlockCache::stage(const Block& block, Worker& worker) const {
  if (!backend_.has_device()) return block;
  return copy_block(block, worker.staged.room_for(block.packed_bytes()), *worker.lane);
}

}  // namespace scpipe
