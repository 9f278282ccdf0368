// Exactly k messages for each node: their sources and relations, or -1 where it has none.
//
// offsets, pairs: GraphIndex.incoming; nodes: [size]; neighbors, relations: [size, k].
// Row i draws from the stream at position i. Threads take runs of rows.
#include "cpu/parallel.h"
#include "cpu/picks.h"

namespace kgdgl {

void sample_fixed(const Context& context, const int64_t* offsets, const int32_t* pairs, int64_t num_nodes,
                  const int64_t* nodes, int64_t size, int64_t first, int64_t last, int64_t k, int64_t seed,
                  int64_t* neighbors, int64_t* relations) {
  const Frontier frontier{offsets, pairs, num_nodes, nodes, first, last};
  const auto stream = [=](int64_t row) { return stream_at(seed, row); };
  const auto emit = [=](int64_t row, Span span, const int32_t* picks, int lane) {
    const int32_t* messages = pairs + 2 * int64_t(span.begin);
    for (int64_t draw = 0; draw < k; ++draw) {
      const int64_t at = picks[draw * kGroup + lane];
      neighbors[row * k + draw] = span.degree ? messages[2 * at] : -1;
      relations[row * k + draw] = span.degree ? messages[2 * at + 1] : -1;
    }
  };
  parallel_for(context, size, nodes_per_run(k),
               [&](int64_t begin, int64_t end) { frontier.sample(begin, end, k, stream, emit); });
}
KG_EXPORT(sample_fixed);

}  // namespace kgdgl
