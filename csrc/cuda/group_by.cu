// A stable sort of (first, second) pairs by key, which gives CSR rows.
//
// The layout is that of cpu/group_by.cpp. radix_sort.h places the pairs, and then a thread for each row searches for
// where it begins.
#include "cuda/radix_sort.h"

namespace kgdgl {
namespace {

struct Listed {
  const int32_t* keys;

  __device__ int32_t operator()(int32_t position) const { return keys[position]; }
};

struct SortedPairs {
  const int32_t *first, *second;
  int32_t *pairs, *order;

  __device__ void operator()(int64_t place, int32_t position) const {
    pairs[2 * place] = first[position], pairs[2 * place + 1] = second[position], order[place] = position;
  }
};

__global__ void find_offsets(const int32_t* keys, const int32_t* order, int64_t size, int64_t rows, int64_t* offsets) {
  const int64_t row = thread_number();
  if (row > rows) return;
  int64_t low = 0;
  for (int64_t high = size; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (keys[order[middle]] < row) low = middle + 1;
    else high = middle;
  }
  offsets[row] = low;
}

}  // namespace

void group_by(const Context& context, const int32_t* keys, const int32_t* first, const int32_t* second, int64_t size,
              int64_t rows, int32_t* scratch, int64_t* offsets, int32_t* pairs, int32_t* order) {
  radix_sort(context, Listed{keys}, size, rows, scratch, SortedPairs{first, second, pairs, order});
  launch(context, thread_each(rows + 1), find_offsets, keys, order, size, rows, offsets);
}
KG_EXPORT(group_by);

}  // namespace kgdgl
