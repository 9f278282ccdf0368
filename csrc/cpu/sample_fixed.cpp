// Exactly k messages for each node, or as many as `starts` gives it: their sources and relations, or -1 for none.
//
// The frontier is in core/frontier.h; neighbors, relations: [draws]. Row i draws from the stream at position i.
// Threads take batches of rows. Each first picks the batch's places, and then reads them all in one loop.
#include "core/ids.h"
#include "cpu/messages.h"
#include "cpu/pages.h"
#include "cpu/parallel.h"
#include "cpu/picks.h"
#include "cpu/weighted_picks.h"

namespace kgdgl {
namespace {

constexpr auto kOwnPosition = [](int64_t row) { return row; };

// A row's spare values are overwritten by the next row's.
void pick_uniformly(const Frontier& frontier, const RowBatch& rows, int32_t* places) {
  UniformPicks picks(frontier.k, false);
  picks.draw(rows, frontier, kOwnPosition, [&, vectors = picks.vectors()](int row, const Vec* drawn) {
    for (int vector = 0; vector < vectors; ++vector)
      store(reinterpret_cast<float*>(places + rows.start[row]) + vector * kLanes, drawn[vector]);
  });
}

void pick_by_weight(const Frontier& frontier, const RowBatch& rows, int32_t* places) {
  WeightedPicks picks(frontier, rows);
  for (int row = 0; row < rows.size; ++row) {
    prefetch_row<2>(frontier.ends, rows.begin[row], rows.degree[row]);
    prefetch_row<2>(frontier.pairs, rows.begin[row], rows.degree[row]);
  }
  rows.for_each_where([&](int row) { return (rows.degree[row] > 0) & (rows.degree[row] < rows.count[row]); },
                      [&](int row) { picks.draw_independent(row, rows.first + row, places + rows.start[row]); });
  rows.for_each_where([&](int row) { return rows.degree[row] == 0; },
                      [&](int row) { std::fill_n(places + rows.start[row], rows.count[row], 0); });
  picks.draw_distinct([&](int row) { return rows.degree[row] >= std::max(rows.count[row], 1); }, kOwnPosition,
                      [&](int row, int32_t draw, int32_t place, int64_t, int64_t) { places[rows.start[row] + draw] = place; });
}

template <class Id>
void sample_batch(const Frontier& frontier, const RowBatch& rows, Id* neighbors, Id* relations) {
  const std::unique_ptr<int32_t[]> places(new int32_t[rows.draws() + frontier.k + WeightedPicks::kWidth]);
  (frontier.ends ? pick_by_weight : pick_uniformly)(frontier, rows, places.get());
  gather_messages(readable_pairs(frontier), places.get(), rows.draws(), neighbors, relations);
  rows.for_each_where([&](int row) { return rows.degree[row] == 0; }, [&](int row) {
    for (int64_t out = rows.start[row], end = rows.start[row + 1]; out < end; ++out) neighbors[out] = relations[out] = -1;
  });
}

}  // namespace

void sample_fixed(const Context& context, KG_FRONTIER_PARAMETERS, Ids neighbor_ids, Ids relation_ids) {
  const Frontier frontier = KG_FRONTIER;
  const auto sample = [&](auto* neighbors, auto* relations) {
    prefer_huge_pages(neighbors, frontier.start(size));
    prefer_huge_pages(relations, frontier.start(size));
    parallel_for(context, size, rows_per_batch(k), [&](int64_t begin, int64_t end) {
      const int64_t out = frontier.start(begin);
      sample_batch(frontier, RowBatch(frontier, begin, end), neighbors + out, relations + out);
    });
  };
  with_id_type(sample, neighbor_ids, relation_ids);
}
KG_EXPORT(sample_fixed);

}  // namespace kgdgl
