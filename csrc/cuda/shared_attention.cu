// Attention over fields that all users share, on one number per source and user.
//
// The equation and the layout are those of cpu/shared_attention.cpp. A thread takes one user of one row,
// so a warp reads neighbouring values. Going back, rows meet at sources and relations and add atomically.
#include "cuda/launch.h"

namespace kgdgl {
namespace {

struct Fields {
  const float *values, *weights;
  const int32_t *nodes, *relations;
  int64_t rows, k, users;
  bool softmax;

  // Calls body(where its value is, where its weight is) for each neighbour of a cell of the output.
  template <class Body>
  __device__ void for_each_neighbor(int64_t cell, Body&& body) const {
    const int64_t first = cell / users * k, user = cell % users;
#pragma unroll 4
    for (int64_t slot = first; slot < first + k; ++slot)
      if (nodes[slot] >= 0) body(nodes[slot] * users + user, relations[slot] * users + user);
  }

  __device__ float divisor(float total) const { return softmax && total > 0 ? total : 1.f; }
};

__global__ void attend_cells(Fields fields, float* out) {
  const int64_t cell = thread_number();
  if (cell >= fields.rows * fields.users) return;
  float sum = 0, total = 0;
  fields.for_each_neighbor(cell, [&](int64_t source, int64_t relation) {
    sum += fields.weights[relation] * fields.values[source];
    total += fields.weights[relation];
  });
  out[cell] = sum / fields.divisor(total);
}

__global__ void spread_cells(Fields fields, const float* grad, const float* out, float* grad_values,
                             float* grad_weights) {
  const int64_t cell = thread_number();
  if (cell >= fields.rows * fields.users) return;
  float total = 0;
  if (fields.softmax)
    fields.for_each_neighbor(cell, [&](int64_t, int64_t relation) { total += fields.weights[relation]; });
  const float share = grad[cell] / fields.divisor(total), mean = fields.softmax ? out[cell] : 0.f;
  fields.for_each_neighbor(cell, [&](int64_t source, int64_t relation) {
    const float weight = fields.weights[relation], value = fields.values[source];
    atomicAdd(grad_values + source, share * weight);
    atomicAdd(grad_weights + relation, share * (value - mean));
  });
}

}  // namespace

void shared_attention(const Context& context, const float* values, const int32_t* nodes, const int32_t* relations,
                      const float* weights, int64_t rows, int64_t k, int64_t users, bool softmax, float* out) {
  launch(context, thread_each(rows * users), attend_cells,
         Fields{values, weights, nodes, relations, rows, k, users, softmax}, out);
}
KG_EXPORT(shared_attention);

// grad_values and grad_weights arrive as zeros.
void shared_attention_backward(const Context& context, const float* grad, const float* values, const int32_t* nodes,
                               const int32_t* relations, const float* weights, const float* out, int64_t rows,
                               int64_t k, int64_t users, bool softmax, float* grad_values, float* grad_weights) {
  launch(context, thread_each(rows * users), spread_cells,
         Fields{values, weights, nodes, relations, rows, k, users, softmax}, grad, out, grad_values, grad_weights);
}
KG_EXPORT(shared_attention_backward);

}  // namespace kgdgl
