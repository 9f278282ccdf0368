// The next level of some trees: k neighbours of each node over the undirected graph, by the rule of core/sampling.h.
//
// With `repeats`, a node of lower degree repeats neighbours, and draws from the stream at its position. Without, it
// has each once and then -1, and draws from the stream at its id, so it has one sample wherever it stands.
// nodes: [size]; offsets, pairs: GraphIndex.incoming; children, relations: [size, k]. An item is a node.
#pragma once

#include "core/sampling.h"

namespace kgdgl {

void sample_children(const Context& context, const int32_t* nodes, const int64_t* offsets, const int32_t* pairs,
                     int64_t num_relations, int64_t k, bool repeats, int64_t seed, int64_t size, int64_t num_nodes,
                     int32_t* children, int32_t* relations) {
  const int32_t draws = int32_t(k), inverse = int32_t(num_relations);
  for_each_item(context, size, 1, 4 * k, KG_BODY(int64_t, int64_t row) {
    const Span span = span_of(offsets, num_nodes, nodes[row], 0, 2);
    const Stream stream = stream_at(seed, repeats ? row : nodes[row]);
    const bool all = !repeats && span.degree <= draws;
    int32_t *picks = children + row * draws, *edges = relations + row * draws;
    for (int32_t draw = 0; draw < draws; ++draw) picks[draw] = all ? draw : candidate(stream, draw, draws, span.degree);
    for (int32_t draw = 1; !all && span.degree >= draws && draw < draws; ++draw) {
      bool taken = false;
      for (int32_t earlier = 0; earlier < draw; ++earlier) taken |= picks[earlier] == picks[draw];
      picks[draw] = pick(picks[draw], taken, draw, draws, span.degree);
    }
    for (int32_t draw = 0; draw < draws; ++draw) {
      const bool real = picks[draw] < span.degree;
      const int64_t at = 2 * (int64_t(span.begin) + picks[draw]);
      const int32_t relation = real ? pairs[at + 1] : 0;
      picks[draw] = real ? pairs[at] : -1;
      edges[draw] = relation - (relation >= inverse && real ? inverse : 0);
    }
  });
}
KG_EXPORT(sample_children);

}  // namespace kgdgl
