// out[b, c] = -Σ_k |queries[b, k] - candidates[c, k]|.
//
// queries: [batch, dim]; candidates: [count, dim]; out: [batch, count]. As in a matrix product, a panel of
// candidates is transposed into the L1 cache and a tile of sums stays in registers. Since
// -|q - c| = q + c - 2 max(q, c), the inner loop is a maximum and an addition. Threads take a panel and a
// block of queries each.
#include "cpu/parallel.h"
#include "cpu/transpose.h"

namespace kgdgl {
namespace {

constexpr int kDepth = 256;                     // dimensions in a panel
constexpr int kWide = 2;                        // vectors of candidates in a panel
constexpr int kTall = kLanes == 16 ? 8 : 4;     // queries in a tile
constexpr int kBlock = 512;                     // queries in a thread's share

struct Panel {
  Vec columns[kWide][kDepth];
  Vec totals[kWide];
  int64_t size, depth;

  void fill(const float* candidates, int64_t dim) {
    for (int part = 0; part < kWide; ++part) {
      const float* rows[kLanes];
      for (int lane = 0; lane < kLanes; ++lane)
        rows[lane] = candidates + std::min<int64_t>(part * kLanes + lane, size - 1) * dim;
      load_columns(rows, depth, columns[part]);
      totals[part] = Vec{};
      for (int64_t k = 0; k < depth; ++k) totals[part] += columns[part][k];
    }
  }
};

template <int tall>
void score_tile(const Panel& panel, const float* queries, int64_t dim, bool adds, float* out, int64_t count) {
  Vec maxima[tall][kWide] = {};
  for (int64_t k = 0; k < panel.depth; ++k)
#pragma GCC unroll 8
    for (int row = 0; row < tall; ++row)
      for (int part = 0; part < kWide; ++part)
        maxima[row][part] += maximum(splat(queries[row * dim + k]), panel.columns[part][k]);
#pragma GCC unroll 8
  for (int row = 0; row < tall; ++row) {
    Vec query{};
    for_each_vector(panel.depth, [&](int64_t at, int lanes) { query += load(queries + row * dim + at, lanes); });
    const float total = sum_of(query);
#pragma GCC unroll 2
    for (int part = 0; part < kWide; ++part) {
      const int lanes = int(std::min<int64_t>(panel.size - part * kLanes, kLanes));
      if (lanes <= 0) continue;
      float* to = out + row * count + part * kLanes;
      const Vec score = total + panel.totals[part] - 2 * maxima[row][part];
      store(to, adds ? score + load(to, lanes) : score, lanes);
    }
  }
}

}  // namespace

void l1_scores(const Context& context, const float* queries, const float* candidates, int64_t batch, int64_t count,
               int64_t dim, float* out) {
  if (!dim) return void(std::fill_n(out, batch * count, 0.f));
  const int64_t panels = (count + kWide * kLanes - 1) / (kWide * kLanes), blocks = (batch + kBlock - 1) / kBlock;
  parallel_for(context, panels * blocks, rows_per_run(batch * dim / 4), [&](int64_t begin, int64_t end) {
    Panel panel;
    for (int64_t share = begin; share < end; ++share) {
      const int64_t first = share % panels * kWide * kLanes, top = share / panels * kBlock;
      const int64_t bottom = std::min(batch, top + kBlock);
      panel.size = std::min<int64_t>(kWide * kLanes, count - first);
      for (int64_t at = 0; at < dim; at += kDepth) {
        panel.depth = std::min<int64_t>(kDepth, dim - at);
        panel.fill(candidates + first * dim + at, dim);
        for (int64_t row = top, tall; row < bottom; row += tall) {
          tall = bottom - row < kTall ? 1 : kTall;
          const auto score = tall == 1 ? score_tile<1> : score_tile<kTall>;
          score(panel, queries + row * dim + at, dim, at > 0, out + row * count + first, count);
        }
      }
    }
  });
}
KG_EXPORT(l1_scores);

}  // namespace kgdgl
