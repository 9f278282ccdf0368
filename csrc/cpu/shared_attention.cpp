// Attention over fields that all users share, on one number per source and user:
//
//   out[c, u] = sum_k weights[relations[c, k], u] * values[nodes[c, k], u]
//
// With `softmax` the sum is divided by the sum of its weights, which must be positive.
// values: [sources, users]; weights: [num_relations, users]; nodes, relations: [rows, k], where a node of
// -1 is padding; out: [rows, users]. Vectors run along the users. Threads take runs of rows going
// forward and runs of users going back, so no two add to one place.
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {

void shared_attention(const Context& context, const float* values, const int32_t* nodes,
                      const int32_t* relations, const float* weights, int64_t rows, int64_t k, int64_t users,
                      bool softmax, float* out) {
  parallel_for(context, rows, rows_per_run(k * users), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      for_each_vector(users, [&](int64_t at, int count) {
        Vec sum{}, total{};
        for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
          if (nodes[slot] < 0) continue;
          const Vec weight = load(weights + relations[slot] * users + at, count);
          sum += weight * load(values + nodes[slot] * users + at, count);
          total += weight;
        }
        store(out + row * users + at, softmax ? sum / (total > 0 ? total : splat(1)) : sum, count);
      });
  });
}
KG_EXPORT(shared_attention);

// grad_values and grad_weights arrive as zeros.
void shared_attention_backward(const Context& context, const float* grad, const float* values,
                               const int32_t* nodes, const int32_t* relations, const float* weights,
                               const float* out, int64_t rows, int64_t k, int64_t users, bool softmax,
                               float* grad_values, float* grad_weights) {
  const int64_t run = 16 * (1 + std::max<int64_t>(users - 1, 0) / (16 * context.threads));
  parallel_for(context, users, run, [&](int64_t begin, int64_t end) {
    for (int64_t row = 0; row < rows; ++row)
      for_each_vector(end - begin, [&](int64_t offset, int count) {
        auto at = [&](int64_t number) { return number * users + begin + offset; };
        Vec share = load(grad + at(row), count), mean{};
        if (softmax) {
          Vec total{};
          for (int64_t slot = row * k; slot < (row + 1) * k; ++slot)
            if (nodes[slot] >= 0) total += load(weights + at(relations[slot]), count);
          share /= total > 0 ? total : splat(1);
          mean = load(out + at(row), count);
        }
        for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
          if (nodes[slot] < 0) continue;
          const int64_t source = at(nodes[slot]), relation = at(relations[slot]);
          const Vec by_value = share * load(weights + relation, count);
          const Vec by_weight = share * (load(values + source, count) - mean);
          store(grad_values + source, load(grad_values + source, count) + by_value, count);
          store(grad_weights + relation, load(grad_weights + relation, count) + by_weight, count);
        }
      });
  });
}
KG_EXPORT(shared_attention_backward);

}  // namespace kgdgl
