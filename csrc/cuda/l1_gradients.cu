// The gradients of l1_scores. For either side, own_grad[n, k] = Σ_o grad[n, o] sign(other[o, k] - own[n, k]).
//
// The layout is that of cpu/l1_gradients.cpp. Each side is one launch, tiled as a matrix product is, with
// `grad` read transposed for the candidates. No sum is shared between threads.
#include "cuda/tiles.h"

namespace kgdgl {
namespace {

__global__ void __launch_bounds__(kBlock, 2) pull_tiles(Tiling tiling, const float* own, float* own_grad) {
  const int64_t row = tiling.row(), column = tiling.column(), dim = tiling.right.lines;
  Quad values[kQuad];
#pragma unroll
  for (int i = 0; i < kQuad; ++i)
    if (row + i < tiling.left.lines && column < dim)
      values[i] = load_quad(own + (row + i) * dim + column, dim - column).unpacked();
  tiling.sum(own_grad, [&](int i, int j, float slope, float other) {
    return other > values[i].values[j] ? slope : other < values[i].values[j] ? -slope : 0.f;
  });
}

}  // namespace

void l1_gradients(const Context& context, const float* queries, const float* candidates, const float* grad,
                  int64_t batch, int64_t count, int64_t dim, float* query_grad, float* candidate_grad) {
  const Tiling by_query{{grad, batch, count, 1}, {candidates, dim, 1, dim}, count};
  const Tiling by_candidate{{grad, count, 1, count}, {queries, dim, 1, dim}, batch};
  launch(context, by_query.grid(), pull_tiles, by_query, queries, query_grad);
  launch(context, by_candidate.grid(), pull_tiles, by_candidate, candidates, candidate_grad);
}
KG_EXPORT(l1_gradients);

}  // namespace kgdgl
