// out[b, c] = -Σ_k |queries[b, k] - candidates[c, k]|.
//
// The layout is that of cpu/l1_scores.cpp. The work is tiled as a matrix product is.
#include "cuda/tiles.h"

namespace kgdgl {
namespace {

__global__ void __launch_bounds__(kBlock, 3) score_tiles(Tiling tiling, float* out) {
  tiling.sum(out, [](int, int, float query, float candidate) { return -fabsf(query - candidate); });
}

}  // namespace

void l1_scores(const Context& context, const float* queries, const float* candidates, int64_t batch, int64_t count,
               int64_t dim, float* out) {
  const Tiling tiling{{queries, batch, dim, 1}, {candidates, count, dim, 1}, dim};
  launch(context, tiling.grid(), score_tiles, tiling, out);
}
KG_EXPORT(l1_scores);

}  // namespace kgdgl
