// A block's messages: all of a node's where its row has room for them, else as many as it has room for, each with a
// weight that keeps their sum unbiased.
//
// The layout, the padding and the result are those of cpu/sample_block.cpp. A team takes a row.
#include "core/ids.h"
#include "cuda/picks.h"

namespace kgdgl {
namespace {

struct Columns {
  int32_t *source, *relation;
  Ids target;
  int32_t* place;
  float* weight;
};

template <bool weighted>
__global__ void sample_rows(Team team, Frontier frontier, Columns out) {
  const int64_t row = team.number(), node = frontier.node(row), start = frontier.start(row);
  const int32_t count = frontier.count(row);
  const Span span = frontier.span(row);
  const Stream stream = stream_at(frontier.seed, node);
  const auto write = [&](int64_t draw, int64_t place, float weight) {
    const bool real = draw < span.degree;
    const int32_t source = real ? frontier.pairs[2 * place] : int32_t(node);
    const int32_t relation = real ? frontier.pairs[2 * place + 1] : 0;
    out.source[start + draw] = source;
    out.relation[start + draw] = relation;
    out.target.set(start + draw, row);
    out.place[start + draw] = real ? int32_t(place) : 0;
    out.weight[start + draw] = real ? weight : 0;
  };
  const int32_t drawn = span.degree > count ? count : 0;
  if constexpr (weighted) {
    for_each_weighted_pick(team, stream, frontier.ends, span, drawn, gaps_from(frontier, start),
                           [&](int32_t draw, int32_t place, int64_t width, int64_t length) {
                             write(draw, place, block_weight(draw, count, span.degree, width, length));
                           });
  } else if (__any_sync(~0u, drawn)) {
    for_each_pick(team, stream, int32_t(frontier.k), drawn, span.degree, out.place + start,
                  [&](int32_t draw, int32_t picked) { write(draw, span.begin + picked, block_weight(count, span.degree)); });
  }
  if (!drawn)
    for (int64_t draw = team.lane(); draw < count; draw += team.size) write(draw, span.begin + draw, 1);
}

}  // namespace

void sample_block(const Context& context, KG_FRONTIER_PARAMETERS, int32_t* source, int32_t* relation, Ids target,
                  int32_t* place, float* weight) {
  const Team team = k ? Team::covering(k) : Team{};
  launch(context, team.each(size), ends ? sample_rows<true> : sample_rows<false>, team, KG_FRONTIER,
         Columns{source, relation, target, place, weight});
}
KG_EXPORT(sample_block);

}  // namespace kgdgl
