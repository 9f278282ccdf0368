// Turns a tile of logits into the loss's gradient, in place, with no label matrix.
//
// The layout and the two losses are those of cpu/loss_gradient.cpp. A block takes a row. The binary loss
// needs one pass. The softmax needs two: one for a running peak and sum, and one that writes.
#include <cfloat>

#include "cuda/marked_row.h"

namespace kgdgl {
namespace {

template <class T>
struct Tile {
  T* logits;
  const float* bias;
  const int32_t* answers;
  KnownColumns known;
  float *losses, *positive_grads;

  __device__ T* row() const { return logits + blockIdx.x * known.columns; }

  __device__ void write(int64_t column, const Quad& quad) const {
    store_quad(row() + column, known.columns - column, quad);
  }

  // Calls body(column, scores, truths) for each quad of this block's row; bit i says that column + i is true.
  template <class Body>
  __device__ void for_each_quad(MarkedRow& walk, Body&& body) const {
    auto answer = [&](auto&& mark) { known.for_each_holding(answers[blockIdx.x], mark); };
    walk.for_each_quad(row(), answer, [&](int64_t column, Quad scores, unsigned truths) {
      if (bias) scores.add(1, load_quad(bias + column, known.columns - column).unpacked());
      body(column, scores, truths);
    });
  }
};

template <class T>
__global__ void binary_rows(Tile<T> tile, float smoothing) {
  const int64_t columns = tile.known.columns;
  const float scale = 1.f / columns, floor = smoothing / columns;
  MarkedRow walk(tile.known);
  float loss = 0;
  tile.for_each_quad(walk, [&](int64_t column, Quad quad, unsigned truths) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const float x = quad.values[i], tail = expf(-fabsf(x)), label = floor + (truths >> i & 1) * (1 - smoothing);
      if (column + i < columns) loss += fmaxf(x, 0) + log1pf(tail) - label * x;
      quad.values[i] = scale * (__fdividef(x > 0 ? 1.f : tail, 1 + tail) - label);
    }
    tile.write(column, quad);
  });
  loss = walk.reduce(loss);
  if (threadIdx.x == 0) tile.losses[blockIdx.x] = scale * loss, tile.positive_grads[blockIdx.x] = 0;
}

template <class T>
__global__ void softmax_rows(Tile<T> tile, const float* positives) {
  const float positive = positives[blockIdx.x];
  MarkedRow walk(tile.known);
  auto for_each_rivals = [&](auto&& body) {
    tile.for_each_quad(walk, [&](int64_t column, Quad quad, unsigned truths) {
#pragma unroll
      for (int i = 0; i < kQuad; ++i)
        if (truths >> i & 1) quad.values[i] = -INFINITY;
      body(column, quad);
    });
  };
  float own_peak = fmaxf(positive, -FLT_MAX), own_sum = 0;
  for_each_rivals([&](int64_t, const Quad& quad) {
    const float before = own_peak;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) own_peak = fmaxf(own_peak, quad.values[i]);
    own_sum *= __expf(before - own_peak);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) own_sum += __expf(quad.values[i] - own_peak);
  });
  const float peak = walk.reduce(own_peak, Max{}), share = expf(positive - peak);
  const float total = share + walk.reduce(own_sum * expf(own_peak - peak)), scale = 1 / total;
  for_each_rivals([&](int64_t column, Quad quad) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) quad.values[i] = scale * __expf(quad.values[i] - peak);
    tile.write(column, quad);
  });
  if (threadIdx.x != 0) return;
  tile.losses[blockIdx.x] = logf(total) + (peak - positive);
  tile.positive_grads[blockIdx.x] = scale * share - 1;
}

}  // namespace

void loss_gradient(const Context& context, Floats logits, const float* bias, const int32_t* ids, const int32_t* answers,
                   const int64_t* starts, const int64_t* ends, const int32_t* values, const float* positives,
                   int64_t queries, int64_t columns, bool binary, double smoothing, float* losses,
                   float* positive_grads) {
  const KnownColumns known{starts, ends, values, ids, columns};
  with_element({logits}, [&](auto element) {
    using T = decltype(element);
    const Tile<T> tile{static_cast<T*>(logits.data), bias, answers, known, losses, positive_grads};
    if (binary) launch(context, MarkedRow::grid(queries, columns), binary_rows<T>, tile, float(smoothing));
    else launch(context, MarkedRow::grid(queries, columns), softmax_rows<T>, tile, positives);
  });
}
KG_EXPORT(loss_gradient);

}  // namespace kgdgl
