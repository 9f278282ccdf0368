// One Adagrad step on some rows of a table.
//
// The layout is that of cpu/row_adagrad.cpp. A warp takes a gradient, a quad of columns a lane. The warp
// that has the first of a row's gradients sums them all, in order, and updates the row.
#include "cuda/launch.h"
#include "cuda/quad.h"

namespace kgdgl {
namespace {

struct Gradients {
  const float* values;
  const int64_t *ids, *order;
  int64_t size, dim;

  // Where the gradients of the row that starts at `first` end.
  __device__ int64_t end_of(int64_t first) const {
    int64_t end = first + 1;
    while (ids && end < size && ids[end] == ids[first]) ++end;
    return end;
  }

  __device__ Quad sum(int64_t begin, int64_t end, int64_t column) const {
    return sum_quads(begin, end,
                     [&](int64_t i) { return load_quad(values + (ids ? order[i] : i) * dim + column, dim - column); });
  }
};

__global__ void update_rows(Gradients grads, float* table, float* squares, float lr, float epsilon) {
  const int64_t begin = warp_number(), dim = grads.dim;
  if (begin >= grads.size || (grads.ids && begin > 0 && grads.ids[begin - 1] == grads.ids[begin])) return;
  const int64_t end = grads.end_of(begin), id = grads.ids ? grads.ids[begin] : begin;
  for (int64_t column = lane_number() * kQuad; column < dim; column += kWarp * kQuad) {
    const int64_t at = id * dim + column, left = dim - column;
    Quad row = load_quad(table + at, left).unpacked();
    Quad totals = load_quad(squares + at, left).unpacked();
    const Quad grad = grads.sum(begin, end, column);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      totals.values[i] += grad.values[i] * grad.values[i];
      row.values[i] -= lr * grad.values[i] / (sqrtf(totals.values[i]) + epsilon);
    }
    store_quad(table + at, left, row);
    store_quad(squares + at, left, totals);
  }
}

}  // namespace

void row_adagrad(const Context& context, float* table, float* squares, const float* grads, const int64_t* ids,
                 const int64_t* order, int64_t size, int64_t dim, double lr, double epsilon) {
  launch(context, warp_each(size), update_rows, Gradients{grads, ids, order, size, dim}, table, squares, float(lr),
         float(epsilon));
}
KG_EXPORT(row_adagrad);

}  // namespace kgdgl
