// The running sum of min(degree, k). The layout is that of cpu/block_starts.cpp, and the work is running_sum.h's.
#include "core/sampling.h"
#include "cuda/running_sum.h"

namespace kgdgl {
namespace {

struct Counts {
  const int64_t *offsets, *nodes;
  int64_t num_nodes, size, first, last, k;
  int64_t* starts;

  __device__ int64_t value(int64_t row) const {
    return row < size ? min(uint32_t(span_of(offsets, num_nodes, nodes[row], first, last).degree), uint32_t(k)) : 0;
  }

  __device__ void emit(int64_t row, int64_t before) const { starts[row] = before; }
};

}  // namespace

void block_starts(const Context& context, const int64_t* offsets, int64_t num_nodes, const int64_t* nodes, int64_t size,
                  int64_t first, int64_t last, int64_t k, int64_t* scratch, int64_t* starts) {
  running_sum(context, Counts{offsets, nodes, num_nodes, size, first, last, k, starts}, size + 1, scratch);
}
KG_EXPORT(block_starts);

}  // namespace kgdgl
