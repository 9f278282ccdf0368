// The graph's share in each node's vector: prior / (prior + likes) for an item, and -1 for an entity.
//
// It is 1 for padding and for an item without a like, and for no other. A share `hidden` of the items, drawn by id,
// pass for having none. ids, shares: [size]; likes: [items]; log_prior: [1]. An item of work is a node.
#pragma once

#include "core/random.h"

namespace kgdgl {

void graph_shares(const Context& context, const float* likes, const float* log_prior, const int64_t* ids, double hidden,
                  int64_t seed, int64_t size, int64_t items, float* shares) {
  const uint32_t bar = uint32_t(hidden * (1 << 24));
  for_each_item(context, size, 1, 4, KG_BODY(int64_t, int64_t at) {
    const int64_t id = ids[at];
    if (id >= items) return void(shares[at] = -1);
    const bool seen = id >= 0 && likes[id] > 0 && random_below(stream_at(seed, id), 0, 1 << 24) >= bar;
    shares[at] = seen ? fminf(1 / (1 + likes[id] * expf(-*log_prior)), 1 - 0x1p-24f) : 1.f;
  });
}
KG_EXPORT(graph_shares);

// Each node gives its own term of the gradient.
void graph_shares_backward(const Context& context, const float*, const float*, const int64_t*, double, int64_t,
                           int64_t size, int64_t, const float* shares, const float* by_shares, float* by_log_prior) {
  for_each_item(context, size, 1, 1, KG_BODY(int64_t, int64_t at) {
    by_log_prior[at] = shares[at] < 0 ? 0.f : by_shares[at] * shares[at] * (1 - shares[at]);
  });
}
KG_EXPORT(graph_shares_backward);

}  // namespace kgdgl
