#include "kernels/backend/cuda/copier.hpp"

#include <algorithm>
#include <cstring>

#include "core/parallel.hpp"
#include "core/range.hpp"

namespace scpipe::cuda {
namespace {

constexpr size_t kLeastRelayed = size_t{1} << 17;
constexpr size_t kRelayBytes = size_t{1} << 21;
// A thread takes so many buffers' worth at least, and so many threads fill the link.
constexpr size_t kPiecesForAThread = 8;
constexpr int kMostCopyThreads = 8;

cudaMemoryType kind_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "ask about memory");
  return attributes.type;
}

}  // namespace

void Copier::copy(void* to, const void* from, size_t bytes, const Stream& stream) {
  use_device();
  const auto goes = [&](cudaMemoryType source, cudaMemoryType target) {
    return bytes >= kLeastRelayed && kind_of(from) == source && kind_of(to) == target;
  };
  const bool goes_up = goes(cudaMemoryTypeUnregistered, cudaMemoryTypeDevice);
  if (!goes_up && !goes(cudaMemoryTypeDevice, cudaMemoryTypeUnregistered)) {
    stream.start_copy(to, from, bytes);
    return stream.wait();
  }
  stream.wait();
  const size_t pieces = divide_up(bytes, kRelayBytes);
  const size_t threads =
      std::min<size_t>(divide_up(pieces, kPiecesForAThread), std::min(threads_, kMostCopyThreads));
  parallel_for(pieces, static_cast<int>(threads), [&](size_t piece, int) {
    std::byte* target = static_cast<std::byte*>(to) + piece * kRelayBytes;
    const std::byte* source = static_cast<const std::byte*>(from) + piece * kRelayBytes;
    const size_t count = std::min(kRelayBytes, bytes - piece * kRelayBytes);
    std::unique_ptr<Relay> relay = borrow();
    std::byte* between = relay->buffer.data();
    if (goes_up) std::memcpy(between, source, count);
    relay->stream.start_copy(goes_up ? target : between, goes_up ? between : source, count);
    relay->stream.wait();
    if (!goes_up) std::memcpy(target, between, count);
    give_back(std::move(relay));
  });
}

std::unique_ptr<Copier::Relay> Copier::borrow() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    auto relay = std::make_unique<Relay>();
    relay->buffer = Buffer(pinned_, kRelayBytes);
    return relay;
  }
  std::unique_ptr<Relay> relay = std::move(idle_.back());
  idle_.pop_back();
  return relay;
}

void Copier::give_back(std::unique_ptr<Relay> relay) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(relay));
}

}  // namespace scpipe::cuda
