#pragma once

#include <cstddef>

// Faulting in small pages takes longer than most loops that fill a large array. Both functions are
// advice, which an old kernel ignores.
namespace scpipe {

constexpr int kPopulateToWrite = 23;  // older headers lack MADV_POPULATE_WRITE

void prefer_huge_pages(void* data, size_t bytes);
void fault_in(void* data, size_t bytes, int threads);

}  // namespace scpipe
