// The nodes to sample for, which of their messages count, and where each node's draws go.
#pragma once

#include "core/sampling.h"

namespace kgdgl {

// offsets, pairs: as in GraphIndex.incoming; nodes: [size]. Rows past the last have no messages and no draws.
struct Frontier {
  const int64_t* offsets;
  const int32_t* pairs;
  const int64_t* ends;  // as in weighted.h, or null for uniform draws
  int64_t num_nodes;
  const int64_t* nodes;
  int64_t size, first, last;
  int64_t k;  // the most draws in a row
  int64_t seed;
  const int64_t* starts;  // [size + 1], or null where each row has k
  int64_t* gaps;          // room for two numbers a draw, which only weighted draws on a GPU need, where k exceeds 32

  KG_HOST_DEVICE int64_t node(int64_t row) const { return row < size ? nodes[row] : -1; }

  KG_HOST_DEVICE Span span(int64_t row) const { return span_of(offsets, num_nodes, node(row), first, last); }

  KG_HOST_DEVICE int64_t start(int64_t row) const {
    row = row < size ? row : size;
    return starts ? starts[row] : row * k;
  }

  KG_HOST_DEVICE int32_t count(int64_t row) const { return int32_t(start(row + 1) - start(row)); }
};

}  // namespace kgdgl

// Both sampling kernels begin with these parameters.
#define KG_FRONTIER_PARAMETERS                                                                                  \
  const int64_t *offsets, const int32_t *pairs, const int64_t *ends, int64_t num_nodes, const int64_t *nodes,  \
      int64_t size, int64_t first, int64_t last, int64_t k, int64_t seed, const int64_t *starts, int64_t *gaps
#define KG_FRONTIER \
  Frontier { offsets, pairs, ends, num_nodes, nodes, size, first, last, k, seed, starts, gaps }
