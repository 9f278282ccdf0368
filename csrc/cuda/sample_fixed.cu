// Exactly k messages for each node: their sources and relations, or -1 where it has none.
//
// The layout and the result are those of cpu/sample_fixed.cpp. A team takes a node, a draw to a lane,
// so the k gathers are in flight together and the writes are coalesced.
#include "cuda/picks.h"

namespace kgdgl {
namespace {

__global__ void sample_rows(Team team, Frontier frontier, int32_t k, int64_t seed, int64_t* neighbors,
                            int64_t* relations) {
  const int64_t row = team.number();
  if (team.size == kWarp && row >= frontier.size) return;
  const Span span = frontier.span(row);
  for_each_pick(team, stream_at(seed, row), k, span.degree, neighbors + row * k, [&](int32_t draw, int32_t picked) {
    if (row >= frontier.size) return;
    const int32_t* message = frontier.pairs + 2 * (int64_t(span.begin) + picked);
    const int32_t source = span.degree ? message[0] : -1, relation = span.degree ? message[1] : -1;
    neighbors[row * k + draw] = source;
    relations[row * k + draw] = relation;
  });
}

}  // namespace

void sample_fixed(const Context& context, const int64_t* offsets, const int32_t* pairs, int64_t num_nodes,
                  const int64_t* nodes, int64_t size, int64_t first, int64_t last, int64_t k, int64_t seed,
                  int64_t* neighbors, int64_t* relations) {
  const Team team = Team::covering(k);
  launch(context, team.each(size), sample_rows, team, Frontier{offsets, pairs, num_nodes, nodes, size, first, last},
         int32_t(k), seed, neighbors, relations);
}
KG_EXPORT(sample_fixed);

}  // namespace kgdgl
