// The gradients of l1_scores: with s = grad[b, c] sign(queries[b, k] - candidates[c, k]),
// query_grad[b, k] = -Σ_c s and candidate_grad[c, k] = Σ_b s.
//
// A thread takes one vector's worth of dimensions, so each sign is found once and no sum is shared. A panel
// of candidates and their sums stays in the L1 cache, and a tile of queries and theirs in registers.
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {
namespace {

constexpr int kPanel = 192;                  // candidates
constexpr int kTall = kLanes == 16 ? 8 : 4;  // queries

inline Vec sign_of_difference(Vec a, Vec b) {
#if defined(__AVX512F__)
  // Four bits for each class of value: NaN is kept, zero gives 0, and the others 1 or -1.
  return _mm512_fixupimm_ps(a - b, a - b, _mm512_set1_epi32(int(0xA9A9A811)), 0);
#else
  return __builtin_convertvector((a < b) - (a > b), Vec);
#endif
}

struct Panel {
  Vec values[kPanel], sums[kPanel];
  int64_t size;
};

template <int tall>
void add_tile(Panel& panel, const float* queries, const float* grad, int64_t count, int64_t dim, int lanes,
              float* query_grad) {
  Vec values[tall], sums[tall];
#pragma GCC unroll 8
  for (int row = 0; row < tall; ++row) {
    values[row] = load(queries + row * dim, lanes);
    sums[row] = load(query_grad + row * dim, lanes);
  }
  for (int64_t c = 0; c < panel.size; ++c) {
    Vec sum = panel.sums[c];
#pragma GCC unroll 8
    for (int row = 0; row < tall; ++row) {
      const Vec sign = sign_of_difference(values[row], panel.values[c]), slope = splat(grad[row * count + c]);
      sums[row] -= slope * sign;
      sum += slope * sign;
    }
    panel.sums[c] = sum;
  }
#pragma GCC unroll 8
  for (int row = 0; row < tall; ++row) store(query_grad + row * dim, sums[row], lanes);
}

}  // namespace

void l1_gradients(const Context& context, const float* queries, const float* candidates, const float* grad,
                  int64_t batch, int64_t count, int64_t dim, float* query_grad, float* candidate_grad) {
  std::fill_n(query_grad, batch * dim, 0.f);
  parallel_for(context, dim, kLanes, [&](int64_t at, int64_t end) {
    const int lanes = int(end - at);
    Panel panel;
    for (int64_t first = 0; first < count; first += kPanel) {
      panel.size = std::min<int64_t>(kPanel, count - first);
      for (int64_t c = 0; c < panel.size; ++c) {
        panel.values[c] = load(candidates + (first + c) * dim + at, lanes);
        panel.sums[c] = Vec{};
      }
      for (int64_t row = 0, tall; row < batch; row += tall) {
        tall = batch - row < kTall ? 1 : kTall;
        (tall == 1 ? add_tile<1> : add_tile<kTall>)(panel, queries + row * dim + at, grad + row * count + first, count,
                                                    dim, lanes, query_grad + row * dim + at);
      }
      for (int64_t c = 0; c < panel.size; ++c) store(candidate_grad + (first + c) * dim + at, panel.sums[c], lanes);
    }
  });
}
KG_EXPORT(l1_gradients);

}  // namespace kgdgl
