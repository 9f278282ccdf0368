// A stable sort of ids in [-1, limit). The layout is that of cpu/sort_ids.cpp, and the work is radix_sort.h's.
#include "cuda/radix_sort.h"

namespace kgdgl {
namespace {

struct FromZero {
  const int64_t* ids;

  __device__ int64_t operator()(int32_t position) const { return ids[position] + 1; }
};

struct SortedIds {
  const int64_t* ids;
  int64_t *sorted, *order;

  __device__ void operator()(int32_t place, int32_t position) const {
    sorted[place] = ids[position], order[place] = position;
  }
};

}  // namespace

void sort_ids(const Context& context, const int64_t* ids, int64_t size, int64_t limit, int32_t* scratch,
              int64_t* sorted, int64_t* order) {
  radix_sort(context, FromZero{ids}, size, limit + 1, scratch, SortedIds{ids, sorted, order});
}
KG_EXPORT(sort_ids);

}  // namespace kgdgl
