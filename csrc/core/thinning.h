// Which of a graph's messages a training step keeps.
#pragma once

#include "core/random.h"

namespace kgdgl {

struct Thinning {
  const int32_t *order, *places;  // message i is order[places[i]] of the whole graph, or i if they are null
  const float* weights;           // null for ones
  int64_t num_edges;
  const int64_t* hidden;  // sorted edges
  int64_t num_hidden;
  Stream stream;
  uint32_t threshold;
  float scale;

  static Thinning of(const int32_t* order, const int32_t* places, const float* weights, int64_t num_edges,
                     const int64_t* hidden, int64_t num_hidden, double dropout, int64_t seed) {
    const uint32_t threshold = uint32_t(dropout * 4294967296.0);
    return {order, places, weights, num_edges, hidden, num_hidden, stream_at(seed, -1), threshold, float(1 / (1 - dropout))};
  }

  KG_HOST_DEVICE float dropped(int64_t i) const {
    return (random_bits(stream, uint32_t(i)) >= threshold ? scale : 0.f) * (weights ? weights[i] : 1.f);
  }

  // There is at least one hidden edge. The search does not branch.
  KG_HOST_DEVICE bool hides(int64_t i) const {
    const int64_t message = places ? order[places[i]] : i, edge = message < num_edges ? message : message - num_edges;
    const int64_t* found = hidden;
    for (int64_t left = num_hidden; left > 1; left -= left / 2) found += left / 2 * (found[left / 2] <= edge);
    return *found == edge;
  }
};

}  // namespace kgdgl
