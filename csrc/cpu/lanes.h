// How the kernels of csrc/both run on a CPU. cuda/lanes.h has the same names.
//
// The lanes that share a row are those of one vector. No two threads add to one place, so every sum has one order.
#pragma once

#include <cmath>

#include "cpu/parallel.h"
#include "cpu/simd.h"

#define KG_BODY [=]
#define KG_DEVICE KG_HOST_DEVICE

namespace kgdgl {

using Real = Vec;

KG_DEVICE void add_to(float* sum, float value) { *sum += value; }

// The values of a row that the lanes hold at one time. Lanes past the row's end read zeros.
struct Column {
  int64_t at;
  int count;

  KG_DEVICE Real of(const float* row) const { return load(row + at, count); }
  KG_DEVICE Real of(const float* row, float past_end) const { return lane_numbers() < count ? of(row) : splat(past_end); }
  KG_DEVICE void set(float* row, Real value) const { store(row + at, value, count); }
  KG_DEVICE void add(float* row, Real value) const { set(row, of(row) + value); }
};

struct Lanes {
  // For scalar work, which this lane does from `first` on, in steps of `stride`.
  static constexpr int first = 0, stride = 1;

  template <class Body>
  KG_DEVICE void for_columns(int64_t size, Body&& body) const {
    for_each_vector(size, [&](int64_t at, int count) __attribute__((always_inline)) { body(Column{at, count}); });
  }

  KG_DEVICE float sum(Real value) const { return sum_of(value); }
  KG_DEVICE float sum(float value) const { return value; }
  KG_DEVICE float largest(Real value) const { return max_of(value); }
  // After this each lane sees what the others have written.
  KG_DEVICE void meet() const {}
};

// body(lanes, row), for rows that each take the work of `width` values.
template <class Body>
void for_each_row(const Context& context, int64_t rows, int64_t width, Body body) {
  parallel_for(context, rows, rows_per_run(width + 16), [&](int64_t begin, int64_t end) {
    const Body own = body;
    for (int64_t row = begin; row < end; ++row) own(Lanes{}, row);
  });
}

// body(group, item), for `size` items in each group, numbered through. A group's items may add_to one place.
template <class Body>
void for_each_item(const Context& context, int64_t groups, int64_t size, int64_t work, Body body) {
  for_each_row(context, groups, 8 * size * work, [=](Lanes, int64_t group) {
    for (int64_t item = group * size; item < (group + 1) * size; ++item) body(group, item);
  });
}

// body(row, column), which may add to that column of any row. Each thread takes a run of whole cache lines.
template <class Body>
void for_each_cell(const Context& context, int64_t rows, int64_t columns, Body body) {
  const int64_t threads = rows * columns < 1 << 15 ? 1 : context.threads;
  parallel_for(context, columns, 16 * (1 + std::max<int64_t>(columns - 1, 0) / (16 * threads)), [&](int64_t begin, int64_t end) {
    const Body own = body;
    for (int64_t row = 0; row < rows; ++row)
      Lanes{}.for_columns(end - begin, [&](Column column) __attribute__((always_inline)) {
        own(row, Column{begin + column.at, column.count});
      });
  });
}

inline void clear(const Context& context, float* values, int64_t size) {
  parallel_for(context, size, 1 << 16, [=](int64_t begin, int64_t end) { std::fill(values + begin, values + end, 0.f); });
}

KG_DEVICE float square_root(float value) { return std::sqrt(value); }

}  // namespace kgdgl
