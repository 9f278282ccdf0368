// A block's messages: all of a node's where its degree is at most k (or k is -1), else k of them,
// each weighted by degree / k.
//
// offsets, pairs: GraphIndex.incoming; nodes: [size]; starts: [size + 1]; the outputs: [starts[size]].
// Row i fills [starts[i], starts[i + 1]), and pads what is left of that with messages of weight 0 from
// the node itself. `place` is a message's position in `pairs`. A row draws from the stream at its
// node's id, so a node has one sample wherever it stands. Threads take runs of rows.
#include "cpu/parallel.h"
#include "cpu/picks.h"

namespace kgdgl {

void sample_block(const Context& context, const int64_t* offsets, const int32_t* pairs, int64_t num_nodes,
                  const int64_t* nodes, int64_t size, int64_t first, int64_t last, int64_t k, int64_t seed,
                  const int64_t* starts, int32_t* source, int32_t* relation, int32_t* target, int32_t* place,
                  float* weight) {
  const Frontier frontier{offsets, pairs, num_nodes, nodes, first, last};
  const auto emit = [=](int64_t row, Drawn drawn) {
    const Span span = drawn.span;
    const bool all = k < 0 || span.degree <= k;
    const float stands_for = all ? 1.f : block_weight(k, span.degree);
    const int64_t begin = starts[row], end = starts[row + 1];
    const int64_t filled = std::min(end, begin + (all ? span.degree : k));
    for (int64_t out = begin; out < filled; ++out) {
      const int64_t at = span.begin + (all ? out - begin : drawn[out - begin]);
      source[out] = pairs[2 * at];
      relation[out] = pairs[2 * at + 1];
      target[out] = int32_t(row);
      place[out] = int32_t(at);
      weight[out] = stands_for;
    }
    for (int64_t out = filled; out < end; ++out) {
      source[out] = int32_t(nodes[row]);
      target[out] = int32_t(row);
      relation[out] = place[out] = 0;
      weight[out] = 0;
    }
  };
  parallel_for(context, size, nodes_per_run(k < 0 ? 32 : k), [&](int64_t begin, int64_t end) {
    frontier.sample(begin, end, std::max<int64_t>(k, 0), seed, [=](int64_t row) { return nodes[row]; }, emit);
  });
}
KG_EXPORT(sample_block);

}  // namespace kgdgl
