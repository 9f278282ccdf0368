// The gradients of the path model's weights, each query going forward and back while it is in the cache.
//
// With a head, they are those of the summed PathLoss, in which column 0 is the answer and `given`
// [queries, columns] is added to the scores; about `kept` rivals of each query get a slope. Without a head, `given`
// [queries, columns, kWidth] is the slope of the states. The gradients arrive as zeros. Those of shared weights have
// `copies` copies, and a thread takes a copy with its fixed share of the queries, so sums have a fixed order.
#include "cpu/parallel.h"
#include "cpu/path_backward.h"

namespace kgdgl {
namespace {

// Turns a query's scores into their slopes, and returns its loss.
float soften(const PathProblem& problem, int64_t query, const float* corrections, double kept, float* scores) {
  const int32_t* ids = problem.candidates.of(query);
  const int64_t size = problem.candidates.size;
  const float answer = scores[0];
  float top = -1e30f, total = 0;
  for (int64_t column = 0; column < size; ++column)
    top = std::max(top, scores[column] = !column || ids[column] < 0 ? -INFINITY : scores[column] + corrections[column]);
  for_each_vector(
      size, [&](int64_t at, int count) { store(scores + at, exp_nonpositive(load(scores + at, count) - top), count); });
  for (int64_t column = 1; column < size; ++column) total += scores[column];
  const PathLoss loss(answer, corrections[0], top + std::log(total));
  for (int64_t column = 1; column < size; ++column)
    scores[column] = loss.slope(scores[column] / std::max(total, 1.f), float(kept), problem.limits.seed, query, column);
  scores[0] = loss.answer_slope;
  return loss.value;
}

}  // namespace

void path_gradients(const Context& context, KG_PATH_PARAMETERS, const float* transposed, const float* given,
                    double kept, int64_t copies, float* losses, float* of_own, float* of_basis, float* of_matrices,
                    float* of_kinds) {
  const PathProblem problem = KG_PATH_PROBLEM;
  parallel_for(context, copies, 1, [&](int64_t copy, int64_t) {
    static thread_local PathBackward buffers;
    PathBackward& pass = buffers;
    const PathWeights<float> grads{of_own, of_basis + copy * num_relations * layers * rank * kWidth,
                                   of_matrices + copy * 2 * (layers + !!kinds) * kMatrix,
                                   kinds ? of_kinds + copy * num_relations * 2 * kWidth : nullptr, layers, rank};
    std::vector<float> scores(columns);
    for (int64_t query = copy; query < size; query += copies) {
      const int32_t* ids = problem.candidates.of(query);
      pass.spread(problem, query), pass.pull(ids, columns), pass.begin(grads, transposed, columns);
      if (kinds) {
        pass.score(ids, columns, scores.data());
        losses[query] = soften(problem, query, given + query * columns, kept, scores.data());
        pass.through_head(ids, scores.data(), columns);
      } else {
        for (int64_t row = 0; row < columns; ++row)
          pass.add_slope(row, row_at(given + (query * columns + row) * kWidth));
      }
      pass.through_layers(ids);
    }
  });
}
KG_EXPORT(path_gradients);

}  // namespace kgdgl
