// A stable counting sort of (first, second) pairs by key, which gives CSR rows.
//
// keys, first, second, order: [size]; offsets: [rows + 1]; pairs: [size, 2].
// Counting is serial. For the scatter, each thread reads all the keys and places those of its own
// range of rows, so that it needs no histogram of its own. The scratch is for a GPU.
#include "cpu/pages.h"
#include "cpu/parallel.h"

namespace kgdgl {

void group_by(const Context& context, const int32_t* keys, const int32_t* first, const int32_t* second,
              int64_t size, int64_t rows, int32_t*, int64_t* offsets, int32_t* pairs, int32_t* order) {
  prefer_huge_pages(offsets, rows + 1);
  prefer_huge_pages(pairs, 2 * size);
  prefer_huge_pages(order, size);
  // next[r] starts as row r's beginning and finishes as its end, which is offsets[r + 1].
  int64_t* next = offsets + 1;
  std::fill(offsets, next + rows, 0);
  for (int64_t i = 0; i < size; ++i) ++next[keys[i]];
  for (int64_t row = 0, begin = 0; row < rows; ++row) begin += std::exchange(next[row], begin);

  const int64_t parts = size < (1 << 20) ? 1 : std::min(context.threads, 8);
  parallel_for(context, rows, 1 + rows / parts, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < size; ++i) {
      if (keys[i] < begin || keys[i] >= end) continue;
      const int64_t place = next[keys[i]]++;
      pairs[2 * place] = first[i];
      pairs[2 * place + 1] = second[i];
      order[place] = int32_t(i);
    }
  });
}
KG_EXPORT(group_by);

}  // namespace kgdgl
