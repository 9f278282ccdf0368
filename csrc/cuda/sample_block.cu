// A block's messages: all of a node's where its degree is at most k (or k is -1), else k of them,
// each weighted by degree / k.
//
// The layout, the padding and the result are those of cpu/sample_block.cpp. A team takes a node.
#include "cuda/picks.h"

namespace kgdgl {
namespace {

struct Columns {
  int32_t *source, *relation, *target, *place;
  float* weight;
};

__global__ void sample_rows(Team team, Frontier frontier, int32_t k, int64_t seed, const int64_t* starts, Columns out) {
  const int64_t row = team.number(), node = frontier.node(row);
  const int64_t begin = row < frontier.size ? starts[row] : 0, end = row < frontier.size ? starts[row + 1] : 0;
  const Span span = frontier.span(row);
  const bool sampled = k > 0 && span.degree > k;
  auto write = [&](int64_t draw, int64_t picked) {
    const bool real = draw < span.degree;
    const int64_t place = real ? span.begin + picked : 0;
    const int32_t source = real ? frontier.pairs[2 * place] : int32_t(node);
    const int32_t relation = real ? frontier.pairs[2 * place + 1] : 0;
    out.source[begin + draw] = source;
    out.relation[begin + draw] = relation;
    out.target[begin + draw] = int32_t(row);
    out.place[begin + draw] = int32_t(place);
    out.weight[begin + draw] = sampled ? block_weight(k, span.degree) : float(real);
  };
  if (__any_sync(~0u, sampled))
    for_each_pick(team, stream_at(seed, node), k, span.degree, out.place + begin, [&](int32_t draw, int32_t picked) {
      if (sampled) write(draw, picked);
    });
  if (!sampled)
    for (int64_t draw = team.lane(); begin + draw < end; draw += team.size) write(draw, draw);
}

}  // namespace

void sample_block(const Context& context, const int64_t* offsets, const int32_t* pairs, int64_t num_nodes,
                  const int64_t* nodes, int64_t size, int64_t first, int64_t last, int64_t k, int64_t seed,
                  const int64_t* starts, int32_t* source, int32_t* relation, int32_t* target, int32_t* place,
                  float* weight) {
  const Team team = k < 0 ? Team{} : Team::covering(k);
  launch(context, team.each(size), sample_rows, team, Frontier{offsets, pairs, num_nodes, nodes, size, first, last},
         int32_t(k), seed, starts, Columns{source, relation, target, place, weight});
}
KG_EXPORT(sample_block);

}  // namespace kgdgl
