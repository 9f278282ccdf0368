// One Adagrad step on some rows of a table.
//
// table, squares: [rows, dim]; grads: [size, dim]. Gradient order[i] belongs to row ids[i]; ids are sorted
// and may repeat. Without ids, gradient i belongs to row i.
// The thread that meets the first of a row's gradients sums them all and updates the row.
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {

void row_adagrad(const Context& context, float* table, float* squares, const float* grads, const int64_t* ids,
                 const int64_t* order, int64_t size, int64_t dim, double lr, double epsilon) {
  const float rate = float(lr), floor = float(epsilon);
  parallel_for(context, size, rows_per_run(dim), [&](int64_t begin, int64_t end) {
    std::vector<float> sum(dim);
    for (int64_t i = begin; i < end; ++i) {
      if (ids && i > 0 && ids[i - 1] == ids[i]) continue;
      if (ids && i + 4 < size)
        for (int64_t at = 0; at < std::min<int64_t>(dim, 128); at += 16) __builtin_prefetch(table + ids[i + 4] * dim + at);
      const int64_t id = ids ? ids[i] : i;
      const float* grad = grads + (ids ? order[i] : i) * dim;
      for (int64_t next = i + 1; ids && next < size && ids[next] == id; ++next) {
        const float* more = grads + order[next] * dim;
        for_each_vector(dim, [&](int64_t at, int n) { store(&sum[at], load(grad + at, n) + load(more + at, n), n); });
        grad = sum.data();
      }
      float* row = table + id * dim;
      for_each_vector(dim, [&](int64_t at, int n) {
        const Vec value = load(grad + at, n), total = load(squares + id * dim + at, n) + value * value;
        store(squares + id * dim + at, total, n);
        store(row + at, load(row + at, n) - rate * value / (square_root(total) + floor), n);
      });
    }
  });
}
KG_EXPORT(row_adagrad);

}  // namespace kgdgl
