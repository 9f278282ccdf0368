// Counts the columns that beat or tie each query's answer, known ones left out.
//
// The layout is that of cpu/count_rivals.cpp. A block takes a row, and reads it once.
// NaN on either side counts against the answer.
#include "cuda/marked_row.h"

namespace kgdgl {
namespace {

__global__ void count_rows(const float* scores, const int32_t* answers, KnownColumns known, int32_t* better,
                           int32_t* tied) {
  const int64_t query = blockIdx.x, answer = answers[query];
  const float* row = scores + query * known.columns;
  const float bar = row[answer];
  MarkedRow walk(known);
  int above = 0, level = 0;
  auto also_answer = [&](auto&& mark) { mark(answer); };
  walk.for_each_quad(row, also_answer, [&](int64_t, const Quad& quad, unsigned marks) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const bool rival = !(marks >> i & 1);
      above += rival && !(quad.values[i] <= bar);
      level += rival && quad.values[i] == bar;
    }
  });
  above = walk.reduce(above);
  level = walk.reduce(level);
  if (threadIdx.x == 0) better[query] = above, tied[query] = level;
}

}  // namespace

void count_rivals(const Context& context, const float* scores, const int32_t* answers, const int32_t* ids,
                  const int64_t* starts, const int64_t* ends, const int32_t* values, int64_t queries, int64_t columns,
                  int32_t* better, int32_t* tied) {
  launch(context, MarkedRow::grid(queries, columns), count_rows, scores, answers,
         KnownColumns{starts, ends, values, ids, columns}, better, tied);
}
KG_EXPORT(count_rivals);

}  // namespace kgdgl
