// The program's operator new, which tells the run's meter of large allocations. A sanitizer has its
// own.
#ifndef __SANITIZE_ADDRESS__

#include <malloc.h>
#include <sys/mman.h>

#include <cstdint>
#include <new>

#include "core/context.hpp"

// The usual operator delete calls free().
void* operator new(size_t bytes) {
  if (bytes >= scpipe::MemoryMeter::kLeastCounted)
    scpipe::Context::current().host_meter.count(bytes);
  void* data = malloc(bytes);
  if (data == nullptr) throw std::bad_alloc();
  // Faulting in small pages takes longer than most loops that fill a large array.
  constexpr size_t kHugePage = size_t{1} << 21;
  if (bytes >= 2 * kHugePage) {
    const size_t skipped = -reinterpret_cast<uintptr_t>(data) % kHugePage;
    madvise(static_cast<char*>(data) + skipped, (bytes - skipped) / kHugePage * kHugePage,
            MADV_HUGEPAGE);
  }
  return data;
}

#endif
