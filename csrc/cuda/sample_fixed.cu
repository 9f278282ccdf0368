// Exactly k messages for each node, or as many as `starts` gives it: their sources and relations, or -1 for none.
//
// The layout and the result are those of cpu/sample_fixed.cpp. A team takes a row, a draw to a lane,
// so the k gathers are in flight together and the writes are coalesced.
#include "core/ids.h"
#include "cuda/picks.h"

namespace kgdgl {
namespace {

template <bool weighted, class Id>
__global__ void sample_rows(Team team, Frontier frontier, Id* neighbors, Id* relations) {
  const int64_t row = team.number(), start = frontier.start(row);
  const int32_t count = frontier.count(row);
  const Span span = frontier.span(row);
  const Stream stream = stream_at(frontier.seed, row);
  const auto write = [&](int32_t draw, int64_t place) {
    const int32_t* message = frontier.pairs + 2 * place;
    const int32_t source = span.degree ? message[0] : -1, relation = span.degree ? message[1] : -1;
    neighbors[start + draw] = source;
    relations[start + draw] = relation;
  };
  if constexpr (weighted) {
    const bool distinct = span.degree >= count;
    for_each_weighted_pick(team, stream, frontier.ends, span, distinct ? count : 0, gaps_from(frontier, start),
                           [&](int32_t draw, int32_t place, int64_t, int64_t) { write(draw, place); });
    if (distinct) return;
    const int64_t length = span.degree ? frontier.ends[span.begin + span.degree - 1] : 0;
    for (int32_t draw = team.lane(); draw < count; draw += team.size)
      write(draw, place_under(frontier.ends, span, random_point(stream, draw, length)));
  } else {
    for_each_pick(team, stream, int32_t(frontier.k), count, span.degree, neighbors + start,
                  [&](int32_t draw, int32_t picked) { write(draw, span.begin + picked); });
  }
}

}  // namespace

void sample_fixed(const Context& context, KG_FRONTIER_PARAMETERS, Ids neighbor_ids, Ids relation_ids) {
  const Team team = Team::covering(k);
  const auto sample = [&](auto* neighbors, auto* relations) {
    using Id = std::remove_pointer_t<decltype(neighbors)>;
    launch(context, team.each(size), ends ? sample_rows<true, Id> : sample_rows<false, Id>, team, KG_FRONTIER, neighbors,
           relations);
  };
  with_id_type(sample, neighbor_ids, relation_ids);
}
KG_EXPORT(sample_fixed);

}  // namespace kgdgl
