// Each training query's candidates, by the rule of core/rivals.h, and the corrections to their scores.
//
// The layout and the result are those of cpu/path_rivals.cpp. A block takes a query, and draws into shared memory,
// where each column looks for itself among those before it.
#include "core/rivals.h"
#include "cuda/launch.h"

namespace kgdgl {
namespace {

__global__ void draw_rivals(Rivals rivals, int32_t* candidates, float* corrections) {
  const int64_t query = blockIdx.x, columns = rivals.columns(), walked = rivals.walked();
  const View view = rivals.queries.view(query);
  int32_t* row = shared_memory<int32_t>();
  if (threadIdx.x == 0) row[0] = view.other;
  for (int64_t walk = threadIdx.x; walk < rivals.walks; walk += kBlock)
    for (int64_t step = 0; step < rivals.steps; ++step)
      rivals.walk(view, query, walk, step, row), rivals.borrow(view, query, rivals.column_of(walk, step), row);
  for (int64_t column = walked + threadIdx.x; column < columns; column += kBlock)
    row[column] = rivals.drawn(query, column);
  __syncthreads();
  const Span known = view.graph.edges(view.subject, rivals.queries.relations[query]);
  for (int64_t column = threadIdx.x; column < columns; column += kBlock) {
    const int32_t node = row[column];
    bool seen = false;  // for the answer, by a walk
    for (int64_t other = !column; other < (column ? column : walked); ++other) seen |= row[other] == node;
    const bool dropped = node < 0 || (column && (seen || view.graph.leads_to(known, node)));
    const bool corrected = !dropped && (column ? column >= walked : !seen);
    candidates[query * columns + column] = dropped ? -1 : node;
    corrections[query * columns + column] = corrected ? rivals.correction(view, query, node) : 0.f;
  }
}

}  // namespace

void path_rivals(const Context& context, KG_PATH_QUERY_PARAMETERS, const int64_t* answer_offsets,
                 const int32_t* answers, int64_t walks, int64_t steps, int64_t frequent, int64_t uniform, int64_t seed,
                 int32_t* candidates, float* corrections) {
  const Rivals rivals{KG_PATH_QUERIES, answer_offsets, answers, walks, steps, frequent, uniform, seed};
  launch(context, {size, 4 * rivals.columns()}, draw_rivals, rivals, candidates, corrections);
}
KG_EXPORT(path_rivals);

}  // namespace kgdgl
