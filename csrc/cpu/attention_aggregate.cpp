// Sums each row's K neighbours, weighted by the attention that the row's user pays to their relations:
//
//   out[m] = sum_k attention[m, k] * factors[m, k] * features[nodes[m, k]]
//   attention[m, k] = exp(scores[m / rows, relations[m, k]]), and with `softmax` the weights sum to 1.
//
// features: [sources, dim]; scores: [users, num_relations]; out: [users * rows, dim];
// nodes, relations, factors, attention: [users * rows, k]. A node of -1 is padding; factors may be null.
// Threads take runs of rows, or of users for the scores' gradient. For the features' gradient each
// thread reads every slot and adds to its own sources, so the order of a sum is always the same.
#include <cmath>

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {
namespace {

inline float factor_at(const float* factors, int64_t slot) { return factors ? factors[slot] : 1.f; }

void attend(const int32_t* nodes, const int32_t* relations, const float* scores, const float* factors,
            int64_t k, bool softmax, float* attention) {
  auto counts = [&](int64_t i) { return nodes[i] >= 0; };
  if (!softmax) {
    for (int64_t i = 0; i < k; ++i) attention[i] = counts(i) ? std::exp(scores[relations[i]]) : 0.f;
    return;
  }
  float top = -3e38f, total = 0;
  for (int64_t i = 0; i < k; ++i) {
    attention[i] = counts(i) ? scores[relations[i]] : -INFINITY;
    top = std::max(top, attention[i]);
  }
  for_each_vector(k, [&](int64_t at, int count) {
    store(attention + at, exp_nonpositive(load(attention + at, count) - top), count);
  });
  for (int64_t i = 0; i < k; ++i) total += attention[i] * factor_at(factors, i);
  const float scale = total == 0 ? 0.f : 1 / total;
  for (int64_t i = 0; i < k; ++i) attention[i] *= scale;
}

}  // namespace

void attention_aggregate(const Context& context, Floats features, const int32_t* nodes,
                         const int32_t* relations, const float* scores, const float* factors, int64_t users,
                         int64_t rows, int64_t k, int64_t num_relations, int64_t dim, bool softmax, float* out,
                         float* attention) {
  const float* table = features.f32();
  parallel_for(context, users * rows, rows_per_run(k * dim), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first = row * k;
      for (int64_t slot = first + k; slot < std::min(first + 2 * k, end * k); ++slot)  // the next row's
        for (int64_t at = 0; nodes[slot] >= 0 && at < std::min<int64_t>(dim, 128); at += 16)
          __builtin_prefetch(table + nodes[slot] * dim + at);
      attend(nodes + first, relations + first, scores + row / rows * num_relations,
             factors ? factors + first : nullptr, k, softmax, attention + first);
      // Several vectors at a time, so that one look at a slot serves them all.
      auto add_up = [&](auto vectors, int64_t at, int count) __attribute__((always_inline)) {
        Vec sums[vectors] = {};
        for (int64_t slot = first; slot < first + k; ++slot) {
          if (nodes[slot] < 0) continue;
          const float weight = attention[slot] * factor_at(factors, slot);
          for (int i = 0; i < vectors; ++i) sums[i] += weight * load(table + nodes[slot] * dim + at + i * kLanes, count);
        }
        for (int i = 0; i < vectors; ++i) store(out + row * dim + at + i * kLanes, sums[i], count);
      };
      int64_t done = 0;
      for (; done + 4 * kLanes <= dim; done += 4 * kLanes) add_up(std::integral_constant<int, 4>{}, done, kLanes);
      for_each_vector(dim - done, [&](int64_t at, int count) { add_up(std::integral_constant<int, 1>{}, done + at, count); });
    }
  });
}
KG_EXPORT(attention_aggregate);

// grad_features [sources, dim] and grad_scores arrive as zeros; grad_factors is written whole.
void attention_aggregate_backward(const Context& context, const float* grad, Floats features, const int32_t* nodes,
                                  const int32_t* relations, const float* attention, const float* factors,
                                  int64_t users, int64_t rows, int64_t k, int64_t num_relations, int64_t dim,
                                  bool softmax, float* grad_features, float* grad_scores, float* grad_factors) {
  const float* table = features.f32();
  auto weight = [&](int64_t slot) { return attention[slot] * factor_at(factors, slot); };
  parallel_for(context, users, rows_per_run(rows * k * dim), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin * rows; row < end * rows; ++row) {
      float mean = 0;
      for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
        grad_factors[slot] = nodes[slot] < 0 ? 0.f : dot(grad + row * dim, table + nodes[slot] * dim, dim);
        if (softmax) mean += weight(slot) * grad_factors[slot];
      }
      float* by_relation = grad_scores + row / rows * num_relations;
      for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
        if (nodes[slot] < 0) continue;
        grad_factors[slot] = (grad_factors[slot] - mean) * attention[slot];
        by_relation[relations[slot]] += grad_factors[slot] * factor_at(factors, slot);
      }
    }
  });

  int64_t parts = 1;  // a power of two; a source belongs to the part that its number of 16s picks
  while (2 * parts <= std::min(context.threads, 16) && users * rows * k * dim > (parts << 17)) parts *= 2;
  parallel_for(context, parts, 1, [&](int64_t part, int64_t) {
    for (int64_t row = 0; row < users * rows; ++row)
      for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
        if (nodes[slot] < 0 || (nodes[slot] >> 4 & (parts - 1)) != part) continue;
        float* sum = grad_features + nodes[slot] * dim;
        const float share = weight(slot);
        for_each_vector(dim, [&](int64_t at, int count) {
          store(sum + at, load(sum + at, count) + share * load(grad + row * dim + at, count), count);
        });
      }
  });
}
KG_EXPORT(attention_aggregate_backward);

}  // namespace kgdgl
