// The gradients of some rows of a table, as an optimiser meets them.
//
// The layout is that of cpu/row_gradients.h. A warp takes a gradient, a quad of columns a lane. The warp
// that has the first of a row's gradients sums them all, in order. The warps of padding leave at once.
#pragma once

#include "cuda/quad.h"

namespace kgdgl {

struct RowGradients {
  const float* values;
  const int64_t *ids, *order;
  int64_t size, dim;

  Grid grid() const { return warp_each(size); }

  // Calls update(place in a table, values left in the row, gradient) for each of this thread's quads.
  template <class Update>
  __device__ void for_own_quads(Update&& update) const {
    const int64_t begin = warp_number();
    if (begin >= size || (ids && (ids[begin] < 0 || (begin > 0 && ids[begin - 1] == ids[begin])))) return;
    const int64_t end = end_of(begin), id = ids ? ids[begin] : begin;
    for (int64_t column = lane_number() * kQuad; column < dim; column += kWarp * kQuad)
      update(id * dim + column, dim - column, sum(begin, end, column));
  }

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

}  // namespace kgdgl
