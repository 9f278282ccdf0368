// The entries of CSR rows, each of which composes a row of `first` with a row of `second`.
#pragma once

#include "core/composition.h"
#include "cuda/quad.h"

namespace kgdgl {

// A quad of one message, as loaded.
template <class Op, class T>
struct Operands {
  Packed<T> first, second;

  __device__ Quad unpacked() const {
    const Quad a = first.unpacked(), b = second.unpacked();
    const auto low = Op::of(Pair<float>{a.values[0], a.values[1]}, Pair<float>{b.values[0], b.values[1]});
    const auto high = Op::of(Pair<float>{a.values[2], a.values[3]}, Pair<float>{b.values[2], b.values[3]});
    return {{low.even, low.odd, high.even, high.odd}};
  }
};

template <class T>
struct Messages {
  const T *first, *second;
  const int64_t* offsets;
  const int32_t *pairs, *order;
  int64_t rows, size, width;

  // With `loops`, `first` has the rows of slots among those of loops.
  template <class Op>
  __device__ Operands<Op, T> operands(int64_t entry, int64_t column, bool loops = false) const {
    const int64_t a = row_of_slot(pairs[2 * entry], loops) * width + column, b = pairs[2 * entry + 1] * width + column;
    return {load_quad(first + a, width - column), load_quad(second + b, width - column)};
  }

  // The row that holds an entry, which is `low` or later.
  __device__ int64_t row_of(int64_t entry, int64_t low = 0) const {
    if (entry < offsets[low + 1]) return low;
    // Strides that double find a near row in few steps, and cross any stretch of empty ones.
    int64_t stride = 1;
    for (; low + stride < rows && offsets[low + stride] <= entry; stride *= 2) low += stride;
    for (; stride > 0; stride /= 2)
      if (low + stride < rows && offsets[low + stride] <= entry) low += stride;
    return low;
  }
};

}  // namespace kgdgl
