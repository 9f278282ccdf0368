// One Adagrad step on some rows of a table.
//
// The layout is that of cpu/row_adagrad.cpp, and the threads' shares are as in row_gradients.h.
#include "cuda/row_gradients.h"

namespace kgdgl {
namespace {

__global__ void adagrad_rows(RowGradients grads, float* table, float* squares, float lr, float epsilon) {
  grads.for_own_quads([&](int64_t at, int64_t left, const Quad& grad) {
    Quad row = load_quad(table + at, left).unpacked();
    Quad totals = load_quad(squares + at, left).unpacked();
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      totals.values[i] += grad.values[i] * grad.values[i];
      row.values[i] -= lr * grad.values[i] / (sqrtf(totals.values[i]) + epsilon);
    }
    store_quad(table + at, left, row);
    store_quad(squares + at, left, totals);
  });
}

}  // namespace

void row_adagrad(const Context& context, float* table, float* squares, const float* grads, const int64_t* ids,
                 const int64_t* order, int64_t size, int64_t dim, double lr, double epsilon) {
  const RowGradients rows{grads, ids, order, size, dim};
  launch(context, rows.grid(), adagrad_rows, rows, table, squares, float(lr), float(epsilon));
}
KG_EXPORT(row_adagrad);

}  // namespace kgdgl
