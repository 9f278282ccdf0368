// The path model's scores, or without a head the candidates' states.
//
// The layout is that of cpu/path_values.cpp. scratch: [blocks, words]. A block takes a query at a time, or where queries
// are few, a share of its candidates.
#include "cuda/path_forward.h"

namespace kgdgl {
namespace {

template <bool has_head>
__global__ void __launch_bounds__(kPathBlock)
    find_values(PathProblem problem, Scratch scratch, int32_t blocks, int32_t shares, float* out) {
  for (int32_t task = blockIdx.x; task < problem.queries.size * shares; task += blocks) {
    const PathPass pass{problem, scratch, task / shares};
    pass.spread();
    const int32_t first = task % shares * block_warps() + threadIdx.x / kWarp;
    for (int32_t column = first; column < problem.candidates.size; column += shares * block_warps()) {
      const int32_t node = problem.candidates.of(pass.query)[column];
      const float value = node < 0 ? 0.f : has_head ? pass.score(node) : pass.pull(node).state;
      const int64_t at = pass.query * problem.candidates.size + column;
      if (!has_head) out[at * kWidth + lane_number()] = value;
      else if (lane_number() == 0) out[at] = value;
    }
  }
}

}  // namespace

void path_values(const Context& context, KG_PATH_PARAMETERS, float* out) {
  const PathProblem problem = KG_PATH_PROBLEM;
  const int64_t shares = std::max<int64_t>(1, blocks / std::max<int64_t>(size, 1));
  const Scratch layout(problem, scratch, words, 0);
  launch(context, layout.grid(blocks), kinds ? find_values<true> : find_values<false>, problem, layout, int32_t(blocks),
         int32_t(shares), out);
}
KG_EXPORT(path_values);

}  // namespace kgdgl
