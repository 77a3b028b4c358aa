#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

namespace scpipe {

// Counts what the allocators hand out against the room that was last measured. When that is used
// up, it has the room measured again, and made if need be, before the allocation goes ahead.
class MemoryMeter {
 public:
  // Smaller allocations show only in the next measurement.
  static constexpr size_t kLeastCounted = size_t{1} << 18;

  // Given the bytes that are about to be taken, returns what will be left of the limit after that.
  using MakeRoom = std::function<int64_t(int64_t coming)>;

  // An empty function ends the watch.
  void watch(MakeRoom make_room) {
    const std::lock_guard lock(mutex_);
    make_room_ = std::move(make_room);
    room_ = 0;
  }

  // From any thread.
  void count(size_t bytes) {
    constexpr int64_t kMostUnmeasured = 256'000'000;
    if (room_.fetch_sub(static_cast<int64_t>(bytes)) >= static_cast<int64_t>(bytes)) return;
    // Another thread that is making room may be waiting for a lock that this one holds.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || !make_room_) return;
    room_ = std::min(make_room_(static_cast<int64_t>(bytes)) / 2, kMostUnmeasured);
  }

 private:
  std::mutex mutex_;
  MakeRoom make_room_;
  std::atomic<int64_t> room_ = 0;
};

}  // namespace scpipe
