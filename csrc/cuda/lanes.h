// How the kernels of csrc/both run on a GPU. cpu/lanes.h says what each name does.
//
// The lanes that share a row are those of a warp. An item or a cell has a thread, and additions are atomic.
#pragma once

#include "cuda/team.h"

#define KG_BODY [=] __device__
#define KG_DEVICE __device__ inline

namespace kgdgl {

using Real = float;

KG_DEVICE float splat(float value) { return value; }
KG_DEVICE float maximum(float a, float b) { return fmaxf(a, b); }
KG_DEVICE float square_root(float value) { return sqrtf(value); }
KG_DEVICE float exp_nonpositive(float value) { return expf(value); }
KG_DEVICE void add_to(float* sum, float value) { atomicAdd(sum, value); }

struct Column {
  int64_t at;

  KG_DEVICE Real of(const float* row, float = 0) const { return row[at]; }
  KG_DEVICE void set(float* row, Real value) const { row[at] = value; }
  KG_DEVICE void add(float* row, Real value) const { add_to(row + at, value); }
};

struct Lanes {
  int first;
  static constexpr int stride = kWarp;

  template <class Body>
  KG_DEVICE void for_columns(int64_t size, Body&& body) const {
    for (int64_t at = first; at < size; at += kWarp) body(Column{at});
  }

  KG_DEVICE float sum(float value) const { return Team{}.reduce(value); }
  KG_DEVICE float largest(float value) const { return Team{}.reduce(value, Max{}); }
  KG_DEVICE void meet() const { __syncwarp(); }
};

template <class Body>
__global__ void run_rows(int64_t rows, Body body) {
  if (warp_number() < rows) body(Lanes{lane_number()}, warp_number());
}

template <class Body>
__global__ void run_items(int64_t items, int64_t size, Body body) {
  if (thread_number() < items) body(thread_number() / size, thread_number());
}

template <class Body>
__global__ void run_cells(int64_t cells, int64_t columns, Body body) {
  if (thread_number() < cells) body(thread_number() / columns, Column{thread_number() % columns});
}

template <class Body>
void for_each_row(const Context& context, int64_t rows, int64_t, Body body) {
  launch(context, warp_each(rows), run_rows<Body>, rows, body);
}

template <class Body>
void for_each_item(const Context& context, int64_t groups, int64_t size, int64_t, Body body) {
  launch(context, thread_each(groups * size), run_items<Body>, groups * size, size, body);
}

template <class Body>
void for_each_cell(const Context& context, int64_t rows, int64_t columns, Body body) {
  launch(context, thread_each(rows * columns), run_cells<Body>, rows * columns, columns, body);
}

inline void clear(const Context& context, float* values, int64_t size) {
  for_each_item(context, size, 1, 1, KG_BODY(int64_t, int64_t at) { values[at] = 0; });
}

}  // namespace kgdgl
