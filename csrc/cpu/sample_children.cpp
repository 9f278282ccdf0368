// The next level of some trees: k neighbours of each node over the undirected graph, by the rule of core/sampling.h.
//
// With `repeats`, a node of lower degree repeats neighbours, and draws from the stream at its position. Without, it
// has each once and then -1, and draws from the stream at its id, so it has one sample wherever it stands.
// nodes: [size]; offsets, pairs: GraphIndex.incoming; children, relations: [size, k]. Threads take batches of nodes.
#include "cpu/messages.h"
#include "cpu/parallel.h"
#include "cpu/picks.h"

namespace kgdgl {

void sample_children(const Context& context, const int32_t* nodes, const int64_t* offsets, const int32_t* pairs,
                     int64_t num_relations, int64_t k, bool repeats, int64_t seed, int64_t size, int64_t num_nodes,
                     int32_t* children, int32_t* relations) {
  parallel_for(context, size, rows_per_batch(k), [=](int64_t begin, int64_t end) {
    int64_t ids[kMostRows];
    std::copy(nodes + begin, nodes + end, ids);
    const Frontier frontier{offsets, pairs, nullptr, num_nodes, ids, end - begin, 0, 2, k, seed, nullptr, nullptr};
    const RowBatch rows(frontier, 0, end - begin);
    const int64_t draws = rows.draws();
    const std::unique_ptr<int32_t[]> places(new int32_t[draws + kLanes]);
    UniformPicks picks(k, !repeats);
    // A row's spare values are overwritten by the next row's.
    picks.draw(
        rows, frontier, [&](int64_t row) { return repeats ? begin + row : ids[row]; },
        [&](int row, const Vec* drawn) {
          for (int vector = 0; vector < picks.vectors(); ++vector)
            store(reinterpret_cast<float*>(places.get() + row * k) + vector * kLanes, drawn[vector]);
        });
    int32_t *below = children + begin * k, *edges = relations + begin * k;
    gather_messages(readable_pairs(frontier), places.get(), draws, below, edges);
    for (int64_t slot = 0; slot < draws; ++slot) edges[slot] -= edges[slot] >= int32_t(num_relations) ? int32_t(num_relations) : 0;
    rows.for_each_where([&](int row) { return rows.degree[row] < (repeats ? 1 : k); }, [&](int row) {
      for (int64_t slot = row * k + rows.degree[row]; slot < (row + 1) * k; ++slot) below[slot] = -1, edges[slot] = 0;
    });
  });
}
KG_EXPORT(sample_children);

}  // namespace kgdgl
