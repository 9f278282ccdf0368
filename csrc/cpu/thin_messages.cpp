// A weight for each message: 0 if dropout takes it or its edge is hidden, and otherwise its own / (1 - dropout).
//
// places, weights: [size] or null; hidden: [num_hidden]; out: [size]. Threads take equal runs.
#include "core/thinning.h"
#include "cpu/parallel.h"

namespace kgdgl {

void thin_messages(const Context& context, const int32_t* order, const int32_t* places, const float* weights,
                   int64_t size, int64_t num_edges, const int64_t* hidden, int64_t num_hidden, double dropout,
                   int64_t seed, float* out) {
  parallel_for(context, size, num_hidden ? 1 << 13 : 1 << 16, [&](int64_t begin, int64_t end) {
    const Thinning thinning = Thinning::of(order, places, weights, num_edges, hidden, num_hidden, dropout, seed);
    for (int64_t i = begin; i < end; ++i) out[i] = thinning.dropped(i);
    for (int64_t i = begin; num_hidden && i < end; ++i)
      if (thinning.hides(i)) out[i] = 0;
  });
}
KG_EXPORT(thin_messages);

}  // namespace kgdgl
