// KGNN-LS's normalisation on each user's own trees: 1 / D for a node, and share / sqrt(D D') for each child.
//
// weights: [users, num_relations]; parents, own: [users, size]; children, factors: [users, size, k]; the rest as in
// level.h. An item is a node with its children.
#pragma once

#include "both/level.h"

namespace kgdgl {

void degree_factors(const Context& context, const float* weights, const int32_t* parents, const int32_t* children,
                    const int64_t* offsets, const int32_t* pairs, int64_t users, int64_t size, int64_t k,
                    int64_t num_relations, float* own, float* factors) {
  const Degrees degrees{parents, children, offsets, pairs, k};
  for_each_item(context, users, size, 4 * k, KG_BODY(int64_t user, int64_t row) {
    const auto weight = [&](int32_t relation) { return weights[user * num_relations + relation]; };
    const float scale = degrees.scale(parents[row], weight), common = scale * degrees.share(row);
    own[row] = scale * scale;
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) factors[slot] = common * degrees.scale(children[slot], weight);
  });
}
KG_EXPORT(degree_factors);

void degree_factors_backward(const Context& context, const float*, const int32_t* parents, const int32_t* children,
                             const int64_t* offsets, const int32_t* pairs, int64_t users, int64_t size, int64_t k,
                             int64_t num_relations, const float* own, const float* factors, const float* by_own,
                             const float* by_factors, float* by_weights) {
  const Degrees degrees{parents, children, offsets, pairs, k};
  clear(context, by_weights, users * num_relations);
  for_each_item(context, users, size, 4 * k, KG_BODY(int64_t user, int64_t row) {
    const auto add = [&](int32_t relation, float slope) { add_to(by_weights + user * num_relations + relation, slope); };
    const float scale = square_root(own[row]), common = scale * degrees.share(row);
    float by_parent = by_own ? 2 * by_own[row] * own[row] : 0.f;
    for (int64_t slot = row * k; by_factors && common > 0 && slot < (row + 1) * k; ++slot) {
      const float by_child = by_factors[slot] * factors[slot];
      degrees.pass_back(children[slot], factors[slot] / common, by_child, add);
      by_parent += by_child;
    }
    degrees.pass_back(parents[row], scale, by_parent, add);
  });
}
KG_EXPORT(degree_factors_backward);

}  // namespace kgdgl
