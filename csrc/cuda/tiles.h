// The tiling of a matrix product, for sums whose terms are not products.
//
// A block takes kTile x kTile cells of the output and a thread 4 x 4 of them, in registers. Both operands
// pass through shared memory, kDepth terms at a time.
#pragma once

#include "cuda/quad.h"

namespace kgdgl {

constexpr int kTile = 64, kDepth = 32;
static_assert(kTile / kQuad * kTile / kQuad == kBlock);

// Term t of line n is at data[n * line_stride + t * term_stride]. A line is a row or a column of the output.
struct Operand {
  const float* data;
  int64_t lines, line_stride, term_stride;
};

struct Panel {
  float values[kDepth][kTile + kQuad];  // padded, to spread a transposed write over the banks

  // Neighbouring threads read neighbouring addresses. Past either end, values are zero.
  __device__ void fill(const Operand& from, int64_t first_line, int64_t first_term, int64_t terms) {
    const bool across = from.line_stride == 1;
    int line = across ? threadIdx.x % kTile : threadIdx.x / kDepth;
    int term = across ? threadIdx.x / kTile : threadIdx.x % kDepth;
    const int lines_apart = across ? 0 : kBlock / kDepth, terms_apart = across ? kBlock / kTile : 0;
    const int lines_left = int(min(from.lines - first_line, int64_t(kTile))),
              terms_left = int(min(terms - first_term, int64_t(kDepth)));
    const int64_t step = lines_apart * from.line_stride + terms_apart * from.term_stride;
    int64_t at = (first_line + line) * from.line_stride + (first_term + term) * from.term_stride;
#pragma unroll 4
    for (int n = 0; n < kDepth * kTile / kBlock; ++n, line += lines_apart, term += terms_apart, at += step)
      values[term][line] = line < lines_left && term < terms_left ? from.data[at] : 0.f;
  }
};

struct Tiling {
  Operand left, right;
  int64_t terms;

  Grid grid() const { return {divide_up(left.lines, kTile) * divide_up(right.lines, kTile), 2 * sizeof(Panel)}; }

  // The first of this thread's rows, and of its columns.
  __device__ int64_t row() const {
    return blockIdx.x / divide_up(right.lines, kTile) * kTile + threadIdx.x / (kTile / kQuad) * kQuad;
  }
  __device__ int64_t column() const {
    return blockIdx.x % divide_up(right.lines, kTile) * kTile + threadIdx.x % (kTile / kQuad) * kQuad;
  }

  // out[row() + i, column() + j] = Σ term(i, j, left value, right value), which must be 0 for two zeros.
  template <class Term>
  __device__ void sum(float* out, Term&& term) const {
    Panel* panels = shared_memory<Panel>();
    const int64_t top = row(), side = column();
    Quad sums[kQuad];
    for (int64_t first = 0; first < terms; first += kDepth) {
      panels[0].fill(left, top - top % kTile, first, terms);
      panels[1].fill(right, side - side % kTile, first, terms);
      __syncthreads();
#pragma unroll 4
      for (int t = 0; t < kDepth; ++t) {
        const Quad a = shared_quad(&panels[0].values[t][top % kTile]),
                   b = shared_quad(&panels[1].values[t][side % kTile]);
#pragma unroll
        for (int i = 0; i < kQuad; ++i)
#pragma unroll
          for (int j = 0; j < kQuad; ++j) sums[i].values[j] += term(i, j, a.values[i], b.values[j]);
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < kQuad; ++i)
      if (top + i < left.lines && side < right.lines)
        store_quad(out + (top + i) * right.lines + side, right.lines - side, sums[i]);
  }
};

}  // namespace kgdgl
