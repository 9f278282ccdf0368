// The path model's scores, or without a head the candidates' states.
//
// The layout is that of cpu/path_values.cpp. scratch: [blocks, words]. A block takes a query at a time, or where queries
// are few, a share of its candidates.
#include "cuda/path_forward.h"

namespace kgdgl {
namespace {

__global__ void find_values(PathProblem problem, Scratch scratch, int64_t blocks, int64_t shares, float* out) {
  const int64_t columns = problem.candidates.size;
  for (int64_t task = blockIdx.x; task < problem.queries.size * shares; task += blocks) {
    const PathPass pass{problem, scratch, task / shares};
    pass.spread();
    for (int64_t column = task % shares * kWarps + threadIdx.x / kWarp; column < columns; column += shares * kWarps) {
      const int32_t node = problem.candidates.of(pass.query)[column];
      const int64_t at = pass.query * columns + column;
      if (!problem.weights.kinds) out[at * kWidth + lane_number()] = node < 0 ? 0.f : pass.pull(node).state;
      else if (const float score = node < 0 ? 0.f : pass.score(node); lane_number() == 0) out[at] = score;
    }
  }
}

}  // namespace

void path_values(const Context& context, KG_PATH_PARAMETERS, float* out) {
  const PathProblem problem = KG_PATH_PROBLEM;
  const int64_t shares = std::max<int64_t>(1, blocks / std::max<int64_t>(size, 1));
  launch(context, {blocks, kPathShared}, find_values, problem, Scratch(problem, scratch, words, 0), blocks, shares,
         out);
}
KG_EXPORT(path_values);

}  // namespace kgdgl
