#include "core/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "core/context.hpp"

namespace scpipe {
namespace {

class HostMemory final : public std::pmr::memory_resource {
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kLeastMapped = SIZE_MAX;  // the sanitizer guards only the heap
#else
  static constexpr size_t kLeastMapped = size_t{1} << 18;
#endif

  void* do_allocate(size_t bytes, size_t alignment) override {
    if (bytes < kLeastMapped) return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    Context::current().host_meter.count(bytes);
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    madvise(data, bytes, MADV_HUGEPAGE);
    return data;
  }

  void do_deallocate(void* data, size_t bytes, size_t alignment) override {
    if (bytes < kLeastMapped) {
      std::pmr::new_delete_resource()->deallocate(data, bytes, alignment);
    } else {
      munmap(data, bytes);
    }
  }

  bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

}  // namespace

std::pmr::memory_resource* host_memory() {
  static HostMemory memory;
  return &memory;
}

void Buffer::grow(size_t bytes, size_t used) {
  if (bytes <= size_) return;
  Buffer larger(memory_, std::max(bytes + bytes / 16, size_ + size_ / 4));
  if (used > 0) std::memcpy(larger.data_, data_, used);
  *this = std::move(larger);
}

}  // namespace scpipe
