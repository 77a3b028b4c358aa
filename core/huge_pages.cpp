#include "core/huge_pages.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <span>

#include "core/parallel.hpp"

namespace scpipe {
namespace {

constexpr size_t kHugePage = size_t{1} << 21;

std::span<char> whole_pages(void* data, size_t bytes) {
  if (bytes < 2 * kHugePage) return {};
  const size_t skipped = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  return {static_cast<char*>(data) + skipped, (bytes - skipped) / kHugePage * kHugePage};
}

}  // namespace

void prefer_huge_pages(void* data, size_t bytes) {
  const std::span<char> pages = whole_pages(data, bytes);
  if (!pages.empty()) madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
}

void fault_in(void* data, size_t bytes, int threads) {
  const std::span<char> pages = whole_pages(data, bytes);
  parallel_ranges(pages.size(), 4 * kHugePage, threads, [&](size_t begin, size_t end, int) {
    madvise(&pages[begin], end - begin, kPopulateToWrite);
  });
}

}  // namespace scpipe
