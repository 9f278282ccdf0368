// The path model's scores, [queries, columns], or without a head the candidates' states, [queries, columns, kWidth].
//
// A thread takes a query, or where queries are few, a share of its candidates. It keeps its buffers between calls.
#include "cpu/parallel.h"
#include "cpu/path_forward.h"

namespace kgdgl {

void path_values(const Context& context, KG_PATH_PARAMETERS, float* out) {
  constexpr int64_t kRun = 120, kLeastShare = 4096;
  const PathProblem problem = KG_PATH_PROBLEM;
  const int64_t shares =
      std::max<int64_t>(1, std::min(context.threads / std::max<int64_t>(size, 1), columns / kLeastShare));
  parallel_for(context, size * shares, 1, [&](int64_t task, int64_t) {
    static thread_local PathForward kept;
    PathForward& pass = kept;
    const int64_t query = task / shares;
    pass.spread(problem, query);
    for (int64_t first = task % shares * kRun; first < columns; first += shares * kRun) {
      const int32_t *ids = problem.candidates.of(query) + first, count = int32_t(std::min(kRun, columns - first));
      const int64_t at = query * columns + first;
      pass.pull(ids, count);
      if (kinds) pass.score(ids, count, out + at);
      else for (int32_t row = 0; row < count; ++row) put(out + (at + row) * kWidth, pass.state(row));
    }
  });
}
KG_EXPORT(path_values);

}  // namespace kgdgl
