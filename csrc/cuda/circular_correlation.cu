// out[r, k] = Σ_i a[r % a_rows, ±i] b[r % b_rows, (i + k) % dim]; `reverse` takes -i, which is convolution.
//
// The layout is that of cpu/circular_correlation.cpp. The sum is taken directly, which reads each row once
// and suits any width up to a few hundred; past that its dim² products cost more than transforms would.
// A block copies some rows to shared memory, b twice over so that no index wraps. A thread keeps kOutputs
// neighbouring sums in registers and slides a window along b, so two 16-byte reads feed 48 products.
#include "cuda/quad.h"

namespace kgdgl {
namespace {

constexpr int kOutputs = 3 * kQuad;  // an odd number of quads, so that neighbouring windows are in different banks

struct Layout {
  int dim, threads, a_size, b_size;  // for each row

  explicit Layout(int dim)
      : dim(dim),
        threads(divide_up(dim, kOutputs)),
        a_size(divide_up(dim, kQuad) * kQuad),
        b_size(a_size + threads * kOutputs) {}

  __host__ __device__ int rows_per_block() const { return kBlock / threads; }
};

template <class T>
__device__ void copy_row(Layout layout, int lane, const T* a, const T* b, bool reverse, float* a_copy, float* b_copy) {
  const int dim = layout.dim;
  T a_values[kOutputs], b_values[kOutputs];
#pragma unroll
  for (int n = 0; n < kOutputs; ++n) {
    const int i = min(lane + n * layout.threads, dim - 1);
    a_values[n] = a[reverse && i ? dim - i : i];
    b_values[n] = b[i];
  }
#pragma unroll
  for (int n = 0; n < kOutputs; ++n) {
    const int i = lane + n * layout.threads;
    if (i < layout.a_size) a_copy[i] = i < dim ? widened(a_values[n]) : 0.f;
    if (i < dim) b_copy[i] = b_copy[dim + i] = widened(b_values[n]);
  }
  for (int i = 2 * dim + lane; i < layout.b_size; i += layout.threads) b_copy[i] = 0;
}

// sums[k] = Σ_i a[i] b[i + k]
__device__ inline void slide(const float* a, const float* b, int size, Quad (&sums)[kOutputs / kQuad]) {
  float window[kOutputs + kQuad];
  auto fill = [&](int at, const float* from) {
    const Quad quad = shared_quad(from);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) window[at + i] = quad.values[i];
  };
#pragma unroll
  for (int at = 0; at < kOutputs; at += kQuad) fill(at, b + at);
#pragma unroll 4
  for (int first = 0; first < size; first += kQuad) {
    const Quad factors = shared_quad(a + first);
    fill(kOutputs, b + first + kOutputs);
#pragma unroll
    for (int i = 0; i < kQuad; ++i)
#pragma unroll
      for (int k = 0; k < kOutputs; ++k) sums[k / kQuad].values[k % kQuad] += factors.values[i] * window[i + k];
#pragma unroll
    for (int k = 0; k < kOutputs; ++k) window[k] = window[k + kQuad];
  }
}

template <class T>
__global__ void correlate_rows(Layout layout, const T* a, const T* b, int64_t a_rows, int64_t b_rows, int64_t rows,
                               bool reverse, float* out) {
  const int slot = threadIdx.x / layout.threads, lane = threadIdx.x % layout.threads, dim = layout.dim;
  const int64_t row = int64_t(blockIdx.x) * layout.rows_per_block() + slot;
  const bool works = slot < layout.rows_per_block() && row < rows;
  float *a_copy = shared_memory<float>() + slot * (layout.a_size + layout.b_size), *b_copy = a_copy + layout.a_size;
  if (works) copy_row(layout, lane, a + row % a_rows * dim, b + row % b_rows * dim, reverse, a_copy, b_copy);
  __syncthreads();
  if (!works) return;
  Quad sums[kOutputs / kQuad];
  slide(a_copy, b_copy + lane * kOutputs, layout.a_size, sums);
#pragma unroll
  for (int n = 0; n < kOutputs / kQuad; ++n) {
    const int column = lane * kOutputs + n * kQuad;
    if (column < dim) store_quad(out + row * dim + column, dim - column, sums[n]);
  }
}

}  // namespace

void circular_correlation(const Context& context, Floats a, Floats b, int64_t a_rows, int64_t b_rows, int64_t rows,
                          int64_t dim, bool reverse, float* out) {
  if (dim > kBlock * kOutputs) throw std::invalid_argument("a row is too wide for one block");
  if (!rows || !dim) return;
  const Layout layout{int(dim)};
  const Grid grid{divide_up(rows, layout.rows_per_block()),
                  4 * layout.rows_per_block() * (layout.a_size + layout.b_size)};
  with_element({a, b}, [&](auto element) {
    using T = decltype(element);
    launch(context, grid, correlate_rows<T>, layout, static_cast<T*>(a.data), static_cast<T*>(b.data), a_rows, b_rows,
           rows, reverse, out);
  });
}
KG_EXPORT(circular_correlation);

}  // namespace kgdgl
