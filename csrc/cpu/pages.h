// Huge pages for large arrays that have not been written yet.
#pragma once

#include <sys/mman.h>

#include <cstdint>

namespace kgdgl {

// Filling the array then takes one page fault for 2 MiB, not 512, and random reads seldom miss the TLB.
template <class T>
void prefer_huge_pages([[maybe_unused]] T* array, [[maybe_unused]] int64_t size) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHuge = 2 << 20;
  const uintptr_t begin = (uintptr_t(array) + kHuge - 1) & -kHuge, end = uintptr_t(array + size) & -kHuge;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace kgdgl
