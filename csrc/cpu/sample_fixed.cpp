// Exactly k messages for each node: their sources and relations, or -1 where it has none.
//
// offsets, pairs: GraphIndex.incoming; nodes: [size]; neighbors, relations: [size, k].
// Row i draws from the stream at position i. Threads take runs of rows.
#include "cpu/pages.h"
#include "cpu/parallel.h"
#include "cpu/picks.h"

namespace kgdgl {

void sample_fixed(const Context& context, const int64_t* offsets, const int32_t* pairs, int64_t num_nodes,
                  const int64_t* nodes, int64_t size, int64_t first, int64_t last, int64_t k, int64_t seed,
                  int64_t* neighbors, int64_t* relations) {
  const Frontier frontier{offsets, pairs, num_nodes, nodes, first, last};
  const auto emit = [=](int64_t row, Drawn drawn) {
    static constexpr int32_t kPadding[2] = {-1, -1};  // with no messages, every pick is 0
    const int32_t* messages = drawn.span.degree ? pairs + 2 * int64_t(drawn.span.begin) : kPadding;
    int64_t* __restrict neighbor = neighbors + row * k;
    int64_t* __restrict relation = relations + row * k;
#pragma GCC unroll 4
    for (int64_t draw = 0; draw < k; ++draw) {
      const int32_t* message = messages + 2 * drawn[draw];
      neighbor[draw] = message[0];
      relation[draw] = message[1];
    }
  };
  prefer_huge_pages(neighbors, size * k);
  prefer_huge_pages(relations, size * k);
  parallel_for(context, size, nodes_per_run(k), [&](int64_t begin, int64_t end) {
    frontier.sample(begin, end, k, seed, [](int64_t row) { return row; }, emit);
  });
}
KG_EXPORT(sample_fixed);

}  // namespace kgdgl
