// Nodes' degrees when each user weighs the relations in their own way.
//
// The equation and the layout are those of cpu/weighted_degrees.cpp. A thread takes one user of one node.
// Going back, nodes meet at their relations and add atomically.
#include "cuda/launch.h"

namespace kgdgl {
namespace {

struct Counts {
  const int32_t* nodes;
  const int64_t* offsets;
  const int32_t* pairs;
  int64_t cells, size, num_relations, users;

  // Calls body(where its weight is, count) for each relation of a cell of the output.
  template <class Body>
  __device__ void for_each_relation(int64_t cell, Body&& body) const {
    const int64_t place = cell / users, node = nodes[place];
    if (node < 0) return;
    const int64_t own = place / size * num_relations * users + cell % users;
    for (int64_t pair = offsets[node], end = offsets[node + 1]; pair < end; ++pair)
      body(own + pairs[2 * pair] * users, float(pairs[2 * pair + 1]));
  }
};

__global__ void sum_cells(Counts counts, const float* weights, float* out) {
  const int64_t cell = thread_number();
  if (cell >= counts.cells) return;
  float degree = 1;
  counts.for_each_relation(cell, [&](int64_t at, float count) { degree += count * weights[at]; });
  out[cell] = degree;
}

__global__ void spread_cells(Counts counts, const float* grad, float* grad_weights) {
  const int64_t cell = thread_number();
  if (cell >= counts.cells) return;
  const float slope = grad[cell];
  counts.for_each_relation(cell, [&](int64_t at, float count) { atomicAdd(grad_weights + at, count * slope); });
}

}  // namespace

void weighted_degrees(const Context& context, const float* weights, const int32_t* nodes, const int64_t* offsets,
                      const int32_t* pairs, int64_t groups, int64_t size, int64_t num_relations, int64_t users,
                      float* out) {
  const Counts counts{nodes, offsets, pairs, groups * size * users, size, num_relations, users};
  launch(context, thread_each(counts.cells), sum_cells, counts, weights, out);
}
KG_EXPORT(weighted_degrees);

// grad_weights arrives as zeros.
void weighted_degrees_backward(const Context& context, const float* grad, const int32_t* nodes, const int64_t* offsets,
                               const int32_t* pairs, int64_t groups, int64_t size, int64_t num_relations, int64_t users,
                               float* grad_weights) {
  const Counts counts{nodes, offsets, pairs, groups * size * users, size, num_relations, users};
  launch(context, thread_each(counts.cells), spread_cells, counts, grad, grad_weights);
}
KG_EXPORT(weighted_degrees_backward);

}  // namespace kgdgl
