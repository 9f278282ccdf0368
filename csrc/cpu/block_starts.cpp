// Where each node's messages begin in a block that has no padding: the running sum of min(degree, k).
//
// offsets: GraphIndex.incoming; nodes: [size]; starts: [size + 1]. A k of -1 sets no limit.
// Threads take runs of nodes, and the sum is serial. Only the CUDA twin needs scratch.
#include <numeric>

#include "core/sampling.h"
#include "cpu/parallel.h"

namespace kgdgl {

void block_starts(const Context& context, const int64_t* offsets, int64_t num_nodes, const int64_t* nodes,
                  int64_t size, int64_t first, int64_t last, int64_t k, int64_t*, int64_t* starts) {
  parallel_for(context, size, 4096, [=](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      starts[row + 1] = std::min<uint32_t>(span_of(offsets, num_nodes, nodes[row], first, last).degree, k);
  });
  starts[0] = 0;
  std::partial_sum(starts, starts + size + 1, starts);
}
KG_EXPORT(block_starts);

}  // namespace kgdgl
