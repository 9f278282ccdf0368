// The gradients of some rows of a table, as an optimiser meets them.
//
// grads: [size, dim]. Gradient order[i] belongs to row ids[i]; equal ids stand together, and -1 is padding.
// Without ids, gradient i belongs to row i. The thread that meets the first of a row's gradients sums them all.
#pragma once

#include <initializer_list>

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {

struct RowGradients {
  const float* grads;
  const int64_t *ids, *order;
  int64_t size, dim;

  // Calls update(place in a table, count, gradient) for each vector of each row. It prefetches `tables`.
  template <class Update>
  void for_each(const Context& context, std::initializer_list<const float*> tables, Update update) const {
    parallel_for(context, size, rows_per_run(dim), [&](int64_t begin, int64_t end) {
      std::vector<float> sum(dim);
      for (int64_t i = begin; i < end; ++i) {
        if (ids && i + kAhead < size && ids[i + kAhead] >= 0) {
          prefetch(grads + order[i + kAhead] * dim);
          for (const float* table : tables) prefetch(table + ids[i + kAhead] * dim);
        }
        if (ids && (ids[i] < 0 || (i > 0 && ids[i - 1] == ids[i]))) continue;
        const int64_t id = ids ? ids[i] : i;
        const float* grad = grads + (ids ? order[i] : i) * dim;
        for (int64_t next = i + 1; ids && next < size && ids[next] == id; ++next) {
          const float* more = grads + order[next] * dim;
          for_each_vector(dim, [&](int64_t at, int n) { store(&sum[at], load(grad + at, n) + load(more + at, n), n); });
          grad = sum.data();
        }
        for_each_vector(dim, [&](int64_t at, int n) { update(id * dim + at, n, load(grad + at, n)); });
      }
    });
  }

  static constexpr int kAhead = 6;

  KG_HOST_DEVICE void prefetch(const float* row) const {
    for (int64_t at = 0; at < std::min<int64_t>(dim, 128); at += 16) __builtin_prefetch(row + at);
  }
};

}  // namespace kgdgl
