// A stable sort of ids in [-1, limit), by their digits from the lowest up.
//
// ids, sorted, order: [size], where sorted[i] = ids[order[i]]. One thread does it: a batch's ids fit its cache.
// The scratch is for a GPU.
#include <algorithm>
#include <numeric>

#include "core/kernel.h"

namespace kgdgl {

void sort_ids(const Context&, const int64_t* ids, int64_t size, int64_t limit, int32_t*, int64_t* sorted,
              int64_t* order) {
  constexpr int kBits = 11, kDigits = 1 << kBits;
  int64_t *from = order, *to = sorted;
  std::iota(from, from + size, 0);
  for (int shift = 0; shift < 64 && limit >> shift; shift += kBits) {
    const auto digit = [&](int64_t i) { return uint64_t(ids[i] + 1) >> shift & (kDigits - 1); };
    int64_t next[kDigits] = {};
    for (int64_t i = 0; i < size; ++i) ++next[digit(i)];
    std::exclusive_scan(next, next + kDigits, next, int64_t(0));
    for (int64_t i = 0; i < size; ++i) to[next[digit(from[i])]++] = from[i];
    std::swap(from, to);
  }
  for (int64_t i = 0; i < size; ++i) sorted[i] = ids[order[i] = from[i]];
}
KG_EXPORT(sort_ids);

}  // namespace kgdgl
